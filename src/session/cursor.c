#include "session/cursor.h"

#include "base/pool.h"
#include "session/excerpt.h"
#include "session/merge.h"

enum {
    RECORDS_BETWEEN_PROGRESS = 4096,
    LONGEST_PREFETCH = 1024,
    /* Beyond this the one thread that uses the flow is the limit, so more only cost memory. */
    MOST_DEFAULT_JOBS = 32,
};

/* What comes next. */
enum cursor_phase {
    CURSOR_READS,
    CURSOR_MERGES, /* the items before the record that was read */
    CURSOR_DELIVERS,
    CURSOR_DRAINS, /* the items after the last record */
    CURSOR_ENDED,  /* with its span */
};

struct cursor {
    const struct session *session;
    struct query query;
    struct recording *reader;
    struct decoding decoding; /* without a source if there is none */
    struct synthetic_events events;
    struct batch_store batches;
    struct merge *merge;

    enum cursor_phase phase;
    struct record record;
    uint64_t before;           /* the order up to which items precede it, or any record before it */
    struct shared_batch *made; /* of it; or NULL */
    bool is_before_span;
    struct excerpt_cutter cutter; /* zeroed without --call */
};

static bool follows_trace(const struct session *session, const struct query *query)
{
    if (!session->source || query->ignores_trace || query->itrace.disabled)
        return false;
    bool has_graph = query->filter && query->filter->graph_functions && !query->perf_habits;
    return !session->source->ops->translate || query->wants_trace || query->wants_runs ||
           query->itrace.instructions || has_graph;
}

static bool shows_only_calls(const struct query *query, const struct itrace *itrace)
{
    return itrace->branches && itrace_branch_filter(itrace) != UINT32_MAX && !itrace->instructions &&
           !itrace->last_branches && !itrace->add_last_branches && !query->wants_runs &&
           !query->checkpoints && !(query->filter && query->filter->graph_functions);
}

static void open_decoding(struct cursor *cursor)
{
    const struct query *query = &cursor->query;
    bool flowless = cursor->session->source->has_no_flow && query->flowless_itrace.given;
    const struct itrace *itrace = flowless ? &query->flowless_itrace : &query->itrace;
    struct decoding *decoding = &cursor->decoding;
    *decoding = (struct decoding){
        .source = cursor->session->source,
        .pool = decoding->pool,
        .itrace = *itrace,
        .wants_runs = query->wants_runs,
        .wants_ipc = query->wants_ipc,
        .only_counts = query->only_counts,
        .shows_only_calls = shows_only_calls(query, itrace),
        .keeps_stacks = query->wants_stacks || itrace->callchain || itrace->add_callchain ||
                        itrace->last_branches || itrace->add_last_branches,
        .perf_habits = query->perf_habits,
        .checkpoints = query->checkpoints,
    };
    /* A decoder that skips to a time gives other items than one that does not. */
    if (query->filter && !query->checkpoints) {
        decoding->ranges = query->filter->times.items;
        decoding->range_count = query->filter->times.count;
    }
    decoding->source->ops->open(decoding);
    cursor->merge = merge_create(decoding, query, &cursor->batches);
    cursor->is_before_span = query->span && query->span->first.stream != POSITION_IN_RECORDS;
    if (cursor->is_before_span)
        merge_approach(cursor->merge, &query->span->first);
}

unsigned query_jobs(const struct query *query)
{
    return query->jobs ? query->jobs : MIN(processor_count(), MOST_DEFAULT_JOBS);
}

