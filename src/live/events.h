/* The events that a live view can sample, by perf's names. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>

struct live_event {
    struct perf_event_attr attr; /* its type, its configuration and its modifiers */
    bool is_default;             /* nobody chose it, so another may take its place */
    bool has_levels;             /* :u or :k was given */
};

typedef VEC(struct live_event) live_events;

/* Appends the events in LIST, which has commas. */
MUST_USE struct error *live_events_parse(const char *list, live_events *events);

/* The name of EVENT, to be freed. */
char *live_event_name(const struct live_event *event);
