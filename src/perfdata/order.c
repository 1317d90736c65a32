#include "perfdata/order.h"

#include "base/file.h"
#include "perfdata/bounds.h"
#include "perfdata/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 1 << 20,
    CHUNK_MEMORY = 128 << 20, /* beyond this, chunks are temporary files */
    FILE_CHUNK_SIZE = 32 << 20,
    MAX_RUNS = 1 << 21,
};

/* Holds copies of the records that would not last. */
struct copy_chunk {
    uint8_t *data;
    size_t used, size;
    size_t users; /* runs, and the queue while it fills the chunk */
};

static void chunk_leave(struct order *order, struct copy_chunk *chunk)
{
    if (!chunk || --chunk->users)
        return;
    if (chunk->size == CHUNK_SIZE) {
        order->chunk_bytes -= CHUNK_SIZE;
        free(chunk->data);
    } else {
        munmap(chunk->data, chunk->size);
    }
    free(chunk);
}

static struct error *map_file_chunk(struct copy_chunk *chunk)
{
    int fd;
    struct error *error = open_temporary_file(&fd);
    if (error)
        return error;
    int errnum = posix_fallocate(fd, 0, FILE_CHUNK_SIZE);
    void *data = errnum ? MAP_FAILED : mmap(NULL, FILE_CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        error = error_errno(errnum ? errnum : errno, "no room to sort its records in a temporary file "
                                                     "(set TMPDIR to another place)");
    close(fd);
    *chunk = (struct copy_chunk){.data = data, .size = FILE_CHUNK_SIZE, .users = 1};
    return error;
}

static struct error *start_chunk(struct order *order)
{
    struct copy_chunk chunk = {.size = CHUNK_SIZE, .users = 1};
    if (order->chunk_bytes < CHUNK_MEMORY) {
        chunk.data = xmalloc(CHUNK_SIZE);
        order->chunk_bytes += CHUNK_SIZE;
    } else {
        struct error *error = map_file_chunk(&chunk);
        if (error)
            return error;
    }
    if (order->filling && order->filling->size == FILE_CHUNK_SIZE)
        madvise(order->filling->data, FILE_CHUNK_SIZE, MADV_DONTNEED);
    chunk_leave(order, order->filling);
    order->filling = xmalloc(sizeof(chunk));
    *order->filling = chunk;
    return NULL;
}

static bool precedes(const struct record_run *a, const struct record_run *b)
{
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void close_run(struct order *order)
{
    if (!order->open.next)
        return;
    vec_reserve(&order->heap, 1);
    struct record_run *heap = order->heap.items;
    size_t place = order->heap.count++;
    for (; place && precedes(&order->open, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = order->open;
    order->open = (struct record_run){0};
}

/* Moves the top of the heap down to its place. */
static void sink_top(struct order *order)
{
    struct record_run *heap = order->heap.items;
    for (size_t place = 0, child; (child = 2 * place + 1) < order->heap.count; place = child) {
        if (child + 1 < order->heap.count && precedes(&heap[child + 1], &heap[child]))
            child++;
        if (precedes(&heap[place], &heap[child]))
            return;
        struct record_run run = heap[place];
        heap[place] = heap[child];
        heap[child] = run;
    }
}

/* Records in a chunk start on whole words, whatever their size. */
static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

struct error *order_add(struct order *order, const struct record *record, struct input *input, bool packed)
{
    const uint8_t *bytes = record->bytes.data;
    size_t size = record->bytes.size;
    struct copy_chunk *chunk = NULL;
    if (record->transient) {
        if (!order->filling || order->filling->size - order->filling->used < size) {
            struct error *error = start_chunk(order);
            if (error)
                return error_wrap(error, "%s", input->name);
        }
        chunk = order->filling;
        bytes = memcpy(chunk->data + chunk->used, bytes, size);
        chunk->used += padded(size);
    }

    struct record_run *open = &order->open;
    order->newest = order->heap.count || open->next ? MAX(order->newest, record->time) : record->time;
    order->late += record->time < order->left_time;
    if (bytes != open->end || record->time < order->open_time || record->offset != order->open_offset ||
        chunk != open->chunk || input != open->input || packed != open->packed) {
        close_run(order);
        *open = (struct record_run){record->time,  order->sequence++, bytes, NULL,
                                    record->event, record->offset,    input, chunk,
                                    packed};
        if (chunk)
            chunk->users++;
        /* Memory must stay bounded even if nothing is in order. What then comes late is reported. */
        if (UNLIKELY(order->heap.count >= MAX_RUNS - 1))
            order->release = order->heap.items[0].time;
    }
    open->end = bytes + size;
    order->open_time = record->time;
    order->open_offset = record->offset + (packed ? 0 : size);
    return NULL;
}

void order_end_round(struct order *order)
{
    close_run(order);
    if (order->heap.count) {
        order->release = order->round_time;
        order->round_time = order->newest;
    }
}

void order_release_all(struct order *order)
{
    close_run(order);
    order->release = UINT64_MAX;
}

static ALWAYS_INLINE void read_first(const struct record_run *run, struct record *record)
{
    struct perf_event_header header;
    memcpy(&header, run->next, sizeof(header));
    record->type = header.type;
    record->misc = header.misc;
    /* The size was right when the record was queued, but the file may have changed since. */
    size_t size = header.size, left = (size_t)(run->end - run->next);
    record->bytes =
        (struct bytes){run->next, size < sizeof(header) || size + sizeof(header) > left ? left : size};
}

bool order_take(struct order *order, struct event_table *events, struct record *record)
{
    if (order->spent) {
        chunk_leave(order, order->spent);
        order->spent = NULL;
    }
    struct record_run *run = order->heap.items;
    if (!order->heap.count || run->time > order->release) {
        order->release = 0;
        return false;
    }
    *record = (struct record){.transient = run->chunk,
                              .event = run->event,
                              .time = run->time,
                              .offset = run->offset,
                              .file = run->input->name};
    read_first(run, record);
    order->left_time = run->time;
    if (!run->chunk)
        input_touch(run->input, run->offset, record->bytes.size);

    run->next += record->bytes.size;
    run->offset += run->packed ? 0 : record->bytes.size;
    if (run->next < run->end) {
        prefetch_records(run->next);
        struct record next;
        read_first(run, &next);
        const struct event *event = event_table_find(events, &next, false);
        next.event = run->event = event ? event : events->events.items[0];
        run->time = layout_time(&next);
    } else {
        order->spent = run->chunk;
        *run = order->heap.items[--order->heap.count];
    }
    sink_top(order);
    return true;
}

void order_free(struct order *order)
{
    close_run(order);
    vec_for_each (run, &order->heap)
        chunk_leave(order, run->chunk);
    chunk_leave(order, order->spent);
    chunk_leave(order, order->filling);
    vec_free(&order->heap);
    *order = (struct order){0};
}