struct error *cursor_open(const struct session *session, const struct query *query, struct cursor **result)
{
    /* Without the trace, samples can still be shown; but not if the trace is what was asked for. */
    *result = NULL;
    if (session->trace_error && query->itrace.given && !query->itrace.disabled)
        return error_first(recording_change_error(session->setup.recording),
                           error_copy(session->trace_error));
    struct excerpt excerpt = {0};
    struct error *error =
        query->filter && query->filter->called ? excerpt_find(session, query, &excerpt) : NULL;
    if (error)
        return error;
    struct cursor *cursor = *result = xcalloc(1, sizeof(*cursor));
    struct recording *recording = session->setup.recording;
    cursor->session = session;
    cursor->query = *query;
    if (excerpt.end) {
        /* With true stacks all the flow is decoded, and in its order. */
        cursor->query.wants_trace = cursor->query.wants_stacks = true;
        cursor->query.only_counts = cursor->query.only_samples = false;
    }
    cursor->reader = session->scanned ? recording_fork(recording) : recording;
    unsigned jobs = query_jobs(query);
    if (jobs > 1)
        cursor->decoding.pool = pool_create(jobs);
    if (follows_trace(session, &cursor->query)) {
        open_decoding(cursor);
        synthetic_events_init(&cursor->events, &cursor->decoding, (uint32_t)recording_event_count(recording));
    }
    cursor->cutter = (struct excerpt_cutter){excerpt, cursor->decoding.itrace.branches};
    return NULL;
}

static void drop_made(struct cursor *cursor)
{
    batch_release(cursor->made);
    cursor->made = NULL;
}

static void close_decoding(struct cursor *cursor)
{
    merge_destroy(cursor->merge);
    if (cursor->decoding.source->ops->close)
        cursor->decoding.source->ops->close(&cursor->decoding);
    vec_free(&cursor->decoding.synth_events);
}

void cursor_close(struct cursor *cursor)
{
    if (!cursor)
        return;
    drop_made(cursor);
    batch_release(cursor->cutter.parts);
    if (cursor->merge)
        close_decoding(cursor);
    pool_destroy(cursor->decoding.pool);
    synthetic_events_free(&cursor->events);
    batch_store_free(&cursor->batches);
    if (cursor->session->scanned)
        recording_close(cursor->reader);
    free(cursor);
}

const struct query *cursor_query(const struct cursor *cursor)
{
    return &cursor->query;
}

void cursor_pair_calls(struct cursor *cursor)
{
    const struct itrace *itrace = &cursor->decoding.itrace;
    cursor->decoding.pairs_calls =
        cursor->decoding.keeps_stacks && !itrace->last_branches && !itrace->add_last_branches;
}

const struct decoding *cursor_decoding(const struct cursor *cursor)
{
    return cursor->merge ? &cursor->decoding : NULL;
}

const struct synthetic_events *cursor_events(const struct cursor *cursor)
{
    return &cursor->events;
}

const struct event *cursor_event(const struct cursor *cursor, size_t index)
{
    const struct recording *recording = cursor->session->setup.recording;
    size_t recorded = recording_event_count(recording);
    if (index < recorded)
        return recording_event(recording, index);
    return index - recorded < cursor->events.all.count ? cursor->events.all.items[index - recorded] : NULL;
}

struct pool *cursor_pool(const struct cursor *cursor)
{
    return cursor->decoding.pool;
}

static ALWAYS_INLINE bool read_record(struct cursor *cursor)
{
    const struct query *query = &cursor->query;
    if (!recording_next(cursor->reader, &cursor->record))
        return false;
    /* Most of a long record is not read until its line has been begun. */
    for (size_t i = CACHE_LINE; i < MIN(cursor->record.bytes.size, LONGEST_PREFETCH); i += CACHE_LINE)
        __builtin_prefetch(cursor->record.bytes.data + i);
    if (!cursor->session->scanned)
        machine_apply(cursor->session->setup.machine, &cursor->record);
    if (cursor->record.ordinal % RECORDS_BETWEEN_PROGRESS == 0 && query->progress &&
        !cursor->decoding.stream_count)
        query->progress(query->progress_context, recording_progress(cursor->reader));
    return true;
}

/* Sets what ENTRY has in common with all else that stands for the present record. */
static void place_at_record(const struct cursor *cursor, struct cursor_entry *entry)
{
    struct slice slice = cursor->query.slice;
    uint64_t ordinal = cursor->record.ordinal, total = cursor->session->record_count;
    *entry = (struct cursor_entry){
        .hidden = slice.count &&
                  (ordinal <= slice_start(slice, 0, total) || ordinal > slice_start(slice, 1, total)),
        .position = {POSITION_IN_RECORDS, ordinal, .order = cursor->before},
    };
}

