/* One event's flame graph and callers as the JSON that graph.js reads. */
#pragma once

#include "annotate/html/flames.h"

/* What a graph had no room for. */
struct graph_omissions {
    size_t frames, calls;
};

/* Adds about SIZE bytes at most, with the heaviest frames and calls. The event must have paths. */
struct graph_omissions json_add_graph(struct text *out, const struct flames *flames, uint32_t event,
                                      size_t size, bool full_paths);
