#include "trace/pt/stream.h"

#include "base/pool.h"
#include "trace/pt/sync.h"

enum {
    BATCH_STEPS = 4096,
    BATCH_BYTES = 256 << 10,
    /* A piece's items wait in memory, at up to 100 times its size; its cold start costs about 4 KB. */
    LARGEST_PIECE = 32 << 10,
    SMALLEST_PIECE = 8 << 10,
    BYTES_IN_ALL_PIECES = 1 << 20,
    PIECE_STEPS = 512 << 10,
    MOST_PIECES = 32,
    /* Where guesses keep failing, decoding ahead only takes processors from rendering. */
    MISSES_BEFORE_PAUSE = 8,
    PAUSE_BYTES = 4 << 20,
};

struct piece {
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
    struct piece *pieces[MOST_PIECES]; /* a ring */
    size_t depth, oldest, newest;
    uint64_t piece_size;
    uint64_t next_warm_up; /* the PSB before the start of the next piece, or an offset to search from */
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
    if (!trace->setup->pool || trace->plan.period || trace->plan.counts_cycles || trace->plan.quick)
        return stream;
    size_t streams = trace->source.streams.count;
    stream->pool = trace->setup->pool;
    stream->depth = MIN(pool_size(stream->pool) * 2 / streams + 1, MOST_PIECES);
    stream->piece_size =
        MAX(MIN(BYTES_IN_ALL_PIECES / (streams * stream->depth), LARGEST_PIECE), SMALLEST_PIECE);
    stream->piece_size *= trace->plan.steps ? 1 : 4;
    return stream;
}

static struct piece *oldest_piece(const struct pt_stream *stream)
{
    return stream->oldest < stream->newest ? stream->pieces[stream->oldest % stream->depth] : NULL;
}

void pt_stream_destroy(struct pt_stream *stream)
{
    if (!stream)
        return;
    for (struct piece *piece; (piece = oldest_piece(stream)); stream->oldest++)
        pool_wait(stream->pool, &piece->job);
    for (size_t i = 0; i < stream->depth && stream->pieces[i]; i++) {
        pt_decoder_free(&stream->pieces[i]->decoder);
        flow_batch_free(&stream->pieces[i]->batch);
        free(stream->pieces[i]);
    }
    pt_decoder_free(&stream->decoder);
    free(stream);
}

uint64_t pt_stream_offset(const struct pt_stream *stream)
{
    return pt_decoder_offset(&stream->decoder);
}

static void decode_piece(struct job *job, unsigned thread)
{
    struct piece *piece = CONTAINER_OF(job, struct piece, job);
    struct pt_decoder *decoder = &piece->decoder;
    struct pt_state *state = &decoder->state;
    struct pt_lookup *lookup = &piece->lookups[thread];
    pt_decode(decoder, lookup, &piece->batch, PIECE_STEPS, pt_decoder_offset(decoder) + 1);
    if (state->view.phase != PT_PHASE_OFF && state->tracing)
        state->view.phase = PT_PHASE_RUNNING;
    pt_decode(decoder, lookup, &piece->batch, PIECE_STEPS, piece->start);
    flow_batch_clear(&piece->batch);
    pt_state_normalize(state);
    memcpy(&piece->guess, state, sizeof(*state));
    pt_decode(decoder, lookup, &piece->batch, PIECE_STEPS, piece->end);
}

/* Gives TO all of FROM's state but its stack of calls, which stays where it is. */
static void copy_decoder(struct pt_decoder *to, const struct pt_decoder *from)
{
    __typeof__(to->calls) calls = to->calls;
    memcpy(to, from, sizeof(*to));
    to->calls = calls;
    to->calls.count = 0;
}

/* The stretch that a decoder is in at OFFSET, if it goes on from where DECODER is. */
static uint32_t stretch_at(const struct pt_decoder *decoder, uint64_t offset)
{
    for (size_t i = aux_queue_buffer_at(decoder->queue, offset); i > decoder->state.buffer; i--)
        if (!decoder->queue->buffers.items[i].continues)
            return decoder->queue->buffers.items[i].number;
    return decoder->state.stretch;
}

static bool start_piece(struct pt_stream *stream)
{
    const struct aux_queue *queue = stream->decoder.queue;
    uint64_t warm_up = pt_next_sync(queue, MAX(stream->next_warm_up, pt_stream_offset(stream) + 1));
    uint64_t start = pt_next_sync(queue, warm_up + PT_PSB_SIZE);
    stream->next_warm_up = pt_next_sync(queue, start + stream->piece_size);
    if (start == queue->size)
        return false;

    struct piece **slot = &stream->pieces[stream->newest++ % stream->depth];
    if (!*slot)
        *slot = xcalloc(1, sizeof(**slot));
    struct piece *piece = *slot;
    piece->job.run = decode_piece;
    piece->lookups = stream->lookups;
    piece->start = start;
    piece->end = pt_next_sync(queue, stream->next_warm_up + PT_PSB_SIZE);
    flow_batch_clear(&piece->batch);

    /* What changes seldom is best guessed to stay as it is now. */
    struct pt_decoder *decoder = &piece->decoder;
    copy_decoder(decoder, &stream->decoder);
    decoder->stale_calls = 0;
    decoder->state.stretch = stretch_at(&stream->decoder, warm_up);
    if (decoder->state.view.phase != PT_PHASE_OFF)
        decoder->state.view.phase = PT_PHASE_NOT_TRACING;
    pt_decoder_move(decoder, warm_up);
    pool_submit(stream->pool, &piece->job);
    return true;
}

/* Takes PIECE's items and goes on from its end, if it began as the decoder now stands. */
static bool adopt(struct pt_stream *stream, struct piece *piece, struct flow_batch *batch)
{
    struct pt_decoder *decoder = &stream->decoder;
    pt_state_normalize(&decoder->state);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference only costs time */
    if (decoder->state.unbound || memcmp(&decoder->state, &piece->guess, sizeof(piece->guess)) != 0)
        return false;
    copy_decoder(decoder, &piece->decoder);
    vec_for_each (call, &piece->decoder.calls)
        vec_push(&decoder->calls, *call);
    struct flow_batch empty = *batch;
    *batch = piece->batch;
    piece->batch = empty;
    return true;
}

/* Deals with the pieces that the decoder has reached or passed. True if one of them has filled BATCH. */
static bool use_pieces(struct pt_stream *stream, struct flow_batch *batch)
{
    for (struct piece *piece; (piece = oldest_piece(stream)) && piece->start <= pt_stream_offset(stream);) {
        if (stream->decoder.state.tnt != PT_TNT_EMPTY)
            return false;
        pool_wait(stream->pool, &piece->job);
        stream->oldest++;
        if (adopt(stream, piece, batch)) {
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
    } else if (!use_pieces(stream, batch)) {
        uint64_t stop = pt_stream_offset(stream) + BATCH_BYTES;
        const struct piece *piece = oldest_piece(stream);
        pt_decode(decoder, stream->lookups, batch, BATCH_STEPS, piece ? MIN(stop, piece->start) : stop);
    }
    if (stream->pool && decoder->state.sync < PT_CODE_MISSING && decoder->state.view.sought)
        /* While rendering keeps all threads busy, decoding in order is cheaper. */
        while (stream->newest - stream->oldest < stream->depth && pool_needs_work(stream->pool) &&
               start_piece(stream))
            continue;
    return true;
}
