#include "profile/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
    vec_free(&tree->nodes);
    vec_free(&tree->labels);
    strmap_free(&tree->label_numbers);
    free(tree->children);
    arena_free(&tree->arena);
}

uint32_t call_tree_label(struct call_tree *tree, const char *text)
{
    uintptr_t label = (uintptr_t)strmap_get(&tree->label_numbers, text);
    if (!label) {
        label = MAX(tree->labels.count, 1);
        vec_reach(&tree->labels, label);
        tree->labels.items[label] = arena_strdup(&tree->arena, text);
        strmap_put(&tree->label_numbers, tree->labels.items[label], (void *)label);
    }
    return (uint32_t)label;
}

uint32_t call_tree_function(struct call_tree *tree, struct place place)
{
    if (place.symbol)
        return call_tree_label(tree, symbol_name(place.symbol));
    const char *file = place.mapping ? image_short_name(place.mapping->image) : "unknown";
    CLEANUP(text_free) struct text text = {0};
    text_printf(&text, file[0] == '[' ? "%s" : "[%s]", file);
    return call_tree_label(tree, text_string(&text));
}

/* The slot of that node, or the free one where it belongs. */
static uint32_t *find_slot(const struct call_tree *tree, uint32_t parent, uint32_t label)
{
    for (size_t i = (size_t)hash_u64((uint64_t)parent << 32 | label);; i++) {
        uint32_t *slot = &tree->children[i & (tree->capacity - 1)];
        if (!*slot || (tree->nodes.items[*slot].parent == parent && tree->nodes.items[*slot].label == label))
            return slot;
    }
}

static void grow(struct call_tree *tree)
{
    if (tree->nodes.count > UINT32_MAX / 2)
        out_of_memory();
    vec_reach(&tree->nodes, 0);
    free(tree->children);
    tree->capacity = MAX(tree->capacity * 2, 1024);
    tree->children = xcalloc(tree->capacity, sizeof(*tree->children));
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        *find_slot(tree, tree->nodes.items[node].parent, tree->nodes.items[node].label) = node;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    if (UNLIKELY(tree->nodes.count >= tree->capacity / 2))
        grow(tree);
    uint32_t *slot = find_slot(tree, parent, label);
    if (!*slot) {
        *slot = (uint32_t)tree->nodes.count;
        vec_push(&tree->nodes, (struct call_node){parent, label});
    }
    return *slot;
}

struct child_lists call_tree_list_children(const struct call_tree *tree)
{
    size_t count = tree->nodes.count;
    struct child_lists lists = {xcalloc(count + 2, sizeof(uint32_t)), xcalloc(count, sizeof(uint32_t))};
    for (uint32_t node = 1; node < count; node++)
        lists.starts[call_tree_parent(tree, node)]++;
    for (size_t node = 1; node <= count; node++)
        lists.starts[node] += lists.starts[node - 1];
    for (uint32_t node = 1; node < count; node++)
        lists.nodes[--lists.starts[call_tree_parent(tree, node)]] = node;
    return lists;
}

void child_lists_free(struct child_lists *lists)
{
    free(lists->starts);
    free(lists->nodes);
}
