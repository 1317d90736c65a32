/* Last branch records: samples with a branch stack, as from `perf record -b -e instructions:u`. */
#include "capture/pmu_model.h"

#include <stdlib.h>

enum {
    STACK_DEPTH = 32,
    EVENT_ID = 1,
    SAMPLES_PER_ROUND = 512,

    /* The flags of struct perf_branch_entry. */
    FLAG_MISPREDICTED = 1 << 0,
    FLAG_PREDICTED = 1 << 1,
    CYCLES_SHIFT = 4,
    MOST_CYCLES = 0xffff,
};

struct branch {
    uint64_t from, to, flags;
};

/* What the hardware holds for one thread. */
struct branch_ring {
    struct branch branches[STACK_DEPTH];
    uint64_t count;        /* of branches since the ring was cleared */
    uint64_t next_address; /* where the last instruction led, with a system call stepped over */
    uint64_t cycles;       /* since the last branch */
    uint64_t instructions; /* since the last sample */
};

struct lbr_pmu {
    struct pmu_model pmu;
    struct writer *writer;
    struct model *model;
    uint64_t period;
    uint64_t samples;
    struct text body; /* scratch space for a sample */
};

static struct lbr_pmu *lbr_of(struct pmu_model *pmu)
{
    return CONTAINER_OF(pmu, struct lbr_pmu, pmu);
}

static void write_sample(struct lbr_pmu *lbr, const struct traced_thread *thread, uint64_t ip)
{
    const struct branch_ring *ring = thread->pmu_state;
    uint64_t depth = MIN(ring->count, (uint64_t)STACK_DEPTH);
    struct text *body = &lbr->body;
    body->size = 0;
    put_u64(body, ip);
    put_u32(body, (uint32_t)thread->pid);
    put_u32(body, (uint32_t)thread->tid);
    put_u64(body, model_nanoseconds(lbr->model));
    put_u64(body, lbr->period);
    put_u64(body, depth);
    for (uint64_t age = 1; age <= depth; age++)
        text_add(body, &ring->branches[(ring->count - age) % STACK_DEPTH], sizeof(struct branch));
    writer_record(lbr->writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
                  body->data, body->size, NULL);
    if (++lbr->samples % SAMPLES_PER_ROUND == 0)
        writer_record(lbr->writer, PERF_RECORD_FINISHED_ROUND, 0, NULL, 0, NULL);
}

static void lbr_step(struct pmu_model *pmu, struct traced_thread *thread, const struct executed_insn *step)
{
    struct lbr_pmu *lbr = lbr_of(pmu);
    if (!thread->pmu_state)
        thread->pmu_state = xcalloc(1, sizeof(struct branch_ring));
    struct branch_ring *ring = thread->pmu_state;
    /* No branch leads to a signal handler or a new program, so the older ones would not connect. */
    if (step->address != ring->next_address)
        ring->count = 0;
    ring->next_address = step->next ? step->next : step_end(step);

    if (++ring->instructions == lbr->period) {
        ring->instructions = 0;
        write_sample(lbr, thread, step->address);
    }

    uint64_t start = model_cycles(lbr->model);
    bool mispredicted = model_execute(lbr->model, step);
    if (!step->next)
        model_run_kernel(lbr->model);
    ring->cycles += model_cycles(lbr->model) - start;
    if (step->next && step_is_taken_branch(step)) {
        uint64_t flags = MIN(ring->cycles, (uint64_t)MOST_CYCLES) << CYCLES_SHIFT;
        flags |= mispredicted ? FLAG_MISPREDICTED : FLAG_PREDICTED;
        ring->branches[ring->count++ % STACK_DEPTH] = (struct branch){step->address, step->next, flags};
        ring->cycles = 0;
    }
}

static struct writer_identity lbr_enter_kernel(struct pmu_model *pmu, struct traced_thread *thread)
{
    struct model *model = lbr_of(pmu)->model;
    model_run_kernel(model);
    return (struct writer_identity){
        .id = EVENT_ID, .pid = thread->pid, .tid = thread->tid, .time = model_nanoseconds(model)};
}

static void lbr_end_thread(struct pmu_model *pmu UNUSED, struct traced_thread *thread)
{
    free(thread->pmu_state);
}

static void lbr_finish(struct pmu_model *pmu)
{
    struct lbr_pmu *lbr = lbr_of(pmu);
    writer_record(lbr->writer, PERF_RECORD_FINISHED_ROUND, 0, NULL, 0, NULL);
    text_free(&lbr->body);
    free(lbr);
}

struct pmu_model *lbr_pmu_create(const struct capture_options *options, struct writer *writer,
                                 struct model *model)
{
    struct perf_event_attr attr = user_event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, true);
    attr.sample_period = options->branch_stack_period;
    attr.sample_type =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
    attr.precise_ip = 2;
    writer_add_event(writer, &attr, "instructions:upp", &(uint64_t){EVENT_ID}, 1);
    writer_feature(writer, FEATURE_BRANCH_STACK);

    struct lbr_pmu *lbr = xmalloc(sizeof(*lbr));
    *lbr = (struct lbr_pmu){
        .pmu = {lbr_step, lbr_enter_kernel, lbr_end_thread, lbr_finish},
        .writer = writer,
        .model = model,
        .period = options->branch_stack_period,
    };
    return &lbr->pmu;
}