static ALWAYS_INLINE void deliver_record(const struct cursor *cursor, struct cursor_entry *entry)
{
    place_at_record(cursor, entry);
    entry->record = &cursor->record;
    for (size_t i = 0; cursor->made && i < cursor->made->flow.items.count; i++)
        entry->position.count += flow_item_count(&cursor->made->flow, &cursor->made->flow.items.items[i]);
}

/* Delivers the gap that the present record reports, or the flow that it stands for. False if there is none.
 */
static bool deliver_made(struct cursor *cursor, struct cursor_entry *entry)
{
    const struct trace_source_ops *ops = cursor->decoding.source->ops;
    bool reports = cursor->record.type == PERF_RECORD_AUX && ops->record_error;
    if (!reports && !ops->translate)
        return false;
    cursor->made = batch_take(&cursor->batches);
    struct flow_batch *flow = &cursor->made->flow;
    if (reports)
        ops->record_error(&cursor->decoding, &cursor->record, flow);
    else if (ops->translate(&cursor->decoding, &cursor->record, flow) && !cursor->query.keeps_branch_samples)
        cursor->phase = CURSOR_READS;
    place_at_record(cursor, entry);
    entry->batch = cursor->made;
    entry->end = flow->items.count;
    vec_for_each (item, &flow->items) {
        item->order = cursor->before;
        item->hidden = entry->hidden;
    }
    return entry->end;
}

static NOINLINE bool next_with_trace(struct cursor *cursor, struct cursor_entry *entry)
{
    for (;;) {
        switch (cursor->phase) {
        case CURSOR_READS:
            drop_made(cursor);
            cursor->phase = read_record(cursor) ? CURSOR_MERGES : CURSOR_DRAINS;
            if (cursor->phase == CURSOR_MERGES)
                cursor->before = MAX(cursor->before, merge_record_order(cursor->merge, &cursor->record));
            break;
        case CURSOR_MERGES:
            if (cursor->before && merge_next(cursor->merge, cursor->before - 1, entry))
                return true;
            cursor->phase = CURSOR_DELIVERS;
            if (deliver_made(cursor, entry))
                return true;
            break;
        case CURSOR_DELIVERS:
            cursor->phase = CURSOR_READS;
            deliver_record(cursor, entry);
            return true;
        case CURSOR_DRAINS:
            return merge_next(cursor->merge, UINT64_MAX, entry);
        case CURSOR_ENDED:
            return false;
        }
    }
}

/* Drops the items of ENTRY that come before EDGE. False if nothing is left. */
static bool trim_to_edge(struct cursor_entry *entry, const struct position *edge)
{
    for (; entry->first < entry->end; entry->first++) {
        const struct flow_item *item = &entry->batch->flow.items.items[entry->first];
        entry->position.order = item->order;
        if (position_reaches(&entry->position, edge))
            return true;
        entry->position.count += flow_item_count(&entry->batch->flow, item);
    }
    return entry->record && position_reaches(&entry->position, edge);
}

static NOINLINE bool next_in_span(struct cursor *cursor, struct cursor_entry *entry)
{
    const struct span_edges *span = cursor->query.span;
    while (next_with_trace(cursor, entry)) {
        if (cursor->is_before_span && !trim_to_edge(entry, &span->first))
            continue;
        cursor->is_before_span = false;
        struct cursor_entry beyond = *entry;
        if (!entry->record)
            beyond.position.order = entry->batch->flow.items.items[entry->end - 1].order;
        if (!position_reaches(&beyond.position, &span->next))
            return true;
        cursor->phase = CURSOR_ENDED;
        if (trim_to_edge(&beyond, &span->next) && beyond.first > entry->first) {
            entry->end = beyond.first;
            return true;
        }
    }
    *entry = (struct cursor_entry){0};
    return false;
}

