#include "flow/stream_reader.h"

#include "base/pool.h"
#include "flow/call_pairs.h"
#include "flow/checkpoints.h"
#include "flow/probe.h"
#include "flow/windows.h"

enum {
    BATCH_BYTES = 256 << 10,
    /* Other threads get their work between batches, so they must not have to wait for a long one. */
    BATCH_BYTES_WITH_POOL = 4 << 10,
    RELEASE_BYTES = 1 << 20, /* given back to the system at a time */
    /* A chunk's items wait in memory, at up to 100 times its size. */
    BYTES_IN_ALL_CHUNKS = 1 << 20,
    CHUNK_STEPS = 512 << 10,
    FEWEST_LIGHT_CHUNKS = 3, /* of a stream, which may hold most of the trace */
    MOST_CHUNKS = 32,
    /* Where more than one guess in three fails, chunks only take processors from other work. */
    DOUBT_OF_A_MISS = 2,
    DOUBT_FOR_A_PAUSE = 16,
    FEW_CHUNKS = 4, /* with more, one wrong guess that they all share could bring on a pause by itself */
    HITS_BEFORE_SHORTER_WARM_UP = 8,
    SHORTEST_PAUSE = 2 << 20,
    LONGEST_PAUSE = 64 << 20,
    SHORTEST_SEQUEL = 4 << 10,
    STEPS_IN_ALL_SEQUELS = 256 << 10,
};

struct chunk {
    struct job job;
    const struct decoding *decoding;
    void *decoder;
    uint64_t start, end;
    uint64_t warm_up;  /* how far before the start the decoder began */
    uint64_t arrival;  /* the start, or the end of a packet that spans it */
    struct text guess; /* the decoder's state there; empty if there is none */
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
    stream_windows windows;
    size_t next_window;
    uint64_t end; /* of the present window; UINT64_MAX if there is none */

    struct chunk *chunks; /* a ring: those from `oldest` up to `newest` are with the pool */
    size_t depth, oldest, newest;
    uint64_t next_start; /* no chunk starts before it */
    uint64_t warm_up;
    unsigned hits, misses, doubt;
    size_t excused; /* the chunks before it were begun together with one that missed, and so guessed alike */
    uint64_t pause; /* the last, in bytes; 0 once there is no doubt */
    struct text state;
    struct periodic_counts periodic;

    /* Up to the next chunk, the reader's own decoder may go on with the pool. It is then in this one. */
    struct chunk sequel;
    uint64_t offset; /* of the decoder after the last batch */
};

/* The first cut after OFFSET, or the stream's size. */
static uint64_t cut_after(const struct stream_reader *reader, uint64_t offset)
{
    /* At the start all code is new, and takes many times as long to decode. */
    bool is_early = offset < reader->grid && !reader->decoding->checkpoints;
    uint64_t grid = is_early ? reader->grid / 4 : reader->grid;
    uint64_t line = offset - offset % grid, cut = reader->ops->next_sync(reader->decoder, line);
    return cut > offset ? cut : reader->ops->next_sync(reader->decoder, line + grid);
}

static void plan_chunks(struct stream_reader *reader)
{
    const struct decoding *decoding = reader->decoding;
    size_t streams = decoding->source->streams.items[0].timeless_before ? 1 : decoding->stream_count;
    size_t fewest = decoding->has_no_runs ? FEWEST_LIGHT_CHUNKS : 1;
    reader->depth = MIN(pool_size(decoding->pool) * 2 / streams + fewest, MOST_CHUNKS);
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

/* If the window's start cannot be reached for certain, the way there is decoded too. */
static void enter_window(struct stream_reader *reader)
{
    const struct stream_window *window = &reader->windows.items[reader->next_window++];
    if (window->start)
        move_to(reader, probe_restore(reader->decoding, reader->stream, window->start, (struct bytes){0}),
                window->start);
    reader->end = window->end;
    reader->next_start = 0;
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
        .end = UINT64_MAX,
    };
    if (reader->grid && reader->size) {
        if (decoding->pool)
            plan_chunks(reader);
        if (offset)
            restore(reader, offset, may_guess);
        if (decoding->checkpoints)
            reader->next_cut = reader->cut;
        if (decoding->has_windows) {
            windows_find(decoding, stream, reader->decoder, &reader->windows);
            enter_window(reader);
        }
    }
    reader->offset = ops->offset(reader->decoder);
    return reader;
}

static struct chunk *oldest_chunk(const struct stream_reader *reader)
{
    return reader->oldest < reader->newest ? &reader->chunks[reader->oldest % reader->depth] : NULL;
}

static void drop_chunks(struct stream_reader *reader)
{
    for (struct chunk *chunk; (chunk = oldest_chunk(reader)); reader->oldest++)
        pool_wait(reader->decoding->pool, &chunk->job);
}

