#include "decode/coresight/reader.h"

#include "base/pool.h"
#include "decode/coresight/stream.h"
#include "decode/coresight/waypoints.h"
#include "flow/sampler.h"

enum {
    BATCH_STEPS = 4096,
    RELEASE_SIZE = 1 << 20, /* given back to the system at a time */
    CHUNK_SIZE = 64 << 10,
    CHUNK_STEPS = 256 << 10,
    MOST_CHUNKS = 16, /* of all readers together: the flow of each waits in memory */
    /* Linux has a unit synchronise after every 4 KB of its trace. Units that share a buffer need longer. */
    SHORTEST_WARM_UP = 6 << 10,
    /* Where guesses keep failing, decoding ahead only takes processors from rendering. */
    MISSES_BEFORE_PAUSE = 8,
    PAUSE_SIZE = 4 << 20,
};

struct cs_chunk {
    struct job job;
    struct waypoint_cache *waypoints; /* of each thread */
    struct stream *stream;
    uint64_t start, end;
    struct text guess; /* the description of the stream at the start; empty if there is none */
    struct flow_batch batch;
    uint32_t epochs; /* that begin in the batch */
};

struct flow_reader {
    struct cs_trace *trace;
    const struct fragment_queue *queue;
    struct stream *stream; /* NULL after the end */
    uint32_t *epoch, own_epoch;
    size_t released_fragment, released_offset;
    uint64_t released;

    VEC(struct cs_chunk *) busy, idle; /* the busy ones are in order */
    size_t depth;                      /* how many may be busy */
    uint64_t next_start, warm_up;
    unsigned misses;
    struct text state;
};

static size_t choose_depth(const struct flow_reader *reader)
{
    const struct cs_trace *trace = reader->trace;
    const struct trace_setup *setup = &trace->setup;
    /* Periods depend on the whole trace before them, which no guess can know. */
    if (!setup->pool || builder_period(setup))
        return 0;
    size_t streams = trace->timed ? trace->stream_count : 1; /* that are read at the same time */
    /* A gap in one stream empties the call stacks of the others from their next batch on. */
    if (streams > 1 && reader->epoch == &trace->epoch &&
        sampler_needs_stacks(&setup->itrace, setup->wants_call_depth))
        return 0;
    return MIN(pool_size(setup->pool) * 2, MOST_CHUNKS - 1) / streams + 1;
}

struct flow_reader *flow_reader_create(struct cs_trace *trace, const struct fragment_queue *queue)
{
    struct flow_reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct flow_reader){.trace = trace,
                                   .queue = queue,
                                   .stream = stream_create(trace, queue),
                                   .own_epoch = queue->index << 20,
                                   .warm_up = SHORTEST_WARM_UP};
    /* perf has a stack of branches for each buffer, whereas a thread takes its calls to the next CPU. */
    reader->epoch = builder_is_like_perf(&trace->setup) ? &reader->own_epoch : &trace->epoch;
    reader->depth = choose_depth(reader);
    return reader;
}

/* Waits for the first busy chunk, and makes it idle. */
static struct cs_chunk *take_chunk(struct flow_reader *reader)
{
    struct cs_chunk *chunk = reader->busy.items[0];
    pool_wait(reader->trace->setup.pool, &chunk->job);
    memmove(reader->busy.items, reader->busy.items + 1, --reader->busy.count * sizeof(struct cs_chunk *));
    vec_push(&reader->idle, chunk);
    return chunk;
}

