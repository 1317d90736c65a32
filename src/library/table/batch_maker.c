#include "library/table/batch_maker.h"

#include "base/pool.h"
#include "library/table/filler.h"

enum {
    /* A batch has about this many rows. It starts with room for more, so that it seldom has to grow. */
    BATCH_ROWS = 60 << 10,
    BATCH_ROOM = 96 << 10,
    /* So few stay in the first-level cache while each column is worked out. */
    ROWS_AT_ONCE = 256,
    /* With more threads than this, the one that finds the rows is the limit. */
    MOST_JOBS = 12,
};

struct batch_worker {
    struct table_tools tools;
    struct column_filler *fillers; /* one for each column */
    char padding[64];              /* keeps different threads' workers in different cache lines */
};

struct batch_job {
    struct job job;
    struct batch_maker *maker;
    struct row_group group;
    struct ArrowArray batch;
};

struct batch_maker {
    struct batch_setup setup;
    struct pool *pool; /* or NULL */
    struct batch_worker *workers;
    unsigned worker_count;
    struct batch_job jobs[MOST_JOBS]; /* a ring: those from `oldest` up to `newest` are with the pool */
    size_t depth, oldest, newest;
};

/* Returns how many rows that are. */
static size_t add_group(const struct batch_maker *maker, struct batch_worker *worker,
                        const struct row_group *group)
{
    struct table_row rows[ROWS_AT_ONCE];
    struct row_place place = {0};
    size_t length = 0;
    for (size_t count; (count = row_group_read(group, maker->setup.kind, &place, rows, ROWS_AT_ONCE));) {
        size_t total = 0;
        for (size_t i = 0; i < count; i++)
            total += rows[i].count;
        for (size_t i = 0; i < maker->setup.columns->count; i++)
            filler_add(&worker->fillers[i], rows, count, total, BATCH_ROOM);
        length += total;
    }
    return length;
}

static void take_batch(const struct batch_maker *maker, struct batch_worker *worker, size_t length,
                       struct ArrowArray *batch)
{
    arrow_array_init(batch, length, 1, maker->setup.columns->count);
    for (size_t i = 0; i < maker->setup.columns->count; i++)
        filler_take(&worker->fillers[i], batch->children[i]);
}

static void run_job(struct job *base, unsigned thread)
{
    struct batch_job *job = CONTAINER_OF(base, struct batch_job, job);
    struct batch_worker *worker = &job->maker->workers[thread];
    take_batch(job->maker, worker, add_group(job->maker, worker, &job->group), &job->batch);
}

struct batch_maker *batch_maker_create(const struct batch_setup *setup)
{
    struct batch_maker *maker = xcalloc(1, sizeof(*maker));
    const struct item_reader *reader = &setup->cursor->reader;
    maker->setup = *setup;
    maker->pool = table_needs_flow(setup->kind) ? cursor_pool(reader->cursor) : NULL;
    maker->worker_count = maker->pool ? pool_size(maker->pool) : 1;
    maker->depth = MIN(2 * maker->worker_count, MOST_JOBS);
    maker->workers = xcalloc(maker->worker_count, sizeof(*maker->workers));
    for (struct batch_worker *worker = maker->workers; worker < maker->workers + maker->worker_count;
         worker++) {
        worker->tools = (struct table_tools){
            setup->cursor, disassembler_create(setup->syntax, reader->session->setup.warnings)};
        worker->fillers = xcalloc(setup->columns->count, sizeof(*worker->fillers));
        for (size_t i = 0; i < setup->columns->count; i++)
            worker->fillers[i] = (struct column_filler){setup->columns->items[i], &worker->tools};
    }
    for (size_t i = 0; i < MOST_JOBS; i++)
        maker->jobs[i] = (struct batch_job){{run_job}, maker};
    return maker;
}

static struct ArrowArray take_oldest(struct batch_maker *maker)
{
    struct batch_job *job = &maker->jobs[maker->oldest++ % maker->depth];
    pool_wait(maker->pool, &job->job);
    return job->batch;
}

void batch_maker_destroy(struct batch_maker *maker)
{
    if (!maker)
        return;
    while (maker->oldest < maker->newest) {
        struct ArrowArray batch = take_oldest(maker);
        batch.release(&batch);
    }
    for (size_t i = 0; i < MOST_JOBS; i++)
        row_group_free(&maker->jobs[i].group);
    for (struct batch_worker *worker = maker->workers; worker < maker->workers + maker->worker_count;
         worker++) {
        for (size_t i = 0; i < maker->setup.columns->count; i++)
            filler_free(&worker->fillers[i]);
        free(worker->fillers);
        disassembler_destroy(worker->tools.disassembler);
        text_free(&worker->tools.text);
    }
    free(maker->workers);
    free(maker);
}

static void make_alone(struct batch_maker *maker, struct ArrowArray *batch)
{
    struct row_group *group = &maker->jobs[0].group;
    size_t length = 0;
    while (length < BATCH_ROWS && row_source_next(maker->setup.source, group, BATCH_ROWS / 16))
        length += add_group(maker, maker->workers, group);
    if (length)
        take_batch(maker, maker->workers, length, batch);
}

static void make_together(struct batch_maker *maker, struct ArrowArray *batch)
{
    while (maker->newest - maker->oldest < maker->depth) {
        struct batch_job *job = &maker->jobs[maker->newest % maker->depth];
        if (!row_source_next(maker->setup.source, &job->group, BATCH_ROWS))
            break;
        maker->newest++;
        pool_submit(maker->pool, &job->job);
    }
    if (maker->oldest < maker->newest)
        *batch = take_oldest(maker);
}

bool batch_maker_next(struct batch_maker *maker, struct ArrowArray *batch)
{
    *batch = (struct ArrowArray){0};
    (maker->pool ? make_together : make_alone)(maker, batch);
    return batch->release;
}
