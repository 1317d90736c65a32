#include "trace/coresight/reader.h"

#include "base/pool.h"
#include "trace/coresight/hops.h"
#include "trace/coresight/stream.h"
#include "trace/sampler.h"

enum {
    BATCH_STEPS = 4096,
    RELEASE_SIZE = 1 << 20, /* given back to the system at a time */
    SPAN_SIZE = 64 << 10,
    SPAN_STEPS = 256 << 10,
    MOST_SPANS = 16, /* of all readers together: the flow of each waits in memory */
    /* Linux has a unit synchronise after every 4 KB of its trace. Units that share a buffer need longer. */
    SHORTEST_WARM_UP = 6 << 10,
    /* Where guesses keep failing, decoding ahead only takes processors from rendering. */
    MISSES_BEFORE_PAUSE = 8,
    PAUSE_SIZE = 4 << 20,
};

struct span {
    struct job job;
    struct hop_cache *hops; /* of each thread */
    struct stream *stream;
    uint64_t start, end;
    struct text guess; /* the description of the stream at the start; empty if there is none */
    struct flow_batch batch;
    uint32_t stretches; /* that begin in the batch */
};

struct flow_reader {
    struct session *session;
    const struct piece_queue *queue;
    struct stream *stream; /* NULL after the end */
    uint32_t *stretch, own_stretch;
    size_t released_piece, released_offset;
    uint64_t released;

    VEC(struct span *) busy, idle; /* the busy ones are in order */
    size_t depth;                  /* how many may be busy */
    uint64_t next_start, warm_up;
    unsigned misses;
    struct text state;
};

static size_t choose_depth(const struct flow_reader *reader)
{
    const struct session *session = reader->session;
    const struct trace_setup *setup = &session->setup;
    /* Periods depend on the whole trace before them, which no guess can know. */
    if (!setup->pool || builder_period(setup))
        return 0;
    size_t streams = session->timed ? session->stream_count : 1; /* that are read at the same time */
    /* A gap in one stream empties the call stacks of the others from their next batch on. */
    if (streams > 1 && reader->stretch == &session->stretch &&
        sampler_needs_stacks(&setup->itrace, setup->wants_call_depth))
        return 0;
    return MIN(pool_size(setup->pool) * 2, MOST_SPANS - 1) / streams + 1;
}

struct flow_reader *flow_reader_create(struct session *session, const struct piece_queue *queue)
{
    struct flow_reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct flow_reader){.session = session,
                                   .queue = queue,
                                   .stream = stream_create(session, queue),
                                   .own_stretch = queue->index << 20,
                                   .warm_up = SHORTEST_WARM_UP};
    /* perf has a stack of branches for each buffer, whereas a thread takes its calls to the next CPU. */
    reader->stretch = builder_is_like_perf(&session->setup) ? &reader->own_stretch : &session->stretch;
    reader->depth = choose_depth(reader);
    return reader;
}

/* Waits for the first busy span, and makes it idle. */
static struct span *take_span(struct flow_reader *reader)
{
    struct span *span = reader->busy.items[0];
    pool_wait(reader->session->setup.pool, &span->job);
    memmove(reader->busy.items, reader->busy.items + 1, --reader->busy.count * sizeof(struct span *));
    vec_push(&reader->idle, span);
    return span;
}

static void close_reader(struct flow_reader *reader)
{
    while (reader->busy.count)
        take_span(reader);
    vec_for_each (span, &reader->idle) {
        stream_destroy((*span)->stream);
        flow_batch_free(&(*span)->batch);
        text_free(&(*span)->guess);
        free(*span);
        reader->session->spans--;
    }
    vec_free(&reader->busy);
    vec_free(&reader->idle);
    text_free(&reader->state);
    stream_destroy(reader->stream);
    reader->stream = NULL;
}

void flow_reader_destroy(struct flow_reader *reader)
{
    if (reader->stream)
        close_reader(reader);
    free(reader);
}

static void decode_span(struct job *job, unsigned thread)
{
    struct span *span = CONTAINER_OF(job, struct span, job);
    struct workspace work = {&span->batch, &span->hops[thread], &span->stretches};
    while (stream_position(span->stream) < span->start) {
        stream_decode(span->stream, work, span->start, BATCH_STEPS);
        flow_batch_clear(&span->batch);
    }
    span->stretches = 0;
    span->guess.size = 0;
    if (stream_describe(span->stream, &span->guess))
        stream_decode(span->stream, work, span->end, SPAN_STEPS);
    else
        span->guess.size = 0;
}

