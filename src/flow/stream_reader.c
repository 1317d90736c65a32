#include "flow/stream_reader.h"

#include "base/pool.h"
#include "flow/checkpoints.h"
#include "flow/probe.h"

enum {
    BATCH_BYTES = 256 << 10,
    RELEASE_BYTES = 1 << 20, /* given back to the system at a time */
    /* A chunk's items wait in memory, at up to 100 times its size. */
    BYTES_IN_ALL_CHUNKS = 1 << 20,
    CHUNK_STEPS = 512 << 10,
    MOST_CHUNKS = 32,
    /* Where guesses keep failing, decoding ahead only takes processors from rendering. */
    MISSES_BEFORE_PAUSE = 8,
    PAUSE_BYTES = 4 << 20,
};

struct chunk {
    struct job job;
    const struct decoding *decoding;
    void *decoder;
    uint64_t start, end;
    struct text guess; /* the decoder's state at the start; empty if there is none */
    struct flow_batch batch;
    enum decode_status status;
};

struct stream_reader {
    const struct decoding *decoding;
    const struct decoder_ops *ops;
    size_t stream;
    uint64_t size;
    void *decoder;
    uint64_t grid; /* between cuts; 0 if there are none */
    uint64_t cut, next_cut;
    uint64_t order; /* of the last item */
    bool guessed;   /* it began in a state that was not known for certain */
    uint64_t released;

    struct chunk *chunks; /* a ring: those from `oldest` up to `newest` are with the pool */
    size_t depth, oldest, newest;
    uint64_t next_start; /* no chunk starts before it */
    uint64_t warm_up;
    unsigned misses;
    struct text state;
};

/* The first cut after OFFSET, or the stream's size. */
static uint64_t cut_after(const struct stream_reader *reader, uint64_t offset)
{
    uint64_t line = offset - offset % reader->grid, cut = reader->ops->next_sync(reader->decoder, line);
    return cut > offset ? cut : reader->ops->next_sync(reader->decoder, line + reader->grid);
}

static void plan_chunks(struct stream_reader *reader)
{
    const struct decoding *decoding = reader->decoding;
    size_t streams = decoding->source->streams.items[0].timeless_before ? 1 : decoding->stream_count;
    reader->depth = MIN(pool_size(decoding->pool) * 2 / streams + 1, MOST_CHUNKS);
    reader->chunks = xcalloc(reader->depth, sizeof(*reader->chunks));
    /* Positions name cuts, so those must not depend on the number of threads. */
    if (!decoding->checkpoints)
        reader->grid =
            MAX(MIN(BYTES_IN_ALL_CHUNKS / (streams * reader->depth), reader->grid), reader->grid / 4);
}

/* Goes on with DECODER, if it is not NULL, which stands at CUT. */
static bool move_to(struct stream_reader *reader, void *decoder, uint64_t cut)
{
    if (!decoder)
        return false;
    reader->ops->destroy(reader->decoder);
    reader->decoder = decoder;
    reader->cut = reader->released = cut;
    return true;
}

static void restore(struct stream_reader *reader, uint64_t offset, bool may_guess)
{
    const struct decoding *decoding = reader->decoding;
    const struct decoder_ops *ops = reader->ops;
    struct checkpoint known = checkpoints_find(decoding->checkpoints, reader->stream, offset, UINT64_MAX);
    uint64_t sync = ops->previous_sync(reader->decoder, MIN(offset, reader->size - 1));
    uint64_t cut = sync ? ops->next_sync(reader->decoder, sync - sync % reader->grid) : 0;
    if (may_guess && !decoding->remembers && cut > known.offset && cut <= offset)
        reader->guessed =
            move_to(reader, probe_restore(decoding, reader->stream, cut, (struct bytes){0}), cut);
    if (reader->guessed || !known.offset)
        return;
    void *decoder = ops->load ? ops->create(decoding, reader->stream)
                              : probe_restore(decoding, reader->stream, known.offset, known.state);
    if (ops->load)
        ops->load(decoder, known.state);
    if (move_to(reader, decoder, known.offset))
        reader->order = known.order;
}

