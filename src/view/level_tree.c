#include "view/level_tree.h"

#include "base/search.h"

enum {
    LEAF_CHANGES = 64,
};

static struct level_range join(struct level_range a, struct level_range b)
{
    return (struct level_range){MIN(a.low, b.low), MAX(a.high, b.high)};
}

void level_tree_build(struct level_tree *tree)
{
    const struct level_change *changes = tree->changes.items;
    for (tree->leaves = 1; tree->leaves * LEAF_CHANGES < tree->changes.count;)
        tree->leaves *= 2;
    tree->nodes = xreallocarray(tree->nodes, 2 * tree->leaves, sizeof(*tree->nodes));
    for (size_t leaf = 0; leaf < tree->leaves; leaf++) {
        struct level_range range = {INT32_MAX, INT32_MIN};
        for (size_t i = leaf * LEAF_CHANGES; i < MIN((leaf + 1) * LEAF_CHANGES, tree->changes.count); i++)
            range = join(range, (struct level_range){changes[i].level, changes[i].level});
        tree->nodes[tree->leaves + leaf] = range;
    }
    for (size_t node = tree->leaves - 1; node; node--)
        tree->nodes[node] = join(tree->nodes[2 * node], tree->nodes[2 * node + 1]);
}

void level_tree_free(struct level_tree *tree)
{
    vec_free(&tree->changes);
    free(tree->nodes);
}

const struct level_change *level_tree_at(const struct level_tree *tree, uint64_t offset)
{
    const struct level_change *changes = tree->changes.items;
    return &changes[partition_point(i, tree->changes.count, changes[i].offset <= offset) - 1];
}

/* Looks from INDEX to the edge of its leaf. */
static const struct level_change *find_in_leaf(const struct level_tree *tree, size_t index,
                                               struct level_range range, bool backwards)
{
    for (const size_t leaf = index / LEAF_CHANGES;
         index / LEAF_CHANGES == leaf && index < tree->changes.count; index += backwards ? SIZE_MAX : 1)
        if (level_is_outside(range, tree->changes.items[index].level))
            return &tree->changes.items[index];
    return NULL;
}

static bool leaves_range(const struct level_tree *tree, size_t node, struct level_range range)
{
    return tree->nodes[node].low < range.low || tree->nodes[node].high > range.high;
}

const struct level_change *level_tree_find(const struct level_tree *tree, const struct level_change *from,
                                           struct level_range range, bool backwards)
{
    const size_t index = (size_t)(from - tree->changes.items);
    const struct level_change *found = find_in_leaf(tree, index, range, backwards);
    if (found)
        return found;
    size_t node = tree->leaves + index / LEAF_CHANGES;
    while (node > 1 && (node % 2 != backwards || !leaves_range(tree, node ^ 1, range)))
        node /= 2;
    if (node == 1)
        return NULL;
    for (node ^= 1; node < tree->leaves;) {
        node = 2 * node + backwards;
        node ^= !leaves_range(tree, node, range);
    }
    return find_in_leaf(tree, (node - tree->leaves) * LEAF_CHANGES + (backwards ? LEAF_CHANGES - 1 : 0),
                        range, backwards);
}
