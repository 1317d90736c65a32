#include "decode/pt/stream.h"

#include "base/pool.h"
#include "decode/pt/sync.h"

enum {
    BATCH_STEPS = 4096,
    BATCH_BYTES = 256 << 10,
    /* A chunk's items wait in memory, at up to 100 times its size; its cold start costs about 4 KB. */
    LARGEST_CHUNK = 32 << 10,
    SMALLEST_CHUNK = 8 << 10,
    BYTES_IN_ALL_CHUNKS = 1 << 20,
    CHUNK_STEPS = 512 << 10,
    MOST_CHUNKS = 32,
    /* Where guesses keep failing, decoding ahead only takes processors from rendering. */
    MISSES_BEFORE_PAUSE = 8,
    PAUSE_BYTES = 4 << 20,
};

struct chunk {
    struct job job;
    struct pt_lookup *lookups;
    uint64_t start, end;
    struct pt_decoder decoder;
    struct pt_state guess; /* at the start */
    struct flow_batch batch;
};

struct pt_stream {
    struct pt_decoder decoder;
    struct pt_lookup *lookups;
    struct pool *pool;                 /* NULL if nothing is decoded ahead */
    struct chunk *chunks[MOST_CHUNKS]; /* a ring */
    size_t depth, oldest, newest;
    uint64_t chunk_size;
    uint64_t next_warm_up; /* the PSB before the start of the next chunk, or an offset to search from */
    unsigned misses;
    uint64_t released;
};

struct pt_stream *pt_stream_create(const struct pt_trace *trace, const struct aux_queue *queue,
                                   struct pt_lookup *lookups, atomic_uchar *failed_reads)
{
    struct pt_stream *stream = xcalloc(1, sizeof(*stream));
    pt_decoder_init(&stream->decoder, trace, queue, failed_reads);
    stream->lookups = lookups;
    /* Periods and cycle counts depend on the whole trace before them, which no guess can know. */
    if (!trace->setup->pool || trace->plan.period || trace->plan.counts_cycles || trace->plan.ip_only)
        return stream;
    size_t streams = trace->source.streams.count;
    stream->pool = trace->setup->pool;
    stream->depth = MIN(pool_size(stream->pool) * 2 / streams + 1, MOST_CHUNKS);
    stream->chunk_size =
        MAX(MIN(BYTES_IN_ALL_CHUNKS / (streams * stream->depth), LARGEST_CHUNK), SMALLEST_CHUNK);
    stream->chunk_size *= trace->plan.steps ? 1 : 4;
    return stream;
}

static struct chunk *oldest_chunk(const struct pt_stream *stream)
{
    return stream->oldest < stream->newest ? stream->chunks[stream->oldest % stream->depth] : NULL;
}

void pt_stream_destroy(struct pt_stream *stream)
{
    if (!stream)
        return;
    for (struct chunk *chunk; (chunk = oldest_chunk(stream)); stream->oldest++)
        pool_wait(stream->pool, &chunk->job);
    for (size_t i = 0; i < stream->depth && stream->chunks[i]; i++) {
        pt_decoder_free(&stream->chunks[i]->decoder);
        flow_batch_free(&stream->chunks[i]->batch);
        free(stream->chunks[i]);
    }
    pt_decoder_free(&stream->decoder);
    free(stream);
}

uint64_t pt_stream_offset(const struct pt_stream *stream)
{
    return pt_decoder_offset(&stream->decoder);
}

static void decode_chunk(struct job *job, unsigned thread)
{
    struct chunk *chunk = CONTAINER_OF(job, struct chunk, job);
    struct pt_decoder *decoder = &chunk->decoder;
    struct pt_state *state = &decoder->state;
    struct pt_lookup *lookup = &chunk->lookups[thread];
    pt_decode(decoder, lookup, &chunk->batch, CHUNK_STEPS, pt_decoder_offset(decoder) + 1);
    if (state->context.phase != PT_PHASE_OFF && state->tracing)
        state->context.phase = PT_PHASE_RUNNING;
    pt_decode(decoder, lookup, &chunk->batch, CHUNK_STEPS, chunk->start);
    flow_batch_clear(&chunk->batch);
    pt_state_normalize(state);
    memcpy(&chunk->guess, state, sizeof(*state));
    pt_decode(decoder, lookup, &chunk->batch, CHUNK_STEPS, chunk->end);
}

/* Gives TO all of FROM's state but its stack of calls, which stays where it is. */
static void copy_decoder(struct pt_decoder *to, const struct pt_decoder *from)
{
    __typeof__(to->calls) calls = to->calls;
    memcpy(to, from, sizeof(*to));
    to->calls = calls;
    to->calls.count = 0;
}

