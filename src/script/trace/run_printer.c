#include "script/trace/run_worker.h"

#include "session/sampler.h"

enum {
    /* The text of a million instructions. A trace that runs more is rendered again after each million. */
    MOST_CACHED_BYTES = 128 << 20,
    HEAD_SLACK = 4 * COPY_CHUNK,
};

#define HEAD_FIELDS                                                                                          \
    (FIELD(COMM) | FIELD(PID) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(TOD) | FIELD(PERIOD) |         \
     FIELD(EVENT))
#define BLOCK_FIELDS                                                                                         \
    (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO) | FIELD(DSOFF) | FIELD(SRCLINE) | FIELD(INSN) |     \
     FIELD(INSNLEN) | FIELD(DISASM))
#define BRANCH_FIELDS (FIELD(FLAGS) | FIELD(ADDR) | FIELD(CALLINDENT))

static bool lines_stand_alone(const struct plan *plan)
{
    const struct script_settings *settings = plan->settings;
    return !settings->dlfilter && !settings->per_event_files && settings->time_style == TIME_ABSOLUTE &&
           !gates_are_needed(&plan->gates) && !plan->filter->graph_functions && !settings->itrace.skip;
}

struct run_printer *run_printer_create(const struct plan *plan, const struct pipeline *pipeline)
{
    const struct event *instructions = pipeline_instruction_event(pipeline),
                       *branches = pipeline->events->branches;
    if (!instructions == !branches || !lines_stand_alone(plan))
        return NULL;
    const struct layout *layout = plan_layout(plan, instructions ? instructions : branches);
    field_set possible = HEAD_FIELDS | BLOCK_FIELDS | (branches ? BRANCH_FIELDS : FIELD(CALLINDENT));
    if ((layout->fields & ~possible) || layout->hidden || layout->has_call_chains)
        return NULL;

    struct run_printer *shared = xcalloc(1, sizeof(*shared));
    shared->plan = plan;
    shared->texts = block_table_create();
    shared->layout = layout;
    shared->branch_filter = itrace_branch_filter(&pipeline->decoding->itrace);
    if (instructions)
        shared->print = instruction_lines_printer();
    else
        shared->print = layout->fields & FIELD(CALLINDENT) ? call_lines_printer() : branch_lines_printer();
    return shared;
}

void run_printer_destroy(struct run_printer *shared)
{
    if (!shared)
        return;
    vec_for_each (worker, &shared->workers) {
        arena_free(&(*worker)->arena);
        hashmap_free(&(*worker)->texts.displaced);
        text_free(&(*worker)->scratch);
        text_free(&(*worker)->head);
        text_free(&(*worker)->dso);
        free(*worker);
    }
    vec_free(&shared->workers);
    block_table_destroy(shared->texts);
    free(shared);
}

bool run_printer_crowded(const struct run_printer *shared)
{
    return atomic_load_explicit(&shared->cached_bytes, memory_order_relaxed) > MOST_CACHED_BYTES;
}

void run_printer_tidy(struct run_printer *shared)
{
    block_table_clear(shared->texts);
    vec_for_each (worker, &shared->workers) {
        arena_reset(&(*worker)->arena);
        hashmap_free(&(*worker)->texts.displaced);
    }
    shared->cached_bytes = 0;
}

struct run_worker *run_printer_add_worker(struct run_printer *shared, struct printer *printer)
{
    struct run_worker *worker = xcalloc(1, sizeof(*worker));
    worker->shared = shared;
    worker->printer = printer;
    worker->texts.shared = shared->texts;
    vec_push(&shared->workers, worker);
    return worker;
}

void *run_worker_alloc(struct run_worker *worker, size_t size)
{
    size_t reserved = worker->arena.reserved;
    void *room = arena_alloc(&worker->arena, size);
    if (UNLIKELY(worker->arena.reserved != reserved))
        worker->shared->cached_bytes += worker->arena.reserved - reserved;
    return room;
}

void run_worker_add_place(struct run_worker *worker, const struct place *place, struct text *out)
{
    const struct plan *plan = worker->shared->plan;
    field_set fields = worker->shared->layout->fields;
    if (fields & FIELD(DSOFF)) {
        place_add(out, plan, fields, place);
        return;
    }
    if (place->mapping != worker->mapping) {
        worker->mapping = place->mapping;
        worker->dso.size = 0;
        place_add_dso(&worker->dso, plan, fields, place);
    }
    place_add(out, plan, fields & ~FIELD(DSO), place);
    text_add(out, worker->dso.data, worker->dso.size);
}

static void render_head(struct run_worker *worker, const struct flow_item *item)
{
    const struct plan *plan = worker->shared->plan;
    struct sample sample = flow_sample(plan->machine, worker->shared->layout->event, item, 0, 0);
    struct line line = printer_line(worker->printer, &sample, item->task);
    worker->task = item->task;
    worker->time = item->time;
    worker->cpu = item->cpu;
    worker->shown = filter_passes_item(plan->filter, item);
    worker->head.size = 0;
    line_write(&line, line.writers->head, &worker->head);
    memset(text_reserve(&worker->head, HEAD_SLACK), 0, HEAD_SLACK);
}

void run_print(struct run_worker *worker, const struct run *run, struct text *out)
{
    const struct flow_item *item = run->item;
    if (item->task != worker->task || item->time != worker->time || item->cpu != worker->cpu)
        render_head(worker, item);
    if (worker->shown)
        worker->shared->print(worker, run, out);
}
