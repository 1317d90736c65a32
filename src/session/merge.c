#include "session/merge.h"

#include "flow/stream_reader.h"

enum {
    /* Streams that take turns of a few short runs are copied into one batch, which is cheaper to hand on. */
    SHORT_TURN = 8,
    SHORT_RUN = 64,
    STEPS_IN_A_COPY = 8,
    GATHERED_STEPS = 2048,
    MOST_GATHERED_TURNS = 1 << 16,
};

/* How far a stream has been given out. */
struct stream_head {
    const struct trace_stream *stream;
    uint64_t low, high;           /* what follows the cuts from the one up to the other was asked for */
    uint64_t start;               /* where the reader is to begin */
    struct stream_reader *reader; /* only from the first batch to the last */
    bool ended;
    struct shared_batch *batch; /* or NULL */
    size_t next;                /* item */
    struct position position;   /* of that item; the order is set only in a stream without times */
    uint64_t decoded;           /* bytes already counted as progress */
    uint64_t batch_bytes;       /* the last of those, which the batch was made of */
};

struct waiting {
    uint64_t order;
    struct stream_head *head;
};

struct merge {
    const struct decoding *decoding;
    const struct query *query;
    struct batch_store *batches;
    bool timeless;  /* each stream comes whole, between two records */
    bool by_stream; /* ties go to the first stream */
    bool hides;     /* what was not asked for is decoded too, for the sake of call stacks or a span's edges */
    VEC(struct stream_head) heads;
    uint64_t size, decoded;

    bool started;
    VEC(struct waiting) heap;      /* by their next items */
    struct stream_head *active;    /* it is not in the heap, and goes on as long as orders are at most... */
    uint64_t limit;                /* ...this */
    struct shared_batch *gathered; /* that was given out last; or NULL */
};

/* Narrows HEAD to its part of the slice. The streams before it have BEFORE bytes, and all have TOTAL. */
static void apply_slice(struct stream_head *head, struct slice slice, uint64_t before, uint64_t total)
{
    uint64_t low = slice_start(slice, 0, total), high = slice_start(slice, 1, total);
    head->low = low - MIN(low, before);
    head->high = MIN(high - MIN(high, before), MIN(head->high, head->stream->size));
}

struct merge *merge_create(struct decoding *decoding, const struct query *query, struct batch_store *batches)
{
    const struct trace_source *source = decoding->source;
    struct merge *merge = xmalloc(sizeof(*merge));
    *merge = (struct merge){decoding, query, batches, .hides = decoding->true_stacks || query->span};
    merge->timeless = source->streams.count && source->streams.items[0].timeless_before;
    merge->by_stream = merge->timeless || query->checkpoints || decoding->coarse_times;
    uint64_t total = trace_source_size(source), before = 0;
    bool has_use = !query->only_samples || decoding->synth_events.count;
    vec_for_each (stream, &source->streams) {
        bool wanted =
            has_use && (!query->filter || filter_passes_stream(query->filter, stream->cpu, stream->tid));
        struct stream_head head = {stream, .high = wanted ? UINT64_MAX : 0};
        if (query->slice.count)
            apply_slice(&head, query->slice, before, total);
        before += stream->size;
        if (head.low < head.high || merge->hides) {
            vec_push(&merge->heads, head);
            merge->size += stream->size;
        }
    }
    decoding->stream_count = query->checkpoints ? source->streams.count : merge->heads.count;
    merge_restart(merge);
    return merge;
}

static void end_stream(struct stream_head *head)
{
    stream_reader_destroy(head->reader);
    head->reader = NULL;
    head->ended = true;
}

/* Makes HEAD begin again near OFFSET. */
static void restart_at(const struct merge *merge, struct stream_head *head, uint64_t offset)
{
    end_stream(head);
    batch_release(head->batch);
    const struct trace_stream *stream = head->stream;
    *head = (struct stream_head){stream, head->low, head->high, offset};
    head->position.stream = (uint64_t)(stream - merge->decoding->source->streams.items);
    head->position.order = merge->timeless ? stream->timeless_before - 1 : 0;
}

void merge_restart(struct merge *merge)
{
    vec_for_each (head, &merge->heads)
        restart_at(merge, head, merge->hides ? 0 : head->low);
    merge->started = false;
    merge->heap.count = merge->decoded = 0;
    merge->active = NULL;
    batch_release(merge->gathered);
    merge->gathered = NULL;
}

void merge_destroy(struct merge *merge)
{
    merge_restart(merge);
    vec_free(&merge->heads);
    vec_free(&merge->heap);
    free(merge);
}

