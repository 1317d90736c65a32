#include "lines/run_worker.h"

enum {
    HEAD_SLACK = 4 * COPY_CHUNK,
};

#define HEAD_FIELDS                                                                                          \
    (FIELD(COMM) | FIELD(PID) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(TOD) | FIELD(PERIOD) |         \
     FIELD(EVENT))
#define BLOCK_FIELDS                                                                                         \
    (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO) | FIELD(DSOFF) | FIELD(SRCLINE) | FIELD(INSN) |     \
     FIELD(INSNLEN) | FIELD(DISASM) | FIELD(FLAGS) | FIELD(CALLINDENT))

static bool lines_stand_alone(const struct plan *plan)
{
    const struct script_settings *settings = plan->settings;
    return !settings->dlfilter && !settings->per_event_files && settings->time_style == TIME_ABSOLUTE &&
           !gates_are_needed(&plan->gates) && !plan->filter->graph_functions && !settings->itrace.skip;
}

struct run_printer *run_printer_create(const struct plan *plan, const struct pipeline *pipeline,
                                       const struct run_format *format)
{
    const struct event *instructions = pipeline_instruction_event(pipeline),
                       *branches = pipeline->events->branches;
    if (!instructions == !branches || (branches && !format->render_branch) || !lines_stand_alone(plan))
        return NULL;
    const struct layout *layout = plan_layout(plan, instructions ? instructions : branches);
    field_set possible =
        HEAD_FIELDS | BLOCK_FIELDS | (branches ? FIELD(ADDR) : 0) | (layout->inline_lines ? 0 : FIELD(IPC));
    if ((layout->fields & ~possible) || layout->hidden || layout->has_call_chains)
        return NULL;

    struct run_printer *shared = xmalloc(sizeof(*shared));
    *shared = (struct run_printer){
        .plan = plan,
        .layout = layout,
        .format = format,
        .print = branches                 ? format->choose_branch_printer(layout)
                 : format->has_long_lines ? long_instruction_lines_printer()
                                          : instruction_lines_printer(),
        .render = branches ? format->render_branch : render_instruction_lines,
        .branch_filter = itrace_branch_filter(&pipeline->decoding->itrace),
        .texts = step_text_store_create(!plan->filter->addresses.count),
    };
    return shared;
}

void run_printer_destroy(struct run_printer *shared)
{
    if (!shared)
        return;
    vec_for_each (worker, &shared->workers) {
        for (size_t i = 0; i < RUN_HEADS; i++)
            text_free(&(*worker)->heads[i].text);
        text_free(&(*worker)->scratch);
        free(*worker);
    }
    vec_free(&shared->workers);
    step_text_store_destroy(shared->texts);
    free(shared);
}

bool run_printer_takes_only_plain_runs(const struct run_printer *shared)
{
    return shared->layout->is_branch || (shared->layout->fields & FIELD(FLAGS));
}

bool run_printer_crowded(const struct run_printer *shared)
{
    return step_text_store_crowded(shared->texts);
}

void run_printer_tidy(struct run_printer *shared)
{
    step_text_store_tidy(shared->texts);
}

struct run_worker *run_printer_add_worker(struct run_printer *shared, void *state)
{
    struct run_worker *worker = xcalloc(1, sizeof(*worker));
    worker->shared = shared;
    worker->state = state;
    worker->texts = step_text_store_add_thread(shared->texts, shared->render, worker);
    vec_push(&shared->workers, worker);
    return worker;
}

static void render_head(const struct run_worker *worker, const struct flow_item *item, uint64_t time,
                        struct text *out)
{
    const struct run_printer *shared = worker->shared;
    struct sample sample = flow_sample(shared->plan->machine, shared->layout->event, item, 0, 0);
    sample.time = time;
    out->size = 0;
    shared->format->head(worker->state, &sample, item->task, out);
    memset(text_reserve(out, HEAD_SLACK), 0, HEAD_SLACK);
}

/* HEAD has the text for the start of a second, and LAST that for its end. */
static bool find_fraction(struct run_head *head, const struct text *last)
{
    const char *first = head->text.data;
    size_t start = 0, end = head->text.size;
    if (last->size != end)
        return false;
    while (end && first[end - 1] == last->data[end - 1])
        end--;
    while (start < end && first[start] == last->data[start])
        start++;
    head->fraction = start;
    head->digits = end - start;
    return head->digits == 0 || head->digits == 6 || head->digits == 9;
}

void run_worker_renew_head(struct run_worker *worker, struct run_head *head, const struct flow_item *item)
{
    head->task = item->task;
    head->cpu = item->cpu;
    head->start = item->time - item->time % NSEC_PER_SEC;
    head->span = NSEC_PER_SEC;
    if (!(worker->shared->layout->fields & FIELD(TOD)) && item->time <= UINT64_MAX - NSEC_PER_SEC) {
        render_head(worker, item, head->start, &head->text);
        render_head(worker, item, head->start + NSEC_PER_SEC - 1, &worker->scratch);
        if (find_fraction(head, &worker->scratch))
            return;
    }
    head->start = item->time;
    head->span = 1;
    head->digits = 0;
    render_head(worker, item, item->time, &head->text);
}

void run_print(struct run_worker *worker, const struct run *run, struct text *out)
{
    const struct run_printer *shared = worker->shared;
    if (UNLIKELY(shared->plan->filter->selective) && !filter_passes_item(shared->plan->filter, run->item))
        return;
    step_texts_trim(worker->texts);
    worker->item = run->item;
    shared->print(worker, run, out);
}