static void close_reader(struct flow_reader *reader)
{
    while (reader->busy.count)
        take_chunk(reader);
    vec_for_each (chunk, &reader->idle) {
        stream_destroy((*chunk)->stream);
        flow_batch_free(&(*chunk)->batch);
        text_free(&(*chunk)->guess);
        free(*chunk);
        reader->trace->chunks--;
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

static void decode_chunk(struct job *job, unsigned thread)
{
    struct cs_chunk *chunk = CONTAINER_OF(job, struct cs_chunk, job);
    struct workspace work = {&chunk->batch, &chunk->waypoints[thread], &chunk->epochs};
    while (stream_position(chunk->stream) < chunk->start) {
        stream_decode(chunk->stream, work, chunk->start, BATCH_STEPS);
        flow_batch_clear(&chunk->batch);
    }
    chunk->epochs = 0;
    chunk->guess.size = 0;
    if (stream_describe(chunk->stream, &chunk->guess))
        stream_decode(chunk->stream, work, chunk->end, CHUNK_STEPS);
    else
        chunk->guess.size = 0;
}

/* An idle chunk, or NULL if there may be no more. */
static struct cs_chunk *get_chunk(struct flow_reader *reader)
{
    struct cs_trace *trace = reader->trace;
    if (reader->idle.count)
        return reader->idle.items[--reader->idle.count];
    if (reader->busy.count == reader->depth || trace->chunks == MOST_CHUNKS)
        return NULL;
    struct cs_chunk *chunk = xcalloc(1, sizeof(*chunk));
    chunk->job.run = decode_chunk;
    chunk->waypoints = trace->waypoints;
    chunk->stream = stream_create(trace, reader->queue);
    trace->chunks++;
    return chunk;
}

static bool start_chunk(struct flow_reader *reader)
{
    uint64_t position = stream_position(reader->stream),
             start = MAX(reader->next_start, position + reader->warm_up);
    if (start >= reader->queue->size || start - position > (uint64_t)CHUNK_SIZE * (MOST_CHUNKS + 1) ||
        !stream_is_describable(reader->stream))
        return false;
    struct cs_chunk *chunk = get_chunk(reader);
    if (!chunk)
        return false;
    chunk->start = start;
    chunk->end = reader->next_start = start + CHUNK_SIZE;
    stream_guess(chunk->stream, reader->stream, start - reader->warm_up,
                 (struct workspace){&chunk->batch, chunk->waypoints, &chunk->epochs});
    flow_batch_clear(&chunk->batch);
    vec_push(&reader->busy, chunk);
    pool_submit(reader->trace->setup.pool, &chunk->job);
    return true;
}

static bool guessed_right(struct flow_reader *reader, struct cs_chunk *chunk)
{
    struct text *state = &reader->state;
    state->size = 0;
    return stream_confirm(chunk->stream) && stream_describe(reader->stream, state) &&
           state->size == chunk->guess.size && !memcmp(state->data, chunk->guess.data, state->size);
}

/* Takes CHUNK's flow into BATCH, and goes on from its end. */
static void adopt(struct flow_reader *reader, struct cs_chunk *chunk, struct flow_batch *batch)
{
    struct stream *passed = reader->stream;
    reader->stream = chunk->stream;
    chunk->stream = passed;
    struct flow_batch empty = *batch;
    *batch = chunk->batch;
    chunk->batch = empty;
    vec_for_each (item, &batch->items)
        item->epoch += *reader->epoch;
    *reader->epoch += chunk->epochs;
}

/* Deals with the chunks that the stream has reached. True if one of them has filled BATCH. */
static bool use_chunks(struct flow_reader *reader, struct flow_batch *batch)
{
    while (reader->busy.count && reader->busy.items[0]->start <= stream_position(reader->stream)) {
        struct cs_chunk *chunk = take_chunk(reader);
        if (guessed_right(reader, chunk)) {
            adopt(reader, chunk, batch);
            reader->misses = 0;
            return true;
        }
        if (++reader->misses % 2 == 0)
            reader->warm_up = MIN(reader->warm_up * 2, CHUNK_SIZE / 2);
        if (reader->misses % MISSES_BEFORE_PAUSE == 0)
            reader->next_start += PAUSE_SIZE;
    }
    return false;
}

/* Gives the memory of the trace before POSITION back to the system. */
static void release(struct flow_reader *reader, uint64_t position)
{
    while (reader->released < position) {
        struct bytes data = reader->queue->fragments.items[reader->released_fragment].data;
        size_t size = (size_t)MIN(data.size - reader->released_offset, position - reader->released);
        recording_release(reader->trace->setup.recording,
                          (struct bytes){data.data + reader->released_offset, size});
        reader->released += size;
        reader->released_offset += size;
        if (reader->released_offset == data.size) {
            reader->released_fragment++;
            reader->released_offset = 0;
        }
    }
}

bool flow_reader_fill(struct flow_reader *reader, struct flow_batch *batch, uint64_t *decoded)
{
    if (!reader->stream)
        return false;
    struct workspace work = {batch, reader->trace->waypoints, reader->epoch};
    if (!use_chunks(reader, batch)) {
        uint64_t end = stream_position(reader->stream) + CHUNK_SIZE;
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
    while (!ended && start_chunk(reader))
        continue;
    return true;
}
