/* An entry's call graph as text, in the layouts of perf report -g. */
#pragma once

#include "profile/call_graph.h"

struct graph_options {
    enum graph_layout {
        LAYOUT_NO_GRAPH,
        LAYOUT_TREE,
        LAYOUT_FLAT,
        LAYOUT_FOLDED,
    } layout;
    bool from_callee;   /* chains begin with their innermost function */
    double threshold;   /* the least percentage of a branch or a chain */
    size_t most_chains; /* of a flat or folded graph; 0 is all */
    enum graph_value {
        GRAPH_PERCENT,
        GRAPH_PERIOD,
        GRAPH_COUNT,
    } value;
};

void print_graph(const struct ranking *ranking, const struct entry *entry,
                 const struct graph_options *options, struct text *out);
