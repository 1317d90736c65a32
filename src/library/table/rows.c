#include "library/table/rows.h"

#include "session/gap_counts.h"

enum {
    ITEMS_AT_ONCE = 256,
    USUAL_BLOCK = 4, /* instructions */
};

/* A block whose branch has not come yet. Decoders cut blocks where the time changes, and when they are long.
 */
struct open_block {
    struct table_row row; /* without a step if there is none */
    uint64_t cut;         /* of its stream */
    bool is_foreign;      /* it began outside the span */
};

struct row_source {
    enum table_kind kind;
    retread_cursor *cursor;
    struct item_reader *reader; /* the cursor's; for the flow, only its stacks and its end are used */
    struct row_group *group;    /* that is being filled */
    retread_item items[ITEMS_AT_ONCE];
    struct cursor_entry entry; /* what is left of it */
    gap_counts gaps;
    VEC(struct open_block)
    blocks; /* one for the flow that is made of records, and then one for each stream */
    struct call_tracker *tracker;
    /* A block belongs to the span in which it begins, so that table looks beyond the edges. */
    const struct span_edges *edges; /* or NULL */
    bool is_outside;                /* the present item is */
};

void row_group_clear(struct row_group *group)
{
    group->rows.count = group->steps.count = group->weight = 0;
    arena_reset(&group->calls);
}

void row_group_free(struct row_group *group)
{
    vec_free(&group->rows);
    vec_free(&group->steps);
    arena_free(&group->calls);
}

static void add_row(struct row_source *source, const struct table_row *row)
{
    vec_push(&source->group->rows, *row);
    source->group->weight++;
}

static void add_call(void *context, const struct traced_call *call)
{
    struct row_source *source = context;
    const struct flow_item start = {.time = call->start, .task = call->task, .cpu = call->cpu};
    if (!call->hidden && filter_passes_item(&source->cursor->filter, &start))
        add_row(source, &(struct table_row){call->step, call->task, call->start, call->cpu, call->depth,
                                            .count = 1, .ip = call->address,
                                            .call = arena_copy(&source->group->calls, call, sizeof(*call))});
}

struct row_source *row_source_create(enum table_kind kind, retread_cursor *cursor)
{
    struct row_source *source = xcalloc(1, sizeof(*source));
    source->kind = kind;
    source->cursor = cursor;
    source->reader = &cursor->reader;
    if (kind == TABLE_BLOCKS && cursor->span.checkpoints) {
        source->edges = &cursor->span.edges;
        cursor_ignore_edges(cursor->reader.cursor);
    }
    if (kind != TABLE_CALLS)
        return source;
    source->tracker = call_tracker_create(cursor_decoding(cursor->reader.cursor), add_call, source);
    struct transfer stacks = span_stacks(&cursor->span);
    if (cursor->span.stacks.size)
        call_tracker_transfer(source->tracker, &stacks);
    return source;
}

void row_source_destroy(struct row_source *source)
{
    vec_free(&source->gaps);
    vec_free(&source->blocks);
    call_tracker_destroy(source->tracker);
    free(source);
}

static void read_items(struct row_source *source)
{
    retread_cursor *cursor = source->cursor;
    size_t count =
        cursor->script
            ? script_reader_read(cursor->script, source->items, sizeof(retread_item), ITEMS_AT_ONCE)
            : item_reader_read(source->reader, source->items, sizeof(retread_item), ITEMS_AT_ONCE);
    for (const retread_item *item = source->items; item < source->items + count; item++)
        add_row(source,
                &(struct table_row){0, item_secrets(item).task, item->time, item->cpu, .count = 1,
                                    .flags = (uint16_t)item->flags, .ip = item->address, .item = item});
}

static void close_block(struct row_source *source, struct open_block *open)
{
    if (open->row.step && !open->is_foreign)
        add_row(source, &open->row);
    open->row.step = 0;
}

/* A slice may begin at any cut, so no block goes on across one. */
static struct open_block *open_block_for(struct row_source *source, const struct flow_item *item)
{
    const struct position *position = &source->entry.position;
    size_t index = (size_t)(position->stream + 1);
    vec_reach(&source->blocks, index);
    struct open_block *open = &source->blocks.items[index];
    if (open->cut != position->offset || open->row.task != item->task || open->row.cpu != item->cpu)
        close_block(source, open);
    open->cut = position->offset;
    return open;
}

/* Field by field, as a copy of a whole row that has just been put together would stall. */
static ALWAYS_INLINE void begin_row(struct table_row *row, const struct flow_item *item, step_t step,
                                    uint64_t ip, uint32_t depth)
{
    row->step = step;
    row->task = item->task;
    row->time = item->time;
    row->cpu = item->cpu;
    row->depth = depth;
    row->ip = ip;
    row->first = 0;
    row->count = 1;
}

