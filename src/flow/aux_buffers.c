#include "flow/aux_buffers.h"

#include "base/search.h"
#include "perfdata/records.h"

enum {
    MOST_PADDING = 7, /* perf pads each buffer to a multiple of eight bytes */
};

/* Where a ring buffer filled up. */
struct aux_loss {
    int32_t cpu, tid;
    uint64_t position;
};

static void add_buffer(struct aux_queues *queues, struct aux_queue identity, struct aux_buffer buffer)
{
    struct aux_queue *queue = hashmap_get(&queues->by_index, identity.index);
    if (!queue) {
        queue = arena_copy(&queues->copies, &identity, sizeof(identity));
        hashmap_put(&queues->by_index, identity.index, queue);
        vec_push(&queues->list, queue);
    }
    buffer.number = ++queues->buffer_count;
    vec_push(&queue->buffers, buffer);
}

void aux_queues_observe(struct aux_queues *queues, const struct record *record)
{
    if (record->type == PERF_RECORD_AUXTRACE) {
        struct auxtrace_record header = record_auxtrace(record);
        add_buffer(queues, (struct aux_queue){.index = header.index, .cpu = header.cpu, .tid = header.tid},
                   (struct aux_buffer){record->payload, header.reference, record->ordinal, .pid = -1,
                                       .tid = header.tid, .position = header.offset});
    } else if (record->type == PERF_RECORD_AUX) {
        struct aux_record aux = record_aux(record);
        struct sample who;
        if ((aux.flags & PERF_AUX_FLAG_TRUNCATED) && sample_parse_identity(record, &who))
            vec_push(&queues->losses, (struct aux_loss){who.cpu, who.tid, aux.offset + aux.size});
    } else if (record->type == PERF_RECORD_EXIT) {
        uint32_t tid = (uint32_t)record_task(record).tid;
        if (!hashmap_get(&queues->exits, tid))
            hashmap_put(&queues->exits, tid, (void *)(uintptr_t)record->ordinal);
    }
}

void aux_queues_add_sample(struct aux_queues *queues, const struct record *record,
                           const struct sample *sample, bool per_cpu, uint64_t reference)
{
    struct bytes data = sample->aux;
    if (record->transient)
        data.data = arena_copy(&queues->copies, data.data, data.size);
    struct aux_queue identity = {.index = (uint32_t)sample->tid, .cpu = -1, .tid = sample->tid};
    if (per_cpu)
        identity = (struct aux_queue){.index = (uint32_t)sample->cpu, .cpu = sample->cpu, .tid = -1};
    add_buffer(queues, identity,
               (struct aux_buffer){data, reference, record->ordinal, .pid = sample->pid, .tid = sample->tid});
}

static int compare_queues(const void *first, const void *second)
{
    const struct aux_queue *const *a = first, *const *b = second;
    return COMPARE((*a)->index, (*b)->index);
}

static void lay_out(struct aux_queue *queue, overlap_trimmer *trim, const void *context)
{
    struct bytes previous = {0};
    size_t kept = 0;
    for (size_t i = 0; i < queue->buffers.count; i++) {
        struct aux_buffer buffer = queue->buffers.items[i];
        buffer.continues = kept && (!trim || trim(context, previous, &buffer.data));
        if (!buffer.data.size)
            continue;
        previous = queue->buffers.items[i].data;
        buffer.offset = queue->size;
        queue->size += buffer.data.size;
        queue->buffers.items[kept++] = buffer;
    }
    queue->buffers.count = kept;
}

/* Nothing more is written until perf has emptied the ring buffer, so a loss lies between two buffers. */
static void mark_losses(const struct aux_queues *queues, struct aux_queue *queue)
{
    struct aux_buffer *buffers = queue->buffers.items;
    vec_for_each (loss, &queues->losses) {
        if (queue->cpu == -1 ? loss->tid != queue->tid : loss->cpu != queue->cpu)
            continue;
        size_t next = partition_point(i, queue->buffers.count, buffers[i].position < loss->position);
        if (next < queue->buffers.count && buffers[next].position - loss->position <= MOST_PADDING)
            buffers[next].follows_loss = true;
    }
}

void aux_queues_finish(struct aux_queues *queues, overlap_trimmer *trim, const void *context)
{
    vec_sort(&queues->list, compare_queues);
    vec_for_each (queue, &queues->list) {
        lay_out(*queue, trim, context);
        if (!trim)
            mark_losses(queues, *queue);
    }
}

uint64_t aux_queue_exit(const struct aux_queues *queues, const struct aux_queue *queue)
{
    uintptr_t ordinal = (uintptr_t)hashmap_get(&queues->exits, (uint32_t)queue->tid);
    return ordinal ? ordinal : UINT64_MAX;
}

size_t aux_queue_buffer_at(const struct aux_queue *queue, uint64_t offset)
{
    return partition_point(i, queue->buffers.count - 1, queue->buffers.items[i + 1].offset <= offset);
}

void aux_queue_release(const struct aux_queue *queue, const struct recording *recording, uint64_t start,
                       uint64_t end)
{
    for (size_t i = aux_queue_buffer_at(queue, start); start < end && i < queue->buffers.count; i++) {
        const struct aux_buffer *buffer = &queue->buffers.items[i];
        struct bytes part = bytes_from(buffer->data, start - buffer->offset, end - start);
        recording_release(recording, part);
        start += part.size;
    }
}

void aux_queues_free(struct aux_queues *queues)
{
    vec_for_each (queue, &queues->list)
        vec_free(&(*queue)->buffers);
    vec_free(&queues->list);
    hashmap_free(&queues->by_index);
    hashmap_free(&queues->exits);
    vec_free(&queues->losses);
    arena_free(&queues->copies);
}