void stream_reader_destroy(struct stream_reader *reader)
{
    if (!reader)
        return;
    drop_chunks(reader);
    for (size_t i = 0; i < reader->depth && reader->chunks[i].decoder; i++) {
        reader->ops->destroy(reader->chunks[i].decoder);
        text_free(&reader->chunks[i].guess);
        flow_batch_free(&reader->chunks[i].batch);
    }
    if (reader->sequel.decoder)
        pool_wait(reader->decoding->pool, &reader->sequel.job);
    flow_batch_free(&reader->sequel.batch);
    reader->ops->destroy(reader->decoder);
    text_free(&reader->state);
    periodic_counts_free(&reader->periodic);
    vec_free(&reader->windows);
    free(reader->chunks);
    free(reader);
}

uint64_t stream_reader_offset(const struct stream_reader *reader)
{
    return reader->offset;
}

uint64_t stream_reader_cut(const struct stream_reader *reader)
{
    return reader->cut;
}

static enum decode_status fill_chunk(struct chunk *chunk, size_t steps, unsigned thread)
{
    const struct decoding *decoding = chunk->decoding;
    enum decode_status status = decoding->source->ops->decoder->decode(
        chunk->decoder, &(struct decode_goal){&chunk->batch, chunk->end, steps, thread, true});
    if (decoding->pairs_calls)
        call_pairs_find(&chunk->batch, !decoding->true_stacks);
    return status;
}

static void decode_chunk(struct job *job, unsigned thread)
{
    struct chunk *chunk = CONTAINER_OF(job, struct chunk, job);
    const struct decoder_ops *ops = chunk->decoding->source->ops->decoder;
    flow_batch_clear(&chunk->batch);
    probe_warm_up(chunk->decoding, chunk->decoder, chunk->start, thread, &chunk->batch);
    chunk->guess.size = 0;
    chunk->arrival = ops->offset(chunk->decoder);
    if (chunk->arrival >= chunk->start && ops->save(chunk->decoder, &chunk->guess))
        chunk->status = fill_chunk(chunk, CHUNK_STEPS, thread);
    else
        chunk->guess.size = 0;
}

static bool start_chunk(struct stream_reader *reader)
{
    const struct decoding *decoding = reader->decoding;
    uint64_t offset = stream_reader_offset(reader), start = MAX(reader->next_start, offset + 1) - 1, warm_up;
    if (reader->pause && start > offset + reader->grid * (reader->depth + 1))
        return false;
    do {
        start = reader->next_start = start < reader->size ? cut_after(reader, start) : start;
        if (start >= MIN(reader->size, reader->end))
            return false;
        warm_up = probe_start(decoding, reader->decoder, start, reader->warm_up);
    } while (warm_up <= offset);

    struct chunk *chunk = &reader->chunks[reader->newest % reader->depth];
    if (!chunk->decoder)
        *chunk = (struct chunk){
            {decode_chunk, .is_early = true}, decoding, reader->ops->create(decoding, reader->stream)};
    if (!reader->ops->seek(chunk->decoder, reader->decoder, warm_up, 0))
        return false;
    reader->next_start = cut_after(reader, start);
    chunk->start = MIN(start + decoding->run_in, reader->next_start);
    chunk->warm_up = start - warm_up;
    /* A reader that keeps positions has to stop at each cut. */
    chunk->end = reader->next_start < reader->size
                     ? reader->next_start + (decoding->checkpoints ? 0 : decoding->run_in)
                     : UINT64_MAX;
    chunk->end = MIN(chunk->end, reader->end);
    reader->newest++;
    pool_submit(decoding->pool, &chunk->job);
    return true;
}

static bool guessed_right(struct stream_reader *reader, struct chunk *chunk)
{
    const struct decoder_ops *ops = reader->ops;
    reader->state.size = 0;
    if (reader->offset != chunk->arrival || !ops->save(reader->decoder, &reader->state))
        reader->state.size = 0;
    struct bytes truth = text_bytes(&reader->state);
    return ops->confirm ? ops->confirm(chunk->decoder, &chunk->guess, reader->decoder, truth)
                        : truth.size && bytes_equal(text_bytes(&chunk->guess), truth);
}

static void note_hit(struct stream_reader *reader)
{
    reader->misses = 0;
    reader->doubt -= reader->doubt > 0;
    reader->pause = reader->doubt ? reader->pause : 0;
    if (++reader->hits % HITS_BEFORE_SHORTER_WARM_UP == 0)
        reader->warm_up = MAX(reader->warm_up / 2, reader->decoding->warm_up);
}