static ALWAYS_INLINE void extend_block(struct row_source *source, struct open_block *open,
                                       const struct flow_item *item, step_t step, uint32_t depth)
{
    const struct block *block = step_block(step);
    struct row_group *group = source->group;
    if (UNLIKELY(open->row.step) && open->row.ip + open->row.size != step_address(step))
        close_block(source, open);
    struct table_row *row = &group->rows.items[group->rows.count];
    if (UNLIKELY(open->row.step)) {
        *row = open->row;
        open->row.step = 0;
    } else {
        begin_row(row, item, step, step_address(step), depth);
        row->instructions = row->size = 0;
        open->is_foreign = source->is_outside;
    }
    row->size += block->size;
    row->instructions += block->count;
    row->flags = step & STEP_TAKEN ? BRANCH_FLAG_BRANCH : 0;
    if (UNLIKELY(block->exit == EXIT_FALL) && !(step & STEP_TAKEN)) {
        open->row = *row;
    } else if (LIKELY(!open->is_foreign)) {
        group->rows.count++;
        group->weight++;
    }
}

/* False if the step at INDEX has no row. */
static ALWAYS_INLINE bool make_row(struct table_row *row, enum table_kind kind, const struct run *run,
                                   size_t index, uint32_t depth)
{
    step_t step = run->steps[index];
    const struct block *block = step_block(step);
    begin_row(row, run->item, step, kind == TABLE_BRANCHES ? step_last_address(step) : step_address(step),
              depth);
    if (kind == TABLE_INSTRUCTIONS) {
        row->count = block->count;
        return true;
    }
    row->first = block->count - 1;
    row->flags = (uint16_t)(block_branch_flags(block) | run->item->flags);
    row->target = run_target(run, index);
    row->target_step = index + 1 < run->count ? run->steps[index + 1] : 0;
    return step_is_branch(step);
}

static ALWAYS_INLINE size_t read_rows(const struct row_group *group, enum table_kind kind,
                                      struct row_place *place, struct table_row *rows, size_t most)
{
    size_t count = 0;
    for (; place->row < group->rows.count && count < most; place->row++) {
        const struct table_row *row = &group->rows.items[place->row];
        if (row->count) {
            rows[count++] = *row;
            continue;
        }
        const struct flow_item item = {.time = row->time,
                                       .task = row->task,
                                       .cpu = row->cpu,
                                       .flags = row->flags,
                                       .run.next_address = row->target};
        const struct run run = {&item, group->steps.items + place->first_step, row->size};
        size_t step = place->step;
        for (; step < run.count && count < most; step++)
            count += make_row(&rows[count], kind, &run, step, 0);
        if ((place->step = step) < run.count)
            break;
        place->first_step += run.count;
        place->step = 0;
    }
    return count;
}

size_t row_group_read(const struct row_group *group, enum table_kind kind, struct row_place *place,
                      struct table_row *rows, size_t most)
{
    return kind == TABLE_INSTRUCTIONS ? read_rows(group, TABLE_INSTRUCTIONS, place, rows, most)
                                      : read_rows(group, TABLE_BRANCHES, place, rows, most);
}

static void add_whole_run(struct row_source *source, const struct run *run)
{
    struct row_group *group = source->group;
    vec_reserve(&group->rows, 1);
    struct table_row *row = &group->rows.items[group->rows.count++];
    begin_row(row, run->item, 0, 0, 0);
    row->count = 0;
    row->flags = run->item->flags;
    row->size = (uint32_t)run->count;
    row->target = run->item->run.next_address;
    vec_reserve(&group->steps, run->count);
    memcpy(group->steps.items + group->steps.count, run->steps, run->count * sizeof(step_t));
    group->steps.count += run->count;
    group->weight += run->count * (source->kind == TABLE_INSTRUCTIONS ? USUAL_BLOCK : 1);
}

static void add_steps(struct row_source *source, const struct run *run, bool shown)
{
    struct thread_stacks *stacks = &source->reader->stacks;
    struct call_stack *stack =
        source->reader->keeps_stacks && !source->is_outside ? thread_stacks_enter(stacks, run) : NULL;
    struct open_block *open = source->kind == TABLE_BLOCKS ? open_block_for(source, run->item) : NULL;
    struct row_group *group = source->group;
    vec_reserve(&group->rows, run->count + 2);
    for (size_t i = 0; i < run->count && (shown || stack); i++) {
        uint32_t depth = stack ? (uint32_t)stack->frames.count : 0;
        if (shown && open)
            extend_block(source, open, run->item, run->steps[i], depth);
        else if (shown && make_row(&group->rows.items[group->rows.count], source->kind, run, i, depth))
            group->weight += group->rows.items[group->rows.count++].count;
        if (stack)
            thread_stacks_step(stacks, stack, run, i);
    }
}