uint64_t merge_record_order(const struct merge *merge, const struct record *record)
{
    const struct trace_source *source = merge->decoding->source;
    if (merge->timeless)
        return record->ordinal;
    uint64_t order = source->ops->record_order ? source->ops->record_order(source, record) : record->time;
    return order == UINT64_MAX ? 0 : order;
}

/* Of a batch, as many of the bytes count as of its items have been given out. */
bool merge_has_given(const struct merge *merge, double fraction)
{
    double left = (double)merge->decoded - fraction * (double)merge->size;
    for (size_t i = 0; left >= 0 && i < merge->heads.count; i++) {
        const struct stream_head *head = &merge->heads.items[i];
        if (head->batch)
            left -=
                (double)head->batch_bytes * (1 - (double)head->next / (double)head->batch->flow.items.count);
    }
    return left >= 0;
}

static void show_progress(struct merge *merge, struct stream_head *head)
{
    uint64_t decoded = stream_reader_offset(head->reader);
    merge->decoded += head->batch_bytes = decoded - head->decoded;
    head->decoded = decoded;
    if (merge->query->progress && merge->size)
        merge->query->progress(merge->query->progress_context, (double)merge->decoded / (double)merge->size);
}

static void settle_items(const struct merge *merge, struct stream_head *head, bool hidden)
{
    vec_for_each (item, &head->batch->flow.items) {
        item->order = merge->timeless ? head->position.order : item->order;
        item->hidden |= hidden;
    }
}

/* Gives HEAD the next batch that has items. False at the end of the stream. */
static bool refill(struct merge *merge, struct stream_head *head)
{
    for (;;) {
        batch_release(head->batch);
        head->batch = NULL;
        if (head->ended)
            return false;
        if (!head->reader)
            head->reader = stream_reader_create(merge->decoding, (size_t)head->position.stream, head->start,
                                                head->start == head->low);
        head->batch = batch_take(merge->batches);
        head->next = 0;
        bool more = stream_reader_fill(head->reader, &head->batch->flow);
        vec_reserve(&head->batch->flow.steps, STEPS_IN_A_COPY);
        uint64_t cut = stream_reader_cut(head->reader);
        show_progress(merge, head);
        if (!more || (cut >= head->high && !merge->hides))
            end_stream(head);
        if (cut != head->position.offset)
            head->position.count = 0;
        head->position.offset = cut;
        bool hidden = cut < head->low || cut >= head->high;
        if (hidden || merge->timeless)
            settle_items(merge, head, hidden);
        if (head->batch->flow.items.count && (!hidden || merge->hides))
            return true;
    }
}

static uint64_t next_order(const struct stream_head *head)
{
    return head->batch ? head->batch->flow.items.items[head->next].order : head->position.order;
}

static bool precedes(const struct merge *merge, struct waiting a, struct waiting b)
{
    return a.order < b.order || (merge->by_stream && a.order == b.order && a.head < b.head);
}

/*
 * CPUs share the clock behind Intel PT's time stamps, so equal times are common, and how the heap breaks
 * ties shows in the output. perf's order is that of a bottom-up heap in which a newcomer stays below its
 * equals and the right child wins a tie.
 */
