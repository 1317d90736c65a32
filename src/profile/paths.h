/*
 * What a recording says about each call path. A root of the tree stands for a context, and every other node
 * for a location, from the outermost caller inward. A node has a higher number than its parent, and node 0 is
 * none. A zeroed one is empty.
 */
#pragma once

#include "profile/call_tree.h"
#include "profile/profile.h"

/* In a trace, each instruction is a sample with a period of 1. Only a trace has calls and nanoseconds. */
struct cost {
    uint64_t samples, period, calls, time;
};

static inline void cost_add(struct cost *sum, struct cost more)
{
    *sum = (struct cost){sum->samples + more.samples, sum->period + more.period, sum->calls + more.calls,
                         sum->time + more.time};
}

static inline struct cost cost_without(struct cost whole, struct cost part)
{
    return (struct cost){whole.samples - part.samples, whole.period - part.period, whole.calls - part.calls,
                         whole.time - part.time};
}

/* A function, or an address that lies in none. Where lines are told apart, it is one line of a function. */
struct location {
    struct image *image;         /* or NULL */
    const struct symbol *symbol; /* or NULL */
    const char *inlined;         /* the name of a function that was inlined in that one; or NULL */
    const char *file;            /* or NULL */
    uint64_t line;
    uint64_t address; /* to be shown where there is no symbol, or no line that was asked for; else 0 */
    uint64_t bias;    /* from that to the address at run time, where perf's habits tell those apart; else 0 */

    /* The rest follows from that. */
    struct function *function; /* in the profile, if there is a symbol */
    uint32_t kin;              /* the first location that a call graph shows as the same */
    bool kernel;
    bool passes; /* the filters on addresses, and so can be an entry */
};

/* What samples have in common beside their addresses. What nobody has asked for is zero. */
struct path_context {
    const char *comm;
    uint64_t time; /* at which its interval begins */
    int32_t pid, tid, cpu;
    uint32_t event; /* its index */
    /* Of an entry of a branch stack. */
    uint32_t from, to; /* locations */
    uint32_t cycles;
    uint32_t prediction; /* BRANCH_PREDICTED, BRANCH_MISPREDICTED or neither */
};

struct paths {
    struct call_tree tree;
    VEC(struct cost) costs; /* of each node by itself, without its descendants */
    VEC(struct path_context) contexts;
    VEC(struct location) locations; /* the first is not used */
    struct hits *left_out;          /* by the filters on threads, which leave the totals alone */
    uint64_t lost_samples;
    bool has_stacks, has_calls, has_times;

    struct hashmap context_numbers,
        location_numbers;        /* by a hash of their contents, or the next free number */
    struct strmap inlined_names; /* the first location of each */
    struct hashmap comms;        /* the latest of each thread */
};

void paths_free(struct paths *paths);

/* The root for CONTEXT. */
uint32_t paths_root(struct paths *paths, const struct path_context *context);

/* The number of the location that equals LOCATION, which is added if it is new. That sets its `kin`. */
uint32_t paths_location(struct paths *paths, const struct location *location);

/* The label of a node for LOCATION. One that is APART is a sample's own address, and no part of its chain. */
static inline uint32_t paths_label(uint32_t location, bool apart)
{
    return location << 1 | apart;
}

static inline bool node_is_root(const struct paths *paths, uint32_t node)
{
    return !call_tree_parent(&paths->tree, node);
}

static inline const struct path_context *root_context(const struct paths *paths, uint32_t root)
{
    return &paths->contexts.items[paths->tree.nodes.items[root].label];
}

/* These three take a node that is no root. */

static inline uint32_t node_location_number(const struct paths *paths, uint32_t node)
{
    return paths->tree.nodes.items[node].label >> 1;
}

static inline const struct location *node_location(const struct paths *paths, uint32_t node)
{
    return &paths->locations.items[node_location_number(paths, node)];
}

/* Such a node has no children. */
static inline bool node_is_apart(const struct paths *paths, uint32_t node)
{
    return paths->tree.nodes.items[node].label & 1;
}

static inline struct cost node_cost(const struct paths *paths, uint32_t node)
{
    return node < paths->costs.count ? paths->costs.items[node] : (struct cost){0};
}

/* The same to add to, until the next call. */
static inline struct cost *paths_cost(struct paths *paths, uint32_t node)
{
    vec_reach(&paths->costs, node);
    return &paths->costs.items[node];
}

/* Appends the name that a call graph has for LOCATION, unescaped. */
void location_write_name(const struct location *location, struct text *out);
