#include "perfdata/counters.h"

#include "perfdata/layout.h"
#include "perfdata/records.h"
#include "perfdata/sample.h"

static uint64_t *last_value(struct counter_values *values, uint64_t id)
{
    uint64_t *value = hashmap_get(values->last, id);
    if (!value)
        hashmap_put(values->last, id, value = arena_zalloc(&values->arena, sizeof(*value)));
    return value;
}

bool counters_next(struct counter_values *values, const struct event_table *events, struct record *record)
{
    if (!reader_left(&values->left))
        return false;
    struct read_layout layout = layout_of_read(values->sample.event->attr.read_format);
    while (reader_left(&values->left)) {
        const uint64_t *words = (const void *)read_bytes(&values->left, layout.stride);
        uint64_t id = words[layout.id / sizeof(uint64_t)];
        const struct event *event = hashmap_get(&events->by_id, id);
        if (!event)
            continue;
        uint64_t *last = last_value(values, id);
        /* A thread's count falls only if another has taken its number unseen, as execve() may do. */
        bool restarted = words[0] < *last && values->last != &values->shared;
        uint64_t period = words[0] - (restarted ? 0 : *last);
        *last = words[0];
        if (!period)
            continue;
        *record = values->sample;
        record->event = event;
        record->counter =
            (struct counter_reading){values->sample.event, id, period, values->sample.counter.repeat};
        values->sample.counter.repeat = true;
        return true;
    }
    return false;
}

static struct hashmap *values_for(struct counter_values *values, const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    if (!attr->inherit || !(attr->sample_type & PERF_SAMPLE_TID))
        return &values->shared;
    struct hashmap *own = hashmap_get(&values->threads, (uint32_t)sample->tid);
    if (!own)
        hashmap_put(&values->threads, (uint32_t)sample->tid,
                    own = arena_zalloc(&values->arena, sizeof(*own)));
    return own;
}

static void start_thread(struct counter_values *values, int32_t tid)
{
    const struct hashmap *earlier = hashmap_get(&values->threads, (uint32_t)tid);
    if (!earlier)
        return;
    map_for_each (slot, earlier)
        *(uint64_t *)slot->value = 0;
}

void counters_split(struct counter_values *values, const struct event_table *events, struct record *record)
{
    if (record->type == PERF_RECORD_FORK)
        start_thread(values, record_task(record).tid);
    if (record->type != PERF_RECORD_SAMPLE || !(record->event->attr.sample_type & PERF_SAMPLE_READ))
        return;
    struct read_layout layout = layout_of_read(record->event->attr.read_format);
    struct sample sample;
    if (!layout.id || !sample_parse(record, &sample))
        return;
    values->sample = *record;
    values->last = values_for(values, &sample);
    values->left =
        reader_make(sample.read_values.data + layout.first, sample.read_values.size - layout.first, false);
    if (!counters_next(values, events, record))
        record->type = RECORD_EMPTY_SAMPLE;
}

void counters_free(struct counter_values *values)
{
    map_for_each (slot, &values->threads)
        hashmap_free(slot->value);
    hashmap_free(&values->threads);
    hashmap_free(&values->shared);
    arena_free(&values->arena);
}