static void sift_up(struct merge *merge, size_t hole, struct waiting entry)
{
    struct waiting *heap = merge->heap.items;
    for (; hole > 0 && precedes(merge, entry, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

static void enqueue(struct merge *merge, struct stream_head *head)
{
    struct waiting entry = {next_order(head), head};
    vec_push(&merge->heap, entry);
    sift_up(merge, merge->heap.count - 1, entry);
}

static struct stream_head *dequeue(struct merge *merge)
{
    struct waiting *heap = merge->heap.items;
    struct stream_head *first = heap[0].head;
    size_t last = --merge->heap.count, hole = 0;
    for (size_t child; (child = hole * 2 + 2) <= last; hole = child) {
        child -= precedes(merge, heap[child - 1], heap[child]);
        heap[hole] = heap[child];
    }
    if (hole < last)
        sift_up(merge, hole, heap[last]);
    return first;
}

/* Streams without times need no decoder until their turn has come. */
static void start(struct merge *merge)
{
    merge->started = true;
    vec_for_each (head, &merge->heads)
        if (merge->timeless || refill(merge, head))
            enqueue(merge, head);
}

static void activate(struct merge *merge, uint64_t last)
{
    merge->active = dequeue(merge);
    merge->limit = last;
    if (!merge->heap.count)
        return;
    struct waiting rival = merge->heap.items[0];
    merge->limit = MIN(last, rival.order - (merge->by_stream && rival.head < merge->active));
}

/* Sets ENTRY to the next items of the active stream. False if its turn is over. */
static bool take_items(struct merge *merge, struct cursor_entry *entry)
{
    struct stream_head *head = merge->active;
    if ((!head->batch || head->next == head->batch->flow.items.count) && !refill(merge, head))
        return false;
    const struct flow_batch *flow = &head->batch->flow;
    *entry = (struct cursor_entry){.batch = head->batch, .first = head->next, .position = head->position};
    entry->position.order = next_order(head);
    if (entry->position.order > merge->limit) {
        enqueue(merge, head);
        return false;
    }
    while (head->next < flow->items.count && flow->items.items[head->next].order <= merge->limit)
        head->next++;
    entry->end = head->next;
    const bool counts = merge->query->checkpoints && !merge->query->only_cuts;
    for (size_t i = entry->first; counts && i < entry->end; i++)
        head->position.count += flow_item_count(flow, &flow->items.items[i]);
    return true;
}

static bool has_short_turn(const struct merge *merge)
{
    const struct stream_head *head = merge->active;
    return head->batch && head->next + SHORT_TURN < head->batch->flow.items.count &&
           head->batch->flow.items.items[head->next + SHORT_TURN].order > merge->limit;
}

/* Copies the rest of the active stream's turn to OUT. False if it has to stop before that is over. */
static ALWAYS_INLINE bool gather_turn(struct merge *merge, struct flow_batch *out)
{
    struct stream_head *head = merge->active;
    const struct flow_batch *flow = &head->batch->flow;
    for (; head->next < flow->items.count; head->next++) {
        const struct flow_item *item = &flow->items.items[head->next];
        if (item->order > merge->limit)
            return true;
        if (item->kind != FLOW_RUN || item->run.count > SHORT_RUN || out->steps.count >= GATHERED_STEPS)
            return false;
        if (!item->run.count)
            continue;
        struct flow_item *copy = &out->items.items[out->items.count++];
        *copy = *item;
        copy->pairs = 0;
        copy->run.first = (uint32_t)out->steps.count;
        for (size_t i = 0; i < item->run.count; i += STEPS_IN_A_COPY)
            memcpy(out->steps.items + out->steps.count + i, flow->steps.items + item->run.first + i,
                   STEPS_IN_A_COPY * sizeof(step_t));
        out->steps.count += item->run.count;
    }
    return false;
}

/* Sets ENTRY to the short runs of as many turns as follow one another. False if there are none. */
static bool gather(struct merge *merge, uint64_t last, struct cursor_entry *entry)
{
    batch_release(merge->gathered);
    merge->gathered = batch_take(merge->batches);
    struct flow_batch *out = &merge->gathered->flow;
    vec_reserve(&out->items, GATHERED_STEPS);
    vec_reserve(&out->steps, GATHERED_STEPS + SHORT_RUN + STEPS_IN_A_COPY);
    for (unsigned turns = 0; turns < MOST_GATHERED_TURNS && gather_turn(merge, out); turns++) {
        enqueue(merge, merge->active);
        merge->active = NULL;
        if (merge->heap.items[0].order > last)
            break;
        activate(merge, last);
    }
    *entry = (struct cursor_entry){.batch = merge->gathered, .end = out->items.count};
    return entry->end;
}

bool merge_next(struct merge *merge, uint64_t last, struct cursor_entry *entry)
{
    if (UNLIKELY(!merge->started))
        start(merge);
    while (!merge->active || !take_items(merge, entry)) {
        merge->active = NULL;
        if (!merge->heap.count || merge->heap.items[0].order > last)
            return false;
        activate(merge, last);
        if (!merge->query->checkpoints && !merge->timeless && has_short_turn(merge) &&
            gather(merge, last, entry))
            break;
    }
    return true;
}

/* Where HEAD, which is not POSITION's, can begin without missing anything that follows POSITION. */
static uint64_t offset_before(const struct merge *merge, const struct stream_head *head,
                              const struct position *position)
{
    return checkpoints_find(merge->query->checkpoints, (size_t)head->position.stream,
                            merge->hides ? UINT64_MAX : head->high, position->order)
        .offset;
}

void merge_approach(struct merge *merge, const struct position *position)
{
    vec_for_each (head, &merge->heads) {
        uint64_t order = head->position.order, stream = head->position.stream;
        bool ties_before = position->stream != POSITION_IN_RECORDS && stream < position->stream;
        if (stream == position->stream || !merge->timeless) {
            uint64_t offset =
                stream == position->stream ? position->offset : offset_before(merge, head, position);
            restart_at(merge, head, MAX(offset, head->low));
        } else if (order < position->order || (order == position->order && ties_before)) {
            end_stream(head);
        }
    }
}

void merge_isolate(struct merge *merge, const struct position *cut)
{
    vec_for_each (head, &merge->heads) {
        if (head->position.stream == cut->stream)
            restart_at(merge, head, cut->offset);
        else
            end_stream(head);
    }
}
