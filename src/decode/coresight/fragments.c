#include "decode/coresight/fragments.h"

#include "base/search.h"
#include "decode/coresight/frames.h"
#include "perfdata/sample.h"

/* An AUXTRACE record. */
struct container {
    int64_t owner; /* see owner_key() */
    struct auxtrace_record place;
    struct bytes data;
    uint64_t file_offset;
    size_t queue;
};

/* An AUX record. */
struct announcement {
    struct aux_record aux;
    int32_t cpu, pid, tid;
    uint64_t ordinal;
};

/* Names a buffer in a way that both kinds of record allow. */
static int64_t owner_key(int32_t cpu, int32_t tid)
{
    return cpu != -1 ? (uint32_t)cpu : (INT64_C(1) << 32) + (uint32_t)tid;
}

void fragments_observe(struct fragment_table *table, const struct record *record)
{
    struct sample who;
    if (record->type == PERF_RECORD_AUXTRACE) {
        struct auxtrace_record place = record_auxtrace(record);
        vec_push(&table->containers, (struct container){.owner = owner_key(place.cpu, place.tid),
                                                        .place = place,
                                                        .data = record->payload,
                                                        .file_offset = record->offset});
    } else if (sample_parse_identity(record, &who)) {
        vec_push(&table->aux_records,
                 (struct announcement){record_aux(record), who.cpu, who.pid, who.tid, record->ordinal});
    }
}

static int compare_containers(const void *left, const void *right)
{
    const struct container *a = left, *b = right;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    if (a->place.offset != b->place.offset)
        return a->place.offset < b->place.offset ? -1 : 1;
    return COMPARE(a->file_offset, b->file_offset);
}

static int compare_queues(const void *left, const void *right)
{
    const struct fragment_queue *a = left, *b = right;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    int64_t first = owner_key(a->cpu, a->tid), second = owner_key(b->cpu, b->tid);
    return COMPARE(first, second);
}

/* The last container of OWNER that starts before END, or NULL. */
static const struct container *last_before(const struct fragment_table *table, int64_t owner, uint64_t end)
{
    const struct container *all = table->containers.items;
    size_t count =
        partition_point(i, table->containers.count,
                        all[i].owner < owner || (all[i].owner == owner && all[i].place.offset < end));
    return count && all[count - 1].owner == owner ? &all[count - 1] : NULL;
}

/* The bytes of CONTAINER, which may be NULL, that lie from START to END in its buffer's stream. */
static struct bytes overlap(const struct container *container, uint64_t start, uint64_t end)
{
    if (!container)
        return (struct bytes){0};
    uint64_t skip = start - MIN(start, container->place.offset);
    uint64_t stop = MIN(end - MIN(end, container->place.offset), container->data.size);
    return skip < stop ? (struct bytes){container->data.data + skip, stop - skip} : (struct bytes){0};
}

static void add_fragment(struct fragment_table *table, const struct container *container,
                         struct aux_fragment fragment)
{
    struct fragment_queue *queue = &table->queues.items[container->queue];
    fragment.offset = container->place.offset + (uint64_t)(fragment.data.data - container->data.data);
    fragment.container = container->file_offset;
    fragment.began = queue->fragments.count ? vec_last(&queue->fragments)->ended : 0;
    /* Where a snapshot starts in the middle of a fragment, nothing is missing unless one came before it. */
    fragment.lost_before &= queue->fragments.count > 0;
    /* Linux puts a barrier at the start of a sink's buffer that has wrapped. TRUNCATED then means that. */
    if (!fragment.raw && frames_start_with_barrier(fragment.data)) {
        fragment.lost_before = true;
        fragment.lost_after = false;
    }
    queue->size += fragment.data.size;
    vec_push(&queue->fragments, fragment);
}

/* Adds what the buffer of OWNER holds of ANNOUNCED. False if that is nothing. */
static bool cut_fragment(struct fragment_table *table, const struct announcement *announced, int64_t owner)
{
    /* In snapshot mode the offset is that of the end, and the start may have been overwritten. */
    const struct aux_record *aux = &announced->aux;
    bool overwrite = aux->flags & PERF_AUX_FLAG_OVERWRITE;
    uint64_t start = overwrite ? aux->offset - MIN(aux->offset, aux->size) : aux->offset;
    uint64_t end = overwrite ? aux->offset : aux->offset + aux->size;

    const struct container *container = last_before(table, owner, start + 1);
    const struct container *later = last_before(table, owner, end);
    if (overlap(later, start, end).size > overlap(container, start, end).size)
        container = later;
    struct bytes data = overlap(container, start, end);
    if (!data.size)
        return false;
    add_fragment(table, container,
                 (struct aux_fragment){.data = data,
                                       .ended = announced->ordinal,
                                       .cpu = announced->cpu,
                                       .pid = announced->pid,
                                       .tid = announced->tid,
                                       .raw = aux->flags & AUX_FLAG_RAW,
                                       .lost_before = container->place.offset > start,
                                       .lost_after = aux->flags & PERF_AUX_FLAG_TRUNCATED});
    return true;
}

/* An AUX record without trace tells that there was no room for any. False if OWNER has no fragment yet. */
static bool mark_loss(struct fragment_table *table, int64_t owner)
{
    const struct container *container = last_before(table, owner, UINT64_MAX);
    struct fragment_queue *queue = container ? &table->queues.items[container->queue] : NULL;
    if (!queue || !queue->fragments.count)
        return false;
    vec_last(&queue->fragments)->lost_after = true;
    return true;
}

static void place_announcement(struct fragment_table *table, const struct announcement *announced)
{
    int64_t of_cpu = owner_key(announced->cpu, announced->tid), of_thread = owner_key(-1, announced->tid);
    if (!announced->aux.size) {
        if (announced->aux.flags & PERF_AUX_FLAG_TRUNCATED)
            table->unmatched += !mark_loss(table, of_cpu) && !mark_loss(table, of_thread);
    } else if (!cut_fragment(table, announced, of_cpu) && !cut_fragment(table, announced, of_thread)) {
        table->unmatched += !(announced->aux.flags & PERF_AUX_FLAG_OVERWRITE);
    }
}

/* Without AUX records, all that can be done is to take each container as one fragment. */
static void take_whole_containers(struct fragment_table *table)
{
    vec_for_each (container, &table->containers)
        add_fragment(table, container,
                     (struct aux_fragment){.data = container->data,
                                           .ended = UINT64_MAX,
                                           .cpu = container->place.cpu,
                                           .pid = -1,
                                           .tid = container->place.tid});
}

void fragments_arrange(struct fragment_table *table)
{
    vec_sort(&table->containers, compare_containers);
    vec_for_each (container, &table->containers) {
        const struct auxtrace_record *place = &container->place;
        if (container == table->containers.items || container->owner != container[-1].owner)
            vec_push(&table->queues,
                     (struct fragment_queue){.index = place->index, .cpu = place->cpu, .tid = place->tid});
        container->queue = table->queues.count - 1;
    }
    vec_for_each (announced, &table->aux_records)
        place_announcement(table, announced);
    if (!table->aux_records.count)
        take_whole_containers(table);
    vec_sort(&table->queues, compare_queues);
    vec_free(&table->containers);
    vec_free(&table->aux_records);
}

void fragments_free(struct fragment_table *table)
{
    vec_for_each (queue, &table->queues)
        vec_free(&queue->fragments);
    vec_free(&table->queues);
    vec_free(&table->containers);
    vec_free(&table->aux_records);
}
