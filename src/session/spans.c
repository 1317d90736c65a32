#include "session/spans.h"

#include "base/search.h"

struct span_finder {
    const struct session *session;
    struct cursor *cursor;
    size_t most;
    struct call_tracker *tracker;
    VEC(struct span) spans;   /* the last has not ended */
    struct position previous; /* of the last entry */
};

static const struct position no_edge = {POSITION_IN_RECORDS};

static size_t stream_count(const struct session *session)
{
    return session->source ? session->source->streams.count : 0;
}

/* Covers BYTES, the version that wrote them, and as much of the recording as decides where its trace lies. */
static uint64_t seal(const struct session *session, struct bytes bytes)
{
    uint64_t hash = hash_bytes(bytes.data, bytes.size) ^ hash_bytes(RETREAD_VERSION, sizeof(RETREAD_VERSION));
    hash = hash_u64(hash + session->record_count);
    for (size_t i = 0; i < stream_count(session); i++) {
        const struct trace_stream *stream = &session->source->streams.items[i];
        hash = hash_u64(hash_u64(hash + stream->size) + stream->timeless_before);
    }
    return hash;
}

static struct bytes transfer_state(struct transfer *transfer, struct bytes state)
{
    size_t size = transfer_count(transfer, state.size);
    if (!transfer->out)
        return (struct bytes){read_bytes(&transfer->in, size), size};
    text_add(transfer->out, state.data, size);
    return state;
}

static void transfer_span(struct span *span, const struct session *session, struct transfer *transfer)
{
    transfer_value(transfer, span->edges);
    transfer_value(transfer, span->call_count);
    transfer_vec(transfer, &span->ends);
    for (size_t i = 0; i < stream_count(session); i++) {
        struct checkpoint checkpoint = checkpoints_find(span->checkpoints, i, UINT64_MAX, UINT64_MAX);
        transfer_value(transfer, checkpoint.offset);
        transfer_value(transfer, checkpoint.order);
        checkpoint.state = transfer_state(transfer, checkpoint.state);
        checkpoints_add(span->checkpoints, i, checkpoint);
    }
    struct bytes stacks = transfer_state(transfer, text_bytes(&span->stacks));
    if (!transfer->out)
        text_add(&span->stacks, stacks.data, stacks.size);
}

struct error *span_read(struct span *span, const struct session *session, struct bytes bytes)
{
    struct transfer transfer = {.in = reader_make(bytes.data, bytes.size, false)};
    uint64_t given = read_u64(&transfer.in);
    if (given != seal(session, (struct bytes){transfer.in.next, reader_left(&transfer.in)}))
        return error_advise(error_new(ERROR_USAGE, "the span is damaged, or is none of %s",
                                      recording_name(session->setup.recording)),
                            "make it from that recording, with the same options and version of retread");
    span->checkpoints = checkpoints_create(stream_count(session));
    transfer_span(span, session, &transfer);
    return NULL;
}

void span_free(struct span *span)
{
    checkpoints_destroy(span->checkpoints);
    text_free(&span->stacks);
    vec_free(&span->ends);
}

static void note_end(void *context, const struct traced_call *call)
{
    struct span_finder *finder = context;
    struct span *spans = finder->spans.items;
    size_t ended = finder->spans.count - 1;
    if (ended && call->id <= spans[ended - 1].call_count) {
        struct span *home = &spans[partition_point(i, ended, spans[i].call_count < call->id)];
        vec_push(&home->ends,
                 (struct call_end){call->id, call->end, call->instructions, call->address, call->complete});
    }
}

static void begin_span(struct span_finder *finder, const struct position *edge)
{
    const struct session *session = finder->session;
    struct span span = {.edges.first = *edge, .checkpoints = checkpoints_create(stream_count(session))};
    for (size_t i = 0; edge != &no_edge && i < stream_count(session); i++) {
        bool is_own = i == edge->stream;
        struct checkpoint checkpoint =
            checkpoints_find(cursor_query(finder->cursor)->checkpoints, i, is_own ? edge->offset : UINT64_MAX,
                             is_own ? UINT64_MAX : edge->order);
        /* A state that cannot be loaded only serves for comparing, within its process. */
        if (!session->source->ops->decoder->load)
            checkpoint.state.size = 0;
        checkpoints_add(span.checkpoints, i, checkpoint);
    }
    if (finder->tracker)
        call_tracker_transfer(finder->tracker, &(struct transfer){&span.stacks});
    vec_push(&finder->spans, span);
}

static void end_span(struct span_finder *finder, const struct position *edge)
{
    vec_last(&finder->spans)->edges.next = *edge;
    vec_last(&finder->spans)->call_count = finder->tracker ? call_tracker_count(finder->tracker) : 0;
}

/* A span can begin with a stream's turn or at its cut. */
static void consider_edge(struct span_finder *finder, const struct position *position)
{
    bool is_edge = position->stream != finder->previous.stream || position->offset != finder->previous.offset;
    size_t count = finder->spans.count;
    if (is_edge && position->stream != POSITION_IN_RECORDS && count < finder->most &&
        cursor_has_given(finder->cursor, (double)count / (double)finder->most)) {
        end_span(finder, position);
        begin_span(finder, position);
    }
}

static void follow_trace(struct span_finder *finder)
{
    for (struct cursor_entry entry; cursor_next(finder->cursor, &entry); finder->previous = entry.position) {
        consider_edge(finder, &entry.position);
        if (entry.record)
            call_tracker_record(finder->tracker, entry.record);
        for (size_t i = entry.first; i < entry.end; i++)
            call_tracker_item(finder->tracker, &entry.batch->flow, &entry.batch->flow.items.items[i]);
    }
    call_tracker_finish(finder->tracker, NULL, 0);
}

static int compare_ends(const void *a, const void *b)
{
    const struct call_end *left = a, *right = b;
    return COMPARE(left->id, right->id);
}

void spans_find(const struct session *session, struct cursor *cursor, size_t most,
                void (*take)(void *context, const void *bytes, size_t size), void *context)
{
    struct span_finder finder = {session, cursor, most};
    if (decoding_has_flow(cursor_decoding(cursor)))
        finder.tracker = call_tracker_create(cursor_decoding(cursor), note_end, &finder);
    begin_span(&finder, &no_edge);
    if (finder.tracker && most > 1)
        follow_trace(&finder);
    end_span(&finder, &no_edge);

    CLEANUP(text_free) struct text out = {0};
    vec_for_each (span, &finder.spans) {
        vec_sort(&span->ends, compare_ends);
        out.size = 0;
        text_fill(&out, 0, sizeof(uint64_t));
        transfer_span(span, session, &(struct transfer){&out});
        struct bytes sealed = {(const uint8_t *)out.data + sizeof(uint64_t), out.size - sizeof(uint64_t)};
        memcpy(out.data, &(uint64_t){seal(session, sealed)}, sizeof(uint64_t));
        take(context, out.data, out.size);
        span_free(span);
    }
    call_tracker_destroy(finder.tracker);
    vec_free(&finder.spans);
}
