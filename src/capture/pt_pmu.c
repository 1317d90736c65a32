/* Intel PT: places threads on virtual CPUs, and writes each CPU's or thread's buffer. */
#include "base/vec.h"
#include "capture/pt_encoder.h"
#include "capture/pt_header.h"

enum {
    TIMER_PERIOD = 2400000, /* cycles between timer interrupts: a millisecond */
    TICKS_PER_MIGRATION = 2,
    DRAIN_SIZE = 128 << 10, /* a buffer this full wakes the reader, which empties them all */
};

struct pt_buffer {
    struct pt_encoder encoder;
    uint32_t index;
    int32_t cpu, tid;             /* one of them is -1 */
    struct traced_thread *thread; /* that runs here, or NULL; its pmu_state leads back */
    uint64_t last_used;           /* a cycle */
    uint64_t announced;           /* bytes that AUX records have told of */
};

struct pt_pmu {
    struct pmu_model pmu;
    const struct capture_options *options;
    struct writer *writer;
    struct model *model;
    VEC(struct pt_buffer *) buffers;
    uint64_t tick; /* the number of the last timer interrupt */
};

static struct pt_pmu *pt_of(struct pmu_model *pmu)
{
    return CONTAINER_OF(pmu, struct pt_pmu, pmu);
}

static struct pt_buffer *add_buffer(struct pt_pmu *pt, int32_t cpu, int32_t tid)
{
    struct pt_buffer *buffer = xcalloc(1, sizeof(*buffer));
    buffer->encoder.options = pt->options;
    buffer->index = (uint32_t)pt->buffers.count;
    buffer->cpu = cpu;
    buffer->tid = tid;
    vec_push(&pt->buffers, buffer);
    return buffer;
}

/* Stops BUFFER's thread, and returns the identity for a record of EVENT a little later. */
static struct writer_identity interrupt(struct pt_pmu *pt, struct pt_buffer *buffer, enum pt_event event)
{
    pt_encoder_interrupt(&buffer->encoder, model_cycles(pt->model));
    model_run_kernel(pt->model);
    return (struct writer_identity){
        .event = event,
        .id = pt_event_id(event, buffer->cpu),
        .pid = buffer->thread->pid,
        .tid = buffer->thread->tid,
        .cpu = buffer->cpu,
        .time = model_nanoseconds(pt->model),
    };
}

static void announce(struct pt_pmu *pt, struct pt_buffer *buffer)
{
    struct writer_identity who = interrupt(pt, buffer, PT_EVENT_TRACE);
    const uint64_t body[] = {buffer->announced, buffer->encoder.size - buffer->announced, 0};
    if (buffer->encoder.size > buffer->announced)
        writer_record(pt->writer, PERF_RECORD_AUX, 0, body, sizeof(body), &who);
    buffer->announced = buffer->encoder.size;
}

/* Writes the part of BUFFER that AUX records have told of. */
static void drain(struct pt_pmu *pt, struct pt_buffer *buffer)
{
    struct text *packets = &buffer->encoder.packets;
    uint64_t offset = buffer->encoder.size - packets->size;
    size_t size = (size_t)(buffer->announced - offset);
    if (!size)
        return;
    struct writer_aux aux = {buffer->index, buffer->tid, buffer->cpu, offset, model_cycles(pt->model)};
    writer_auxtrace(pt->writer, &aux, (struct bytes){(const uint8_t *)packets->data, size});
    packets->size -= size;
    memmove(packets->data, packets->data + size, packets->size);
}

static void finish_round(struct pt_pmu *pt)
{
    vec_for_each (buffer, &pt->buffers)
        drain(pt, *buffer);
    writer_record(pt->writer, PERF_RECORD_FINISHED_ROUND, 0, NULL, 0, NULL);
}

static void write_switch(struct pt_pmu *pt, struct pt_buffer *buffer, uint16_t misc)
{
    struct writer_identity who = interrupt(pt, buffer, PT_EVENT_SIDE_BAND);
    writer_record(pt->writer, PERF_RECORD_SWITCH, misc, NULL, 0, &who);
}

static void release(struct pt_buffer *buffer)
{
    pt_encoder_pause(&buffer->encoder);
    buffer->thread->pmu_state = NULL;
    buffer->thread = NULL;
}

static void switch_out(struct pt_pmu *pt, struct pt_buffer *buffer)
{
    uint16_t preempted = buffer->encoder.ip ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0;
    announce(pt, buffer);
    write_switch(pt, buffer, PERF_RECORD_MISC_SWITCH_OUT | preempted);
    release(buffer);
}