/* A row has the callers of its address. Where tracing begins there is none, and it has its target's. */
static void take_event(struct row_source *source, const struct flow_item *item, bool shown)
{
    struct thread_stacks *stacks = &source->reader->stacks;
    bool is_row = shown && ((item->kind == FLOW_BRANCH && source->kind == TABLE_BRANCHES) ||
                            (item->kind == FLOW_INSTRUCTION && source->kind == TABLE_INSTRUCTIONS));
    size_t depth = 0;
    if (source->reader->keeps_stacks && !source->is_outside) {
        size_t before = is_row ? thread_stacks_get(stacks, item->task->tid, item->cpu)->frames.count : 0;
        size_t after = thread_stacks_event(stacks, item);
        depth = is_row && item->event->from ? before : after;
    }
    if (source->kind == TABLE_BLOCKS && item->kind != FLOW_SYNTH && !flow_is_only_for_stacks(item->kind))
        close_block(source, open_block_for(source, item));
    if (is_row)
        add_row(source, &(struct table_row){0, item->task, item->time, item->cpu, (uint32_t)depth, .count = 1,
                                            .flags = item->flags, .ip = item->event->from,
                                            .target = item->event->to});
}

static void take_item(struct row_source *source, const struct flow_batch *batch, const struct flow_item *item)
{
    if (source->tracker) {
        call_tracker_item(source->tracker, batch, item);
        return;
    }
    if (item->kind == FLOW_RUN && !item->run.count)
        return;
    const struct filter *filter = &source->cursor->filter;
    bool shown = !item->hidden && (!filter->selective || filter_passes_item(filter, item));
    if (item->kind != FLOW_RUN) {
        take_event(source, item, shown);
        return;
    }
    const struct run run = {item, batch->steps.items + item->run.first, item->run.count};
    if (source->kind == TABLE_BLOCKS || source->reader->keeps_stacks)
        add_steps(source, &run, shown);
    else if (shown)
        add_whole_run(source, &run);
}

static struct error *finish_calls(struct row_source *source)
{
    const struct span *span = &source->cursor->span;
    if (span->call_count && span->call_count != call_tracker_count(source->tracker))
        return error_advise(error_new(ERROR_USAGE, "%s has other calls here than where its spans were made",
                                      recording_name(source->reader->session->setup.recording)),
                            "give every machine the same programs, as 'retread bundle' does");
    call_tracker_finish(source->tracker, span->ends.items, span->ends.count);
    return NULL;
}

static void finish(struct row_source *source, struct error *error)
{
    source->reader->ended = true;
    source->reader->error = error_first(error, source->tracker ? finish_calls(source) : NULL);
    vec_for_each (open, &source->blocks)
        close_block(source, open);
    warn_of_gaps(&source->gaps, source->reader->session->setup.warnings);
}

/* Notes on which side of the span's edges the entry's next part lies. False once nothing more is needed. */
static bool look_at_edges(struct row_source *source)
{
    const struct cursor_entry *entry = &source->entry;
    struct position position = entry->position;
    if (!entry->record)
        position.order = entry->batch->flow.items.items[entry->first].order;
    bool is_after = position_reaches(&position, &source->edges->next);
    source->is_outside = is_after || (source->edges->first.stream != POSITION_IN_RECORDS &&
                                      !position_reaches(&position, &source->edges->first));
    for (size_t i = 0; is_after && i < source->blocks.count; i++)
        if (source->blocks.items[i].row.step && !source->blocks.items[i].is_foreign)
            return true;
    return !is_after;
}

static void take_record(struct row_source *source, const struct record *record)
{
    if (source->tracker)
        call_tracker_record(source->tracker, record);
    else if (source->reader->keeps_stacks && !source->is_outside)
        thread_stacks_record(&source->reader->stacks, record);
}

static void read_flow(struct row_source *source, size_t total)
{
    struct item_reader *reader = source->reader;
    struct cursor_entry *entry = &source->entry;
    while (!reader->ended && source->group->weight < total) {
        bool is_new = entry->first == entry->end;
        if (is_new && !cursor_is_readable(source->cursor)) {
            finish(source, recording_change_error(reader->session->setup.recording));
        } else if (is_new && !cursor_next(reader->cursor, entry)) {
            finish(source, cursor_take_error(reader->cursor));
        } else if (UNLIKELY(source->edges) && !look_at_edges(source)) {
            finish(source, NULL);
        } else if (entry->record) {
            take_record(source, entry->record);
        } else {
            if (is_new && !source->is_outside)
                count_gaps(&source->gaps, entry);
            take_item(source, &entry->batch->flow, &entry->batch->flow.items.items[entry->first++]);
        }
    }
}

bool row_source_next(struct row_source *source, struct row_group *group, size_t total)
{
    row_group_clear(source->group = group);
    if (table_needs_flow(source->kind))
        read_flow(source, total);
    else
        read_items(source);
    return group->rows.count;
}

struct error *row_source_take_error(struct row_source *source)
{
    struct error *error = source->reader->error;
    source->reader->error = NULL;
    return error;
}