/* The epoch that a decoder is in at OFFSET, if it goes on from where DECODER is. */
static uint32_t epoch_at(const struct pt_decoder *decoder, uint64_t offset)
{
    for (size_t i = aux_queue_buffer_at(decoder->queue, offset); i > decoder->state.buffer; i--)
        if (!decoder->queue->buffers.items[i].continues)
            return decoder->queue->buffers.items[i].number;
    return decoder->state.epoch;
}

static bool start_chunk(struct pt_stream *stream)
{
    const struct aux_queue *queue = stream->decoder.queue;
    uint64_t warm_up = pt_next_sync(queue, MAX(stream->next_warm_up, pt_stream_offset(stream) + 1));
    uint64_t start = pt_next_sync(queue, warm_up + PT_PSB_SIZE);
    stream->next_warm_up = pt_next_sync(queue, start + stream->chunk_size);
    if (start == queue->size)
        return false;

    struct chunk **slot = &stream->chunks[stream->newest++ % stream->depth];
    if (!*slot)
        *slot = xcalloc(1, sizeof(**slot));
    struct chunk *chunk = *slot;
    chunk->job.run = decode_chunk;
    chunk->lookups = stream->lookups;
    chunk->start = start;
    chunk->end = pt_next_sync(queue, stream->next_warm_up + PT_PSB_SIZE);
    flow_batch_clear(&chunk->batch);

    /* What changes seldom is best guessed to stay as it is now. */
    struct pt_decoder *decoder = &chunk->decoder;
    copy_decoder(decoder, &stream->decoder);
    decoder->stale_calls = 0;
    decoder->state.epoch = epoch_at(&stream->decoder, warm_up);
    if (decoder->state.context.phase != PT_PHASE_OFF)
        decoder->state.context.phase = PT_PHASE_NOT_TRACING;
    pt_decoder_move(decoder, warm_up);
    pool_submit(stream->pool, &chunk->job);
    return true;
}

/* Takes CHUNK's items and goes on from its end, if it began as the decoder now stands. */
static bool adopt(struct pt_stream *stream, struct chunk *chunk, struct flow_batch *batch)
{
    struct pt_decoder *decoder = &stream->decoder;
    pt_state_normalize(&decoder->state);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference only costs time */
    if (decoder->state.unbound || memcmp(&decoder->state, &chunk->guess, sizeof(chunk->guess)) != 0)
        return false;
    copy_decoder(decoder, &chunk->decoder);
    vec_for_each (call, &chunk->decoder.calls)
        vec_push(&decoder->calls, *call);
    struct flow_batch empty = *batch;
    *batch = chunk->batch;
    chunk->batch = empty;
    return true;
}

/* Deals with the chunks that the decoder has reached or passed. True if one of them has filled BATCH. */
static bool use_chunks(struct pt_stream *stream, struct flow_batch *batch)
{
    for (struct chunk *chunk; (chunk = oldest_chunk(stream)) && chunk->start <= pt_stream_offset(stream);) {
        if (stream->decoder.state.tnt != PT_TNT_EMPTY)
            return false;
        pool_wait(stream->pool, &chunk->job);
        stream->oldest++;
        if (adopt(stream, chunk, batch)) {
            stream->misses = 0;
            return true;
        }
        if (++stream->misses % MISSES_BEFORE_PAUSE == 0)
            stream->next_warm_up += PAUSE_BYTES;
    }
    return false;
}

bool pt_stream_fill(struct pt_stream *stream, struct flow_batch *batch)
{
    struct pt_decoder *decoder = &stream->decoder;
    if (decoder->state.sync == PT_FINISHED)
        return false;
    aux_queue_release(decoder->queue, decoder->trace->setup->recording, &stream->released,
                      pt_stream_offset(stream));
    if (decoder->state.sync == PT_CODE_MISSING) {
        decoder->batch = batch;
        pt_resolve_missing_code(decoder);
    } else if (!use_chunks(stream, batch)) {
        uint64_t stop = pt_stream_offset(stream) + BATCH_BYTES;
        const struct chunk *chunk = oldest_chunk(stream);
        pt_decode(decoder, stream->lookups, batch, BATCH_STEPS, chunk ? MIN(stop, chunk->start) : stop);
    }
    if (stream->pool && decoder->state.sync < PT_CODE_MISSING && decoder->state.context.sought)
        /* While rendering keeps all threads busy, decoding in order is cheaper. */
        while (stream->newest - stream->oldest < stream->depth && pool_needs_work(stream->pool) &&
               start_chunk(stream))
            continue;
    return true;
}
