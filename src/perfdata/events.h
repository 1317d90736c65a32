/* A recording's events, and which of them a record belongs to. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/reader.h"
#include "base/vec.h"
#include "perfdata/recording.h"

/* A zeroed one is empty. */
struct event_table {
    VEC(struct event *) events;
    struct hashmap by_id;
    size_t id_count;
    size_t sample_id_position;      /* where a sample has its ID; 0 if it has none, or there is one event */
    uint64_t last_id;               /* the ID last looked up, or 0... */
    const struct event *last_event; /* ...and its event */
    struct arena arena;
};

/* Reads an attribute of any size and byte order, which is all that READER holds. */
struct perf_event_attr attr_read(struct reader reader);

/* Adds an event with the IDs that IDS holds. */
MUST_USE struct error *event_table_add(struct event_table *table, struct reader attr, struct reader ids);

/* Gives EVENT one more ID. Returns false if there are too many. */
bool event_table_add_id(struct event_table *table, const struct event *event, uint64_t id);

void event_table_free(struct event_table *table);

/* The event of a record that the kernel wrote, or NULL if its ID is unknown. SWAP tells its byte order. */
const struct event *event_table_search(struct event_table *table, const struct record *record, bool swap);

/* The same, but quick for a sample with the ID of the one before, as in a run from one CPU. */
static inline const struct event *event_table_find(struct event_table *table, const struct record *record,
                                                   bool swap)
{
    uint64_t id = 0;
    size_t position = table->sample_id_position;
    if (record->type != PERF_RECORD_SAMPLE || swap || record->bytes.size < position + sizeof(id))
        return event_table_search(table, record, swap);
    if (position)
        memcpy(&id, record->bytes.data + position, sizeof(id));
    return LIKELY(id == table->last_id) ? table->last_event : event_table_search(table, record, swap);
}
