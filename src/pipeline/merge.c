#include "pipeline/merge.h"

#include <inttypes.h>
#include <string.h>

/* How far a stream has been dispatched. */
struct stream_head {
    size_t stream;
    struct shared_batch *batch; /* NULL before the start and after the end */
    size_t next;                /* item */
    uint64_t decoded;           /* bytes already counted as progress */
};

struct waiting {
    uint64_t order;
    struct stream_head *cursor;
};

struct error_tally {
    const struct gap_reason *reason;
    uint64_t count;
};

struct merge {
    struct trace_source *source;
    struct dispatch *dispatch;
    const struct pipeline_options *options;
    struct stream_head *cursors;
    VEC(struct waiting) heap;     /* streams with times, by their next item */
    VEC(struct waiting) timeless; /* the others, by the record that they precede; the next is last */
    VEC(struct error_tally) errors;
    uint64_t size, decoded;
};

static void tally_errors(struct merge *merge, const struct flow_batch *batch)
{
    vec_for_each (item, &batch->items) {
        if (item->kind != FLOW_GAP)
            continue;
        const struct flow_event *event = item->event;
        size_t i = 0;
        while (i < merge->errors.count && merge->errors.items[i].reason != event->reason)
            i++;
        if (i == merge->errors.count)
            vec_push(&merge->errors, (struct error_tally){event->reason});
        merge->errors.items[i].count++;
    }
}

static void drop_batch(struct merge *merge, struct stream_head *cursor)
{
    if (cursor->batch)
        dispatch_release_batch(merge->dispatch, cursor->batch);
    cursor->batch = NULL;
}

/* Gives CURSOR the next batch that has items. False at the end of the stream. */
static bool refill(struct merge *merge, struct stream_head *cursor)
{
    for (bool more = true; more && !dispatch_stopped(merge->dispatch);) {
        drop_batch(merge, cursor);
        cursor->batch = dispatch_new_batch(merge->dispatch);
        cursor->next = 0;
        more = merge->source->ops->fill(merge->source, cursor->stream, &cursor->batch->flow);

        uint64_t decoded = merge->source->streams.items[cursor->stream].decoded;
        merge->decoded += decoded - cursor->decoded;
        cursor->decoded = decoded;
        if (merge->options->progress && merge->size)
            merge->options->progress(merge->options->progress_context,
                                     (double)merge->decoded / (double)merge->size);
        if (cursor->batch->flow.items.count) {
            tally_errors(merge, &cursor->batch->flow);
            return true;
        }
    }
    drop_batch(merge, cursor);
    return false;
}

/* Dispatches CURSOR's items as long as their order is at most LAST. False if the stream has ended. */
static bool advance(struct merge *merge, struct stream_head *cursor, uint64_t last)
{
    do {
        const struct flow_batch *flow = &cursor->batch->flow;
        size_t first = cursor->next;
        while (cursor->next < flow->items.count && flow->items.items[cursor->next].order <= last)
            cursor->next++;
        dispatch_items(merge->dispatch, cursor->batch, first, cursor->next);
        if (cursor->next < flow->items.count)
            return true;
    } while (refill(merge, cursor));
    return false;
}

/*
 * CPUs share the clock behind Intel PT's time stamps, so equal times are common, and how the heap breaks
 * ties shows in the output. perf's order is that of a bottom-up heap in which a newcomer stays below its
 * equals and the right child wins a tie.
 */
