#include "perfdata/events.h"

#include "perfdata/bounds.h"
#include "perfdata/layout.h"

struct perf_event_attr attr_read(struct reader reader)
{
    struct perf_event_attr attr = {0};
    memcpy(&attr, reader.next, MIN(reader_left(&reader), sizeof(attr)));
    if (reader.swap)
        layout_swap_attr((uint8_t *)&attr, sizeof(attr));
    return attr;
}

bool event_table_add_id(struct event_table *table, const struct event *event, uint64_t id)
{
    if (table->by_id.count >= MAX_EVENT_IDS && !hashmap_get(&table->by_id, id))
        return false;
    hashmap_put(&table->by_id, id, (void *)event);
    return true;
}

/* Where the ID lies in a sample, or 0. All events agree on that, so FIRST speaks for them. */
static size_t sample_id_position(const struct event *first)
{
    uint64_t type = first->attr.sample_type;
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return RECORD_HEADER_SIZE;
    return type & PERF_SAMPLE_ID ? RECORD_HEADER_SIZE + fields_size(type & before) : 0;
}

/* One of the bits after read_format, for those that the system's header may have no name for. */
static bool attr_flag(const struct perf_event_attr *attr, unsigned place)
{
    uint64_t flags;
    memcpy(&flags, (const char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(flags),
           sizeof(flags));
    return flags >> (HOST_IS_BIG_ENDIAN ? 63 - place : place) & 1;
}

/* ATTR is as it was written, so its bit fields start at either end of their first byte. */
static bool pauses_trace(struct reader attr)
{
    read_bytes(&attr, offsetof(struct perf_event_attr, aux_sample_size) + sizeof(uint32_t));
    return read_u8(&attr) >> (attr.swap != HOST_IS_BIG_ENDIAN ? 7 - AUX_ACTION_PAUSE : AUX_ACTION_PAUSE) & 1;
}

struct error *event_table_add(struct event_table *table, struct reader attr, struct reader ids)
{
    size_t id_count = reader_left(&ids) / sizeof(uint64_t);
    if (table->events.count >= MAX_EVENTS)
        return error_new(ERROR_UNSUPPORTED, "it has more events than the limit of %d", MAX_EVENTS);
    if (id_count > MAX_EVENT_IDS - table->id_count)
        return error_new(ERROR_UNSUPPORTED, "it has more event IDs than the limit of %d", MAX_EVENT_IDS);
    table->id_count += id_count;

    struct event *event = arena_alloc(&table->arena, sizeof(*event));
    uint64_t *list = arena_alloc(&table->arena, id_count * sizeof(*list));
    *event = (struct event){.attr = attr_read(attr),
                            .index = (uint32_t)table->events.count,
                            .ids = list,
                            .id_count = id_count,
                            .swapped = attr.swap};
    event->defers_callchains = attr_flag(&event->attr, ATTR_FLAG_DEFER_CALLCHAIN);
    event->pauses_trace = pauses_trace(attr);
    for (size_t i = 0; i < id_count; i++) {
        list[i] = read_u64(&ids);
        event_table_add_id(table, event, list[i]);
    }
    vec_push(&table->events, event);
    table->last_id = 0;
    table->last_event = table->events.items[0];
    if (event != table->last_event)
        table->sample_id_position = sample_id_position(table->last_event);
    return NULL;
}

void event_table_free(struct event_table *table)
{
    vec_free(&table->events);
    hashmap_free(&table->by_id);
    arena_free(&table->arena);
}

/* Where the ID lies in RECORD, which is no sample; 0 if there is none. */
static size_t id_position(const struct event *first, const struct record *record, bool swap)
{
    uint64_t type = first->attr.sample_type;
    if (!first->attr.sample_id_all)
        return 0;
    uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t back = type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : fields_size(type & from_id);
    size_t end = layout_identity_end(record, first, swap);
    return end >= back + RECORD_HEADER_SIZE ? end - back : 0;
}

const struct event *event_table_search(struct event_table *table, const struct record *record, bool swap)
{
    const struct event *first = table->events.items[0];
    size_t position = table->sample_id_position;
    if (position && record->type != PERF_RECORD_SAMPLE)
        position = id_position(first, record, swap);
    if (!position)
        return first;
    struct reader reader = reader_make(record->bytes.data, record->bytes.size, swap);
    read_bytes(&reader, position);
    uint64_t id = read_u64(&reader);
    /* The records that perf makes up at the start have ID zero. */
    if (!id)
        return first;
    const struct event *event = hashmap_get(&table->by_id, id);
    if (!event)
        return NULL;
    table->last_id = id;
    table->last_event = event;
    return event;
}
