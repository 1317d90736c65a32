#include "flow/timeline.h"

#include "base/search.h"

void timeline_add(struct timeline *timeline, uint64_t time, uint64_t value)
{
    if (timeline->entries.count)
        time = MAX(time, vec_last(&timeline->entries)->time);
    vec_push(&timeline->entries, (struct timeline_entry){time, value});
}

size_t timeline_position(const struct timeline *timeline, uint64_t time)
{
    return partition_point(i, timeline->entries.count, timeline->entries.items[i].time <= time);
}

uint64_t timeline_value(const struct timeline *timeline, uint64_t time, uint64_t initial, uint64_t *until)
{
    size_t position = timeline_position(timeline, time);
    if (position < timeline->entries.count)
        *until = MIN(*until, timeline->entries.items[position].time);
    return position ? timeline->entries.items[position - 1].value : initial;
}

void timeline_free(struct timeline *timeline)
{
    vec_free(&timeline->entries);
}