static void sift_up(struct waiting *heap, size_t hole, struct waiting entry)
{
    for (; hole > 0 && entry.order < heap[(hole - 1) / 2].order; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

static void enqueue(struct merge *merge, struct stream_head *cursor)
{
    struct waiting entry = {cursor->batch->flow.items.items[cursor->next].order, cursor};
    vec_push(&merge->heap, entry);
    sift_up(merge->heap.items, merge->heap.count - 1, entry);
}

static struct stream_head *dequeue(struct merge *merge)
{
    struct waiting *heap = merge->heap.items;
    struct stream_head *first = heap[0].cursor;
    size_t last = --merge->heap.count, hole = 0;
    for (size_t child; (child = hole * 2 + 2) <= last; hole = child) {
        child -= heap[child - 1].order < heap[child].order;
        heap[hole] = heap[child];
    }
    if (hole < last)
        sift_up(heap, hole, heap[last]);
    return first;
}

static int later_first(const void *first, const void *second)
{
    const struct waiting *a = first, *b = second;
    if (a->order != b->order)
        return a->order < b->order ? 1 : -1;
    return a->cursor < b->cursor ? 1 : -1;
}

struct merge *merge_create(struct trace_source *source, struct dispatch *dispatch,
                           const struct pipeline_options *options)
{
    struct merge *merge = xmalloc(sizeof(*merge));
    *merge = (struct merge){.source = source, .dispatch = dispatch, .options = options};
    merge->cursors = xcalloc(source->streams.count, sizeof(*merge->cursors));
    vec_for_each (stream, &source->streams)
        merge->size += stream->size;
    for (size_t i = 0; i < source->streams.count; i++) {
        struct stream_head *cursor = &merge->cursors[i];
        cursor->stream = i;
        if (source->streams.items[i].timeless_before)
            vec_push(&merge->timeless, (struct waiting){source->streams.items[i].timeless_before, cursor});
        else if (refill(merge, cursor))
            enqueue(merge, cursor);
    }
    vec_sort(&merge->timeless, later_first);
    return merge;
}

void merge_destroy(struct merge *merge)
{
    vec_for_each (tally, &merge->errors)
        warnings_add(merge->options->warnings, WARNING_TRACE_GAPS, tally->reason->remedy,
                     "the trace has %" PRIu64 " gap%s (%s): %s", tally->count, tally->count == 1 ? "" : "s",
                     gap_perf_message(tally->reason), tally->reason->cause);
    for (size_t i = 0; i < merge->source->streams.count; i++)
        drop_batch(merge, &merge->cursors[i]);
    vec_free(&merge->errors);
    vec_free(&merge->heap);
    vec_free(&merge->timeless);
    free(merge->cursors);
    free(merge);
}

static void merge_timed(struct merge *merge, uint64_t last)
{
    while (merge->heap.count && merge->heap.items[0].order <= last && !dispatch_stopped(merge->dispatch)) {
        struct stream_head *cursor = dequeue(merge);
        if (advance(merge, cursor, merge->heap.count ? MIN(last, merge->heap.items[0].order) : last))
            enqueue(merge, cursor);
    }
}

static void merge_timeless(struct merge *merge, uint64_t ordinal)
{
    for (; merge->timeless.count && vec_last(&merge->timeless)->order <= ordinal; merge->timeless.count--) {
        struct stream_head *cursor = vec_last(&merge->timeless)->cursor;
        if (refill(merge, cursor))
            advance(merge, cursor, UINT64_MAX);
    }
}

static void dispatch_whole(struct merge *merge, struct shared_batch *batch)
{
    tally_errors(merge, &batch->flow);
    dispatch_items(merge->dispatch, batch, 0, batch->flow.items.count);
    dispatch_release_batch(merge->dispatch, batch);
}

bool merge_translate(struct merge *merge, const struct record *record)
{
    if (!merge->source->ops->translate)
        return false;
    struct shared_batch *batch = dispatch_new_batch(merge->dispatch);
    bool translated = merge->source->ops->translate(merge->source, record, &batch->flow);
    dispatch_whole(merge, batch);
    return translated;
}

static void report_record_error(struct merge *merge, const struct record *record)
{
    struct shared_batch *batch = dispatch_new_batch(merge->dispatch);
    merge->source->ops->record_error(merge->source, record, &batch->flow);
    dispatch_whole(merge, batch);
}

void merge_until(struct merge *merge, const struct record *record)
{
    if (!record) {
        merge_timeless(merge, UINT64_MAX);
        merge_timed(merge, UINT64_MAX);
        return;
    }
    const struct trace_source_ops *ops = merge->source->ops;
    uint64_t order = ops->record_order ? ops->record_order(merge->source, record) : record->time;
    merge_timeless(merge, record->ordinal);
    if (order && order != UINT64_MAX)
        merge_timed(merge, order - 1);
    if (record->type == PERF_RECORD_AUX && ops->record_error)
        report_record_error(merge, record);
}
