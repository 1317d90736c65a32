/*
 * Call paths as a tree of labels, in which equal paths are one node. There can be tens of millions, so nodes
 * and labels go by numbers, which count from 1. A zeroed tree is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/vec.h"
#include "resolve/place.h"

struct call_node {
    uint32_t parent; /* 0 in a root */
    uint32_t label;  /* from call_tree_label(), or any number of the user's */
    uint64_t weight; /* for the user to add to */
};

struct call_tree {
    VEC(struct call_node) nodes; /* the first is not used */
    VEC(const char *) labels;    /* likewise */
    struct strmap label_numbers;
    uint32_t *children; /* a hash table of nodes, by parent and label */
    size_t capacity;
    struct arena arena;
};

void call_tree_free(struct call_tree *tree);

/* The one label with this TEXT, which is copied. */
uint32_t call_tree_label(struct call_tree *tree, const char *text);

/* The label of the function at PLACE: its symbol, or else its file in brackets. */
uint32_t call_tree_function(struct call_tree *tree, struct place place);

/* The node for LABEL under PARENT, which is 0 for a root. It has a higher number than its parent. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label);

/* The children of each node lie together in `nodes`, from its entry in `starts` up to the next node's. */
struct child_lists {
    uint32_t *starts, *nodes;
};

struct child_lists call_tree_list_children(const struct call_tree *tree);
void child_lists_free(struct child_lists *lists);

static inline uint32_t call_tree_parent(const struct call_tree *tree, uint32_t node)
{
    return tree->nodes.items[node].parent;
}

static inline const char *call_tree_name(const struct call_tree *tree, uint32_t node)
{
    return tree->labels.items[tree->nodes.items[node].label];
}
