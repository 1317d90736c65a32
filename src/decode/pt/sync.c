#include "decode/pt/sync.h"

#include "decode/pt/clock.h"
#include "decode/pt/scan.h"

enum {
    /* perf pads each buffer with zeros to a multiple of eight bytes. */
    MOST_PADDING = 7,
};

/* Finds the TSC packet that belongs to the PSB at START. Returns the place after it, or NULL. */
static const uint8_t *sync_time(const uint8_t *start, const uint8_t *end, uint64_t *tsc)
{
    for (struct pt_cursor cursor = {start + PT_PSB_SIZE, end};;) {
        struct pt_packet packet = pt_next_packet(&cursor);
        if (packet.type == PT_TSC) {
            *tsc = packet.payload;
            return cursor.next;
        }
        if (packet.type != PT_FUP && !(PT_TYPE_BIT(packet.type) & PT_STATUS_TYPES))
            return NULL;
    }
}

/* Drops the start of NEXT up to SAME, from where it repeats the rest of a buffer, OLD. False if it is
 * shorter. */
static bool drop_repeat(struct bytes *next, const uint8_t *same, struct bytes old)
{
    size_t left = (size_t)(next->data + next->size - same), length = old.size - MIN(old.size, MOST_PADDING);
    if (left < length)
        return false;
    while (length < MIN(old.size, left) && same[length] == old.data[length])
        length++;
    *next = (struct bytes){same + length, left - length};
    return true;
}

static bool trim_by_time(struct bytes previous, struct bytes *next)
{
    const uint8_t *old_end = previous.data + previous.size, *end = next->data + next->size, *old_rest = NULL;
    uint64_t old_tsc = 0, tsc;
    /* The last PSB may have been cut off before its time stamp. */
    for (const uint8_t *psb = old_end; !old_rest && (psb = pt_find_last_psb(previous.data, psb));)
        old_rest = sync_time(psb, old_end, &old_tsc);
    if (!old_rest)
        return false;

    for (const uint8_t *psb = next->data; psb < end; psb = pt_find_psb(psb + PT_PSB_SIZE, end)) {
        const uint8_t *rest = sync_time(psb, end, &tsc);
        if (rest && tsc == old_tsc &&
            drop_repeat(next, rest, (struct bytes){old_rest, (size_t)(old_end - old_rest)}))
            return true;
        if (rest && pt_widen_tsc(tsc, old_tsc) > old_tsc) {
            *next = (struct bytes){psb, (size_t)(end - psb)};
            return false;
        }
    }
    next->size = 0;
    return false;
}

static bool trim_by_content(struct bytes previous, struct bytes *next)
{
    const uint8_t *old_end = previous.data + previous.size;
    for (const uint8_t *psb = pt_find_psb(previous.data, old_end); psb < old_end;
         psb = pt_find_psb(psb + PT_PSB_SIZE, old_end)) {
        struct bytes old = {psb, (size_t)(old_end - psb)};
        size_t certain = old.size - MOST_PADDING;
        if (certain <= next->size && memcmp(psb, next->data, certain) == 0)
            return drop_repeat(next, next->data, old);
    }
    return false;
}

bool pt_trim_overlap(const void *config, struct bytes previous, struct bytes *next)
{
    const uint8_t *end = next->data + next->size, *first = pt_find_psb(next->data, end);
    *next = (struct bytes){first, (size_t)(end - first)};
    if (!next->size)
        return false;
    return ((const struct pt_config *)config)->has_tsc ? trim_by_time(previous, next)
                                                       : trim_by_content(previous, next);
}

uint64_t pt_next_sync(const struct aux_queue *queue, uint64_t offset)
{
    for (size_t i = offset < queue->size ? aux_queue_buffer_at(queue, offset) : SIZE_MAX;
         i < queue->buffers.count; i++) {
        const struct aux_buffer *buffer = &queue->buffers.items[i];
        const uint8_t *end = buffer->data.data + buffer->data.size;
        const uint8_t *psb =
            pt_find_psb(buffer->data.data + (MAX(offset, buffer->offset) - buffer->offset), end);
        if (psb < end)
            return buffer->offset + (uint64_t)(psb - buffer->data.data);
    }
    return queue->size;
}

uint64_t pt_previous_sync(const struct aux_queue *queue, uint64_t offset)
{
    for (size_t i = aux_queue_buffer_at(queue, offset) + 1; i-- > 0;) {
        const struct aux_buffer *buffer = &queue->buffers.items[i];
        struct bytes part = bytes_from(buffer->data, 0, offset - buffer->offset + PT_PSB_SIZE);
        const uint8_t *psb = pt_find_last_psb(part.data, part.data + part.size);
        if (psb)
            return buffer->offset + (uint64_t)(psb - part.data);
    }
    return 0;
}

static bool sync_is_before(const struct aux_queue *queue, const struct pt_config *config, uint64_t offset,
                           uint64_t time)
{
    const struct aux_buffer *buffer = &queue->buffers.items[aux_queue_buffer_at(queue, offset)];
    uint64_t tsc;
    return sync_time(buffer->data.data + (offset - buffer->offset), buffer->data.data + buffer->data.size,
                     &tsc) &&
           tsc_to_time(&config->scale, pt_widen_tsc(tsc, buffer->reference)) < time;
}

uint64_t pt_last_sync_before(const struct aux_queue *queue, const struct pt_config *config, uint64_t offset,
                             uint64_t time)
{
    uint64_t found = UINT64_MAX;
    for (uint64_t low = offset, high = queue->size; low < high;) {
        uint64_t middle = low + (high - low) / 2, sync = pt_next_sync(queue, middle);
        if (sync < high && sync_is_before(queue, config, sync, time)) {
            found = sync;
            low = sync + PT_PSB_SIZE;
        } else {
            high = middle;
        }
    }
    return found;
}
