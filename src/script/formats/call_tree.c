#include "script/formats/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
    strmap_free(&tree->labels);
    hashmap_free(&tree->children);
    vec_free(&tree->nodes);
    arena_free(&tree->arena);
}

const struct label *call_tree_label(struct call_tree *tree, const char *text)
{
    struct label *label = strmap_get(&tree->labels, text);
    if (!label) {
        label = arena_alloc(&tree->arena, sizeof(*label));
        *label = (struct label){arena_strdup(&tree->arena, text), (uint32_t)tree->labels.count + 1};
        strmap_put(&tree->labels, label->text, label);
    }
    return label;
}

const struct label *call_tree_function(struct call_tree *tree, const char *name, const struct place *place)
{
    if (name)
        return call_tree_label(tree, name);
    const char *file = place->mapping ? image_short_name(place->mapping->image) : "unknown";
    CLEANUP(text_free) struct text text = {0};
    text_printf(&text, file[0] == '[' ? "%s" : "[%s]", file);
    return call_tree_label(tree, text_string(&text));
}

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent, const struct label *label)
{
    uint64_t key = (uint64_t)(parent ? parent->id : 0) << 32 | label->id;
    struct call_node *node = hashmap_get(&tree->children, key);
    if (!node) {
        node = arena_alloc(&tree->arena, sizeof(*node));
        *node = (struct call_node){parent, label, .id = (uint32_t)tree->nodes.count + 1,
                                   .depth = parent ? parent->depth + 1 : 0};
        vec_push(&tree->nodes, node);
        hashmap_put(&tree->children, key, node);
    }
    return node;
}
