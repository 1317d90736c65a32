/* The call paths of a profile by function alone, as a flame graph and the lists of callers show them. */
#pragma once

#include "profile/paths.h"

/* FRAME_KINDS in graph.js has the same order. */
enum flame_kind {
    FLAME_FUNCTION,
    FLAME_INLINED,
    FLAME_UNNAMED, /* all code of one file that is in no function */
    FLAME_THREAD,  /* all threads of one name */
};

struct flame_frame {
    enum flame_kind kind;
    const char *name;          /* NULL if it is unnamed */
    struct image *image;       /* or NULL */
    struct function *function; /* whose code it is; or NULL */
    struct hits *totals;       /* of the paths that it is on, each counted once */
};

/* The paths of one event on which one frame calls another, each counted once. Inlining is no call. */
struct flame_call {
    uint32_t caller, callee; /* frames */
    struct cost cost;
    uint32_t open; /* how often it is on the path that is being walked */
};

struct flame_graph {
    uint32_t root; /* 0 if the event has no paths */
    size_t node_count;
    struct hashmap calls; /* both frames -> struct flame_call */
};

/* A zeroed one is empty. */
struct flames {
    struct call_tree tree; /* a root's label is its event, and any other's is its frame */
    struct child_lists children;
    VEC(struct cost) costs; /* of each node with its descendants; but its calls are its own */
    VEC(struct flame_frame) frames;
    VEC(struct flame_graph) graphs; /* by event */
    struct hashmap by_function;     /* its index -> its frame + 1 */
    struct arena arena;
};

void flames_build(struct flames *flames, const struct profile *profile);
void flames_free(struct flames *flames);

/* NULL if FUNCTION is on no path. */
const struct hits *flames_totals(const struct flames *flames, const struct function *function);