static NOINLINE bool next_in_excerpt(struct cursor *cursor, struct cursor_entry *entry)
{
    struct excerpt_cutter *cutter = &cursor->cutter;
    while (!excerpt_cutter_is_done(cutter)) {
        if (excerpt_cutter_next(cutter, &cursor->batches, entry))
            return true;
        if (!next_with_trace(cursor, &cutter->rest))
            break;
    }
    return false;
}

bool cursor_next(struct cursor *cursor, struct cursor_entry *entry)
{
    if (UNLIKELY(cursor->cutter.excerpt.end))
        return next_in_excerpt(cursor, entry);
    if (cursor->merge)
        return cursor->query.span ? next_in_span(cursor, entry) : next_with_trace(cursor, entry);
    if (!read_record(cursor))
        return false;
    deliver_record(cursor, entry);
    return true;
}

void cursor_ignore_edges(struct cursor *cursor)
{
    cursor->query.span = NULL;
}

bool cursor_has_given(const struct cursor *cursor, double fraction)
{
    return cursor->merge && merge_has_given(cursor->merge, fraction);
}

bool cursor_would_block(struct cursor *cursor)
{
    return cursor->phase == CURSOR_READS && recording_would_block(cursor->reader);
}

struct error *cursor_take_error(struct cursor *cursor)
{
    struct error *error = recording_take_error(cursor->reader);
    const struct error *left_out = cursor->query.itrace.disabled ? NULL : cursor->session->trace_error;
    return error || !left_out ? error : error_copy(left_out);
}

static void restart(struct cursor *cursor)
{
    drop_made(cursor);
    recording_rewind(cursor->reader);
    cursor->phase = CURSOR_READS;
    cursor->before = 0;
    if (!cursor->merge)
        return;
    /* Such a source has no decoders, and keeps its state in the decoding. */
    if (cursor->decoding.source->ops->translate) {
        close_decoding(cursor);
        open_decoding(cursor);
    }
    merge_restart(cursor->merge);
}

/* Drops the items of ENTRY that come before TARGET. False if none is left. */
static bool trim(struct cursor_entry *entry, const struct position *target)
{
    struct position *position = &entry->position;
    if (position->stream != target->stream || position->offset != target->offset ||
        position->count > target->count)
        return false;
    if (entry->record)
        return position->count == target->count;
    for (; entry->first < entry->end; entry->first++) {
        const struct flow_item *item = &entry->batch->flow.items.items[entry->first];
        uint64_t count = flow_item_count(&entry->batch->flow, item);
        position->order = item->order;
        if (target->count - position->count < count)
            return true;
        position->count += count;
    }
    return false;
}

/* Reads on to TARGET. False if it is not where it should be. */
static bool advance_to(struct cursor *cursor, const struct position *target, const struct replay *replay,
                       struct cursor_entry *entry)
{
    for (struct cursor_entry passed;
         cursor_next(cursor, &passed) && passed.position.order <= target->order;) {
        *entry = passed;
        bool found = trim(entry, target);
        if (found)
            passed.end = entry->first;
        if (replay->pass && !(found && passed.record))
            replay->pass(replay->context, &passed);
        if (found)
            return entry->position.order == target->order;
    }
    return false;
}

bool cursor_seek(struct cursor *cursor, const struct position *position, const struct replay *replay,
                 struct cursor_entry *entry)
{
    restart(cursor);
    if (cursor->merge && !cursor->decoding.keeps_stacks && !cursor->decoding.itrace.skip)
        merge_approach(cursor->merge, position);
    return advance_to(cursor, position, replay, entry);
}

bool cursor_seek_cut(struct cursor *cursor, const struct position *cut, struct cursor_entry *entry)
{
    restart(cursor);
    if (cut->stream != POSITION_IN_RECORDS) {
        merge_isolate(cursor->merge, cut);
        cursor->phase = CURSOR_DRAINS;
    }
    while (cursor_next(cursor, entry))
        if (entry->position.stream == cut->stream && entry->position.offset >= cut->offset)
            return entry->position.offset == cut->offset;
    return false;
}
