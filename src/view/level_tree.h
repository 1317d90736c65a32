/* Finds the nearest change of level that leaves a range in logarithmic time, however deep a recursion is. */
#pragma once

#include "view/levels.h"

struct level_range {
    int32_t low, high;
};

static inline bool level_is_outside(struct level_range range, int32_t level)
{
    return level < range.low || level > range.high;
}

/* A zeroed one is empty. Add the changes, and then build it. */
struct level_tree {
    VEC(struct level_change) changes; /* each differs from the one before */
    struct level_range *nodes;        /* node N covers 2N and 2N+1, and the last half some changes each */
    size_t leaves;
};

void level_tree_build(struct level_tree *tree);
void level_tree_free(struct level_tree *tree);

/* The lowest and the highest of all. */
static inline struct level_range level_tree_range(const struct level_tree *tree)
{
    return tree->nodes[1];
}

/* The change that holds for the instruction at OFFSET. */
const struct level_change *level_tree_at(const struct level_tree *tree, uint64_t offset);

/* The nearest change from FROM on, in that direction, that lies outside RANGE; or NULL. */
const struct level_change *level_tree_find(const struct level_tree *tree, const struct level_change *from,
                                           struct level_range range, bool backwards);
