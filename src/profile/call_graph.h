/* The call graph of one entry of a report. Only the branches that are looked at are worked out. */
#pragma once

#include "profile/ranking.h"

enum graph_kind {
    /* As in perf, these hold the whole chains of the entry's own samples, and its callees' from the entry on.
     */
    GRAPH_FROM_OUTSIDE,
    GRAPH_FROM_INSIDE,
    /* These begin next to the entry, and hold all that it is ranked by. */
    GRAPH_OF_CALLERS,
    GRAPH_OF_CALLEES,
};

/* Which of the samples at and under a node are meant. */
enum graph_share {
    SHARE_GIVEN, /* the way leads outward, so they stay the same */
    SHARE_OWN,   /* those of the entry itself */
    SHARE_OTHERS,
    SHARE_ALL,
};

struct graph_member {
    uint32_t node, kin;
    enum graph_share share;
    struct cost cost;
};

/* The nodes that the same functions lead to. */
struct graph_branch {
    const struct location *location; /* NULL in the trunk */
    uint64_t name_hash;              /* tells it again in a later graph */
    struct cost cost;
    const struct graph_member *members;
    size_t member_count;
    struct graph_branch *children; /* hottest first; see graph_children() */
    size_t child_count;
    bool has_children; /* they have been worked out */
    bool is_unfolded;  /* for a viewer */
};

struct call_graph {
    const struct ranking *ranking;
    const struct entry *entry;
    struct cost
        *own_before; /* for each of the entry's nodes, and after the last: the own cost of those before */
    struct graph_branch trunk;
    struct arena arena;
};

void call_graph_open(struct call_graph *graph, const struct ranking *ranking, const struct entry *entry,
                     enum graph_kind kind);
void call_graph_free(struct call_graph *graph);

/* Works out the children of BRANCH, and returns how many there are. */
size_t graph_children(struct call_graph *graph, struct graph_branch *branch);