/* An idle CPU if there is one, else one whose thread waits in the kernel; of those the least recently used.
 */
static struct pt_buffer *choose_cpu(struct pt_pmu *pt)
{
    struct pt_buffer *best = pt->buffers.items[0];
    vec_for_each (each, &pt->buffers) {
        struct pt_buffer *cpu = *each;
        int busier =
            (cpu->thread != NULL) + (cpu->encoder.ip != 0) - (best->thread != NULL) - (best->encoder.ip != 0);
        if (busier < 0 || (busier == 0 && cpu->last_used < best->last_used))
            best = cpu;
    }
    return best;
}

/* Returns the buffer that THREAD writes to, after switching it in if need be. */
static struct pt_buffer *schedule(struct pt_pmu *pt, struct traced_thread *thread)
{
    if (thread->pmu_state)
        return thread->pmu_state;
    struct pt_buffer *buffer = pt->options->per_thread ? add_buffer(pt, -1, thread->tid) : choose_cpu(pt);
    if (buffer->thread)
        switch_out(pt, buffer);
    buffer->thread = thread;
    thread->pmu_state = buffer;
    if (!pt->options->per_thread)
        write_switch(pt, buffer, 0);
    if (!buffer->last_used) {
        struct writer_identity who = interrupt(pt, buffer, PT_EVENT_TRACE);
        const int32_t body[] = {thread->pid, thread->tid};
        writer_record(pt->writer, PERF_RECORD_ITRACE_START, 0, body, sizeof(body), &who);
    }
    buffer->last_used = model_cycles(pt->model);
    return buffer;
}

/* Raises the interrupts that are due on BUFFER's CPU. */
static void raise_interrupts(struct pt_pmu *pt, struct pt_buffer *buffer)
{
    if (buffer->encoder.packets.size >= DRAIN_SIZE) {
        announce(pt, buffer);
        finish_round(pt);
    }
    uint64_t tick = model_cycles(pt->model) / TIMER_PERIOD;
    if (tick == pt->tick)
        return;
    pt->tick = tick;
    if (tick % TICKS_PER_MIGRATION == 0 && !pt->options->per_thread)
        switch_out(pt, buffer);
    else
        pt_encoder_interrupt(&buffer->encoder, model_cycles(pt->model));
}

static void pt_step(struct pmu_model *pmu, struct traced_thread *thread, const struct executed_insn *step)
{
    struct pt_pmu *pt = pt_of(pmu);
    struct pt_buffer *buffer = schedule(pt, thread);
    if (buffer->encoder.ip != step->address) {
        pt_encoder_interrupt(&buffer->encoder, model_cycles(pt->model));
        model_run_kernel(pt->model);
        pt_encoder_enter(&buffer->encoder, model_cycles(pt->model), step->address);
    }
    model_execute(pt->model, step);
    buffer->last_used = model_cycles(pt->model);
    pt_encoder_step(&buffer->encoder, buffer->last_used, step);
    raise_interrupts(pt, buffer);
}

static struct writer_identity pt_enter_kernel(struct pmu_model *pmu, struct traced_thread *thread)
{
    return interrupt(pt_of(pmu), schedule(pt_of(pmu), thread), PT_EVENT_SIDE_BAND);
}

static void pt_end_thread(struct pmu_model *pmu, struct traced_thread *thread)
{
    struct pt_pmu *pt = pt_of(pmu);
    struct pt_buffer *buffer = schedule(pt, thread);
    announce(pt, buffer);
    release(buffer);
    if (pt->options->per_thread) {
        drain(pt, buffer);
        text_free(&buffer->encoder.packets);
    }
}

static void pt_finish(struct pmu_model *pmu)
{
    struct pt_pmu *pt = pt_of(pmu);
    finish_round(pt);
    vec_for_each (buffer, &pt->buffers) {
        text_free(&(*buffer)->encoder.packets);
        free(*buffer);
    }
    vec_free(&pt->buffers);
    free(pt);
}

struct pmu_model *pt_pmu_create(const struct capture_options *options, struct writer *writer,
                                struct model *model, int32_t pid)
{
    struct pt_pmu *pt = xmalloc(sizeof(*pt));
    *pt = (struct pt_pmu){
        .pmu = {pt_step, pt_enter_kernel, pt_end_thread, pt_finish},
        .options = options,
        .writer = writer,
        .model = model,
        .tick = model_cycles(model) / TIMER_PERIOD,
    };
    for (uint32_t cpu = 0; !options->per_thread && cpu < options->cpus; cpu++)
        add_buffer(pt, (int32_t)cpu, -1);
    pt_header_write(options, writer, pid);
    return &pt->pmu;
}