/* An idle span, or NULL if there may be no more. */
static struct span *get_span(struct flow_reader *reader)
{
    struct session *session = reader->session;
    if (reader->idle.count)
        return reader->idle.items[--reader->idle.count];
    if (reader->busy.count == reader->depth || session->spans == MOST_SPANS)
        return NULL;
    struct span *span = xcalloc(1, sizeof(*span));
    span->job.run = decode_span;
    span->hops = session->hops;
    span->stream = stream_create(session, reader->queue);
    session->spans++;
    return span;
}

static bool start_span(struct flow_reader *reader)
{
    uint64_t position = stream_position(reader->stream),
             start = MAX(reader->next_start, position + reader->warm_up);
    if (start >= reader->queue->size || start - position > (uint64_t)SPAN_SIZE * (MOST_SPANS + 1) ||
        !stream_is_describable(reader->stream))
        return false;
    struct span *span = get_span(reader);
    if (!span)
        return false;
    span->start = start;
    span->end = reader->next_start = start + SPAN_SIZE;
    stream_guess(span->stream, reader->stream, start - reader->warm_up,
                 (struct workspace){&span->batch, span->hops, &span->stretches});
    flow_batch_clear(&span->batch);
    vec_push(&reader->busy, span);
    pool_submit(reader->session->setup.pool, &span->job);
    return true;
}

static bool guessed_right(struct flow_reader *reader, struct span *span)
{
    struct text *state = &reader->state;
    state->size = 0;
    return stream_confirm(span->stream) && stream_describe(reader->stream, state) &&
           state->size == span->guess.size && !memcmp(state->data, span->guess.data, state->size);
}

/* Takes SPAN's flow into BATCH, and goes on from its end. */
static void adopt(struct flow_reader *reader, struct span *span, struct flow_batch *batch)
{
    struct stream *passed = reader->stream;
    reader->stream = span->stream;
    span->stream = passed;
    struct flow_batch empty = *batch;
    *batch = span->batch;
    span->batch = empty;
    vec_for_each (item, &batch->items)
        item->stretch += *reader->stretch;
    *reader->stretch += span->stretches;
}

/* Deals with the spans that the stream has reached. True if one of them has filled BATCH. */
static bool use_spans(struct flow_reader *reader, struct flow_batch *batch)
{
    while (reader->busy.count && reader->busy.items[0]->start <= stream_position(reader->stream)) {
        struct span *span = take_span(reader);
        if (guessed_right(reader, span)) {
            adopt(reader, span, batch);
            reader->misses = 0;
            return true;
        }
        if (++reader->misses % 2 == 0)
            reader->warm_up = MIN(reader->warm_up * 2, SPAN_SIZE / 2);
        if (reader->misses % MISSES_BEFORE_PAUSE == 0)
            reader->next_start += PAUSE_SIZE;
    }
    return false;
}

/* Gives the memory of the trace before POSITION back to the system. */
static void release(struct flow_reader *reader, uint64_t position)
{
    while (reader->released < position) {
        struct bytes data = reader->queue->pieces.items[reader->released_piece].data;
        size_t size = (size_t)MIN(data.size - reader->released_offset, position - reader->released);
        recording_release(reader->session->setup.recording,
                          (struct bytes){data.data + reader->released_offset, size});
        reader->released += size;
        reader->released_offset += size;
        if (reader->released_offset == data.size) {
            reader->released_piece++;
            reader->released_offset = 0;
        }
    }
}

bool flow_reader_fill(struct flow_reader *reader, struct flow_batch *batch, uint64_t *decoded)
{
    if (!reader->stream)
        return false;
    struct workspace work = {batch, reader->session->hops, reader->stretch};
    if (!use_spans(reader, batch)) {
        uint64_t end = stream_position(reader->stream) + SPAN_SIZE;
        stream_decode(reader->stream, work, reader->busy.count ? MIN(end, reader->busy.items[0]->start) : end,
                      BATCH_STEPS);
    }
    *decoded = stream_position(reader->stream);
    bool ended = *decoded == reader->queue->size;
    if (ended || *decoded - reader->released >= RELEASE_SIZE)
        release(reader, *decoded);
    if (ended) {
        stream_finish(reader->stream, work);
        close_reader(reader);
    }
    while (!ended && start_span(reader))
        continue;
    return true;
}
