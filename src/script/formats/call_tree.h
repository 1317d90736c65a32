/* Call paths as a tree of names, in which equal paths are one node. A zeroed tree is empty. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "script/place.h"

struct label {
    const char *text;
    uint32_t id; /* counts from 1 */
};

struct call_node {
    struct call_node *parent; /* NULL in a root */
    const struct label *label;
    uint64_t weight; /* for the user to add to */
    uint32_t id, depth;
};

struct call_tree {
    struct strmap labels;
    struct hashmap children; /* by the IDs of parent and label */
    VEC(struct call_node *) nodes;
    struct arena arena;
};

void call_tree_free(struct call_tree *tree);

/* The one label with this TEXT, which is copied. */
const struct label *call_tree_label(struct call_tree *tree, const char *text);

/* The label of a function: NAME, or if that is NULL the file at PLACE in brackets. */
const struct label *call_tree_function(struct call_tree *tree, const char *name, const struct place *place);

/* The node for LABEL under PARENT, which is NULL for a root. */
struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
                                  const struct label *label);