struct stream_reader *stream_reader_create(const struct decoding *decoding, size_t stream, uint64_t offset,
                                           bool may_guess)
{
    const struct decoder_ops *ops = decoding->source->ops->decoder;
    struct stream_reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct stream_reader){
        .decoding = decoding,
        .ops = ops,
        .stream = stream,
        .size = decoding->source->streams.items[stream].size,
        .decoder = ops->create(decoding, stream),
        .grid = decoding->chunk_size,
        .next_cut = UINT64_MAX,
        .warm_up = decoding->warm_up,
    };
    if (!reader->grid || !reader->size)
        return reader;
    if (decoding->pool)
        plan_chunks(reader);
    if (offset)
        restore(reader, offset, may_guess);
    if (decoding->checkpoints)
        reader->next_cut = reader->cut;
    return reader;
}

static struct chunk *oldest_chunk(const struct stream_reader *reader)
{
    return reader->oldest < reader->newest ? &reader->chunks[reader->oldest % reader->depth] : NULL;
}

void stream_reader_destroy(struct stream_reader *reader)
{
    if (!reader)
        return;
    for (; reader->oldest < reader->newest; reader->oldest++)
        pool_wait(reader->decoding->pool, &reader->chunks[reader->oldest % reader->depth].job);
    for (size_t i = 0; i < reader->depth && reader->chunks[i].decoder; i++) {
        reader->ops->destroy(reader->chunks[i].decoder);
        text_free(&reader->chunks[i].guess);
        flow_batch_free(&reader->chunks[i].batch);
    }
    reader->ops->destroy(reader->decoder);
    text_free(&reader->state);
    free(reader->chunks);
    free(reader);
}

uint64_t stream_reader_offset(const struct stream_reader *reader)
{
    return reader->ops->offset(reader->decoder);
}

uint64_t stream_reader_cut(const struct stream_reader *reader)
{
    return reader->cut;
}

static void decode_chunk(struct job *job, unsigned thread)
{
    struct chunk *chunk = CONTAINER_OF(job, struct chunk, job);
    const struct decoder_ops *ops = chunk->decoding->source->ops->decoder;
    flow_batch_clear(&chunk->batch);
    probe_warm_up(chunk->decoding, chunk->decoder, chunk->start, thread, &chunk->batch);
    chunk->guess.size = 0;
    if (ops->offset(chunk->decoder) == chunk->start && ops->save(chunk->decoder, &chunk->guess))
        chunk->status = ops->decode(
            chunk->decoder, &(struct decode_goal){&chunk->batch, chunk->end, CHUNK_STEPS, thread, true});
    else
        chunk->guess.size = 0;
}

static bool start_chunk(struct stream_reader *reader)
{
    const struct decoding *decoding = reader->decoding;
    uint64_t offset = stream_reader_offset(reader), start = MAX(reader->next_start, offset + 1) - 1, warm_up;
    if (reader->misses && start > offset + reader->grid * (reader->depth + 1))
        return false;
    do {
        start = reader->next_start = start < reader->size ? cut_after(reader, start) : start;
        if (start >= reader->size)
            return false;
        warm_up = probe_start(decoding, reader->decoder, start, reader->warm_up);
    } while (warm_up <= offset);

    struct chunk *chunk = &reader->chunks[reader->newest % reader->depth];
    if (!chunk->decoder)
        *chunk = (struct chunk){{decode_chunk}, decoding, reader->ops->create(decoding, reader->stream)};
    if (!reader->ops->seek(chunk->decoder, reader->decoder, warm_up, 0))
        return false;
    chunk->start = start;
    reader->next_start = cut_after(reader, start);
    chunk->end = reader->next_start < reader->size ? reader->next_start : UINT64_MAX;
    reader->newest++;
    pool_submit(decoding->pool, &chunk->job);
    return true;
}

