#include "session/gap_counts.h"

#include <inttypes.h>

void count_gaps(gap_counts *gaps, const struct cursor_entry *entry)
{
    const struct flow_item *items = entry->batch->flow.items.items;
    for (const struct flow_item *item = items + entry->first; item < items + entry->end; item++) {
        if (item->kind != FLOW_GAP || item->hidden)
            continue;
        size_t i = 0;
        while (i < gaps->count && gaps->items[i].reason != item->event->reason)
            i++;
        if (i == gaps->count)
            vec_push(gaps, (struct gap_count){item->event->reason});
        gaps->items[i].count++;
    }
}

void warn_of_gaps(const gap_counts *gaps, struct warnings *warnings)
{
    vec_for_each (gap, gaps)
        warnings_add(warnings, WARNING_TRACE_GAPS, gap->reason->remedy,
                     "the trace has %" PRIu64 " gap%s (%s): %s", gap->count, gap->count == 1 ? "" : "s",
                     gap_perf_message(gap->reason), gap->reason->cause);
}