static void note_miss(struct stream_reader *reader, const struct chunk *chunk)
{
    if (reader->oldest <= reader->excused)
        return;
    reader->excused = reader->misses && reader->depth > FEW_CHUNKS ? reader->newest : 0;
    if (++reader->misses % 2 == 0 && chunk->warm_up * 2 <= reader->grid)
        reader->warm_up = MAX(reader->warm_up * 2, chunk->warm_up + 1);
    reader->doubt += DOUBT_OF_A_MISS;
    if (reader->doubt < DOUBT_FOR_A_PAUSE)
        return;
    reader->doubt /= 2;
    reader->pause = MIN(MAX(reader->pause * 2, SHORTEST_PAUSE), LONGEST_PAUSE);
    reader->next_start += reader->pause;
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
            note_hit(reader);
            return chunk;
        }
        note_miss(reader, chunk);
    }
    return NULL;
}

static enum decode_status take_batch(struct chunk *chunk, struct flow_batch *batch)
{
    struct flow_batch empty = *batch;
    *batch = chunk->batch;
    chunk->batch = empty;
    return chunk->status;
}

/* Takes CHUNK's flow into BATCH, and goes on from its end. */
static enum decode_status adopt(struct stream_reader *reader, struct chunk *chunk, struct flow_batch *batch)
{
    void *passed = reader->decoder;
    reader->decoder = chunk->decoder;
    chunk->decoder = passed;
    return take_batch(chunk, batch);
}

static void decode_sequel(struct job *job, unsigned thread)
{
    struct chunk *sequel = CONTAINER_OF(job, struct chunk, job);
    sequel->status = fill_chunk(
        sequel, MAX(STEPS_IN_ALL_SEQUELS / (sequel->decoding->stream_count + 2), BATCH_STEPS), thread);
}

static void start_sequel(struct stream_reader *reader, uint64_t end)
{
    reader->sequel = (struct chunk){{decode_sequel, .is_early = true},
                                    reader->decoding,
                                    reader->decoder,
                                    .end = MIN(reader->offset + BATCH_BYTES, end),
                                    .batch = reader->sequel.batch};
    pool_submit(reader->decoding->pool, &reader->sequel.job);
}

static enum decode_status take_sequel(struct stream_reader *reader, struct flow_batch *batch)
{
    pool_wait(reader->decoding->pool, &reader->sequel.job);
    reader->sequel.decoder = NULL;
    return take_batch(&reader->sequel, batch);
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
    uint64_t most = reader->decoding->pool ? BATCH_BYTES_WITH_POOL : BATCH_BYTES;
    uint64_t end = MIN(MIN(offset + most, reader->next_cut), chunk ? chunk->start : reader->end);
    return reader->ops->decode(reader->decoder, &(struct decode_goal){batch, end, BATCH_STEPS});
}

static enum decode_status next_batch(struct stream_reader *reader, struct flow_batch *batch)
{
    if (reader->sequel.decoder)
        return take_sequel(reader, batch);
    follow_cuts(reader, reader->offset);
    struct chunk *chunk = take_chunk(reader);
    return chunk ? adopt(reader, chunk, batch) : decode_in_order(reader, reader->offset, batch);
}

/* While rendering keeps all threads busy, decoding in order is cheaper. */
static void decode_ahead(struct stream_reader *reader)
{
    const struct pool *pool = reader->decoding->pool;
    while (reader->newest - reader->oldest < reader->depth && pool_needs_work(pool) && start_chunk(reader))
        continue;
    uint64_t end = oldest_chunk(reader) ? oldest_chunk(reader)->start : reader->end;
    if (end > reader->offset + SHORTEST_SEQUEL && reader->next_cut == UINT64_MAX && pool_needs_work(pool))
        start_sequel(reader, end);
}

bool stream_reader_fill(struct stream_reader *reader, struct flow_batch *batch)
{
    const struct decoder_ops *ops = reader->ops;
    enum decode_status status = next_batch(reader, batch);
    if (ops->accept)
        ops->accept(reader->decoder, batch);
    periodic_add_samples(&reader->periodic, &reader->decoding->periodic,
                         reader->decoding->source->setup->blocks, batch);
    vec_for_each (item, &batch->items)
        item->order = reader->order = MAX(reader->order, item->order);
    if (status == DECODE_MORE && ops->offset(reader->decoder) >= reader->end) {
        if (reader->next_window == reader->windows.count)
            return false;
        drop_chunks(reader);
        enter_window(reader);
    }
    reader->offset = ops->offset(reader->decoder);
    if (reader->offset >= reader->released + RELEASE_BYTES) {
        ops->release(reader->decoder, reader->released, reader->offset);
        reader->released = reader->offset;
    }
    if (status == DECODE_MORE && reader->decoding->pool)
        decode_ahead(reader);
    return status != DECODE_END;
}