static bool guessed_right(struct stream_reader *reader, struct chunk *chunk)
{
    const struct decoder_ops *ops = reader->ops;
    reader->state.size = 0;
    return (!ops->confirm || ops->confirm(chunk->decoder)) && stream_reader_offset(reader) == chunk->start &&
           ops->save(reader->decoder, &reader->state) &&
           bytes_equal(text_bytes(&reader->state), text_bytes(&chunk->guess));
}

/* Deals with the chunks that the decoder has reached or passed. Returns one that goes on from there, or NULL.
 */
static struct chunk *take_chunk(struct stream_reader *reader)
{
    for (struct chunk *chunk;
         (chunk = oldest_chunk(reader)) && chunk->start <= stream_reader_offset(reader);) {
        pool_wait(reader->decoding->pool, &chunk->job);
        reader->oldest++;
        if (guessed_right(reader, chunk)) {
            reader->misses = 0;
            return chunk;
        }
        if (++reader->misses % 2 == 0 && reader->warm_up * 4 <= reader->grid)
            reader->warm_up *= 2;
        if (reader->misses % MISSES_BEFORE_PAUSE == 0)
            reader->next_start += PAUSE_BYTES;
    }
    return NULL;
}

/* Takes CHUNK's flow into BATCH, and goes on from its end. */
static enum decode_status adopt(struct stream_reader *reader, struct chunk *chunk, struct flow_batch *batch)
{
    void *passed = reader->decoder;
    reader->decoder = chunk->decoder;
    chunk->decoder = passed;
    struct flow_batch empty = *batch;
    *batch = chunk->batch;
    chunk->batch = empty;
    return chunk->status;
}

static void reach_cut(struct stream_reader *reader, uint64_t cut)
{
    reader->cut = cut;
    reader->state.size = 0;
    if (!reader->guessed && reader->ops->save(reader->decoder, &reader->state))
        checkpoints_add(reader->decoding->checkpoints, reader->stream,
                        (struct checkpoint){cut, reader->order, text_bytes(&reader->state)});
}

/* In damaged trace a decoder may pass over a cut without stopping there, and then it does not count. */
static void follow_cuts(struct stream_reader *reader, uint64_t offset)
{
    while (reader->next_cut <= offset) {
        if (reader->next_cut == offset)
            reach_cut(reader, offset);
        uint64_t next = cut_after(reader, reader->next_cut);
        reader->next_cut = next < reader->size ? next : UINT64_MAX;
    }
}

static enum decode_status decode_in_order(struct stream_reader *reader, uint64_t offset,
                                          struct flow_batch *batch)
{
    const struct chunk *chunk = oldest_chunk(reader);
    uint64_t end = MIN(MIN(offset + BATCH_BYTES, reader->next_cut), chunk ? chunk->start : UINT64_MAX);
    return reader->ops->decode(reader->decoder, &(struct decode_goal){batch, end, BATCH_STEPS});
}

bool stream_reader_fill(struct stream_reader *reader, struct flow_batch *batch)
{
    const struct decoder_ops *ops = reader->ops;
    uint64_t offset = stream_reader_offset(reader);
    if (offset >= reader->released + RELEASE_BYTES) {
        ops->release(reader->decoder, reader->released, offset);
        reader->released = offset;
    }
    follow_cuts(reader, offset);
    struct chunk *chunk = take_chunk(reader);
    enum decode_status status = chunk ? adopt(reader, chunk, batch) : decode_in_order(reader, offset, batch);
    if (ops->accept)
        ops->accept(reader->decoder, batch);
    vec_for_each (item, &batch->items)
        item->order = reader->order = MAX(reader->order, item->order);
    /* While rendering keeps all threads busy, decoding in order is cheaper. */
    while (status == DECODE_MORE && reader->newest - reader->oldest < reader->depth &&
           pool_needs_work(reader->decoding->pool) && start_chunk(reader))
        continue;
    return status != DECODE_END;
}
