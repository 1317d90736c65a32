#include "machine/space.h"

/* A node of an AVL tree. */
struct space {
    uint64_t start; /* of its mapping */
    const struct space *child[2];
    const struct mapping *mapping;
    uint32_t height, edition;
};

enum side {
    LEFT,
    RIGHT
};

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    const struct mapping *found = NULL;
    while (space) {
        bool after = address >= space->start;
        found = after ? space->mapping : found;
        space = space->child[after];
    }
    return found && address < found->end ? found : NULL;
}

const struct mapping *space_next(const struct space *space, uint64_t address)
{
    const struct mapping *found = NULL;
    while (space) {
        bool after = address >= space->mapping->end;
        found = after ? found : space->mapping;
        space = space->child[after];
    }
    return found;
}

static uint32_t height(const struct space *node)
{
    return node ? node->height : 0;
}

static struct space *writable(struct space_maker *maker, const struct space *node)
{
    if (node->edition == maker->edition)
        return (struct space *)node;
    struct space *copy = arena_copy(&maker->arena, node, sizeof(*node));
    copy->edition = maker->edition;
    return copy;
}

static struct space *measure(struct space *node)
{
    node->height = MAX(height(node->child[LEFT]), height(node->child[RIGHT])) + 1;
    return node;
}

/* Lifts NODE's child on SIDE above it. */
static struct space *rotate(struct space_maker *maker, struct space *node, enum side side)
{
    struct space *lifted = writable(maker, node->child[side]);
    node->child[side] = lifted->child[!side];
    lifted->child[!side] = measure(node);
    return measure(lifted);
}

static struct space *balance(struct space_maker *maker, struct space *node)
{
    enum side heavy = height(node->child[RIGHT]) > height(node->child[LEFT]) ? RIGHT : LEFT;
    const struct space *child = node->child[heavy];
    if (!child || child->height <= height(node->child[!heavy]) + 1)
        return measure(node);
    if (height(child->child[!heavy]) > height(child->child[heavy]))
        node->child[heavy] = rotate(maker, writable(maker, child), !heavy);
    return rotate(maker, node, heavy);
}

/* Adds MAPPING, or lets it replace the one with the same start. */
static struct space *insert(struct space_maker *maker, const struct space *tree,
                            const struct mapping *mapping)
{
    if (!tree) {
        struct space leaf = {mapping->start, .mapping = mapping, .height = 1, .edition = maker->edition};
        return arena_copy(&maker->arena, &leaf, sizeof(leaf));
    }
    struct space *node = writable(maker, tree);
    bool after = mapping->start > node->start;
    if (mapping->start == node->start)
        node->mapping = mapping;
    else
        node->child[after] = insert(maker, node->child[after], mapping);
    return balance(maker, node);
}

/* TREE must have a mapping with this START. */
static const struct space *erase(struct space_maker *maker, const struct space *tree, uint64_t start)
{
    if (tree->start == start && (!tree->child[LEFT] || !tree->child[RIGHT]))
        return tree->child[tree->child[LEFT] ? LEFT : RIGHT];
    struct space *node = writable(maker, tree);
    bool after = start >= node->start;
    if (start == node->start) {
        node->mapping = space_next(node->child[RIGHT], 0);
        start = node->start = node->mapping->start;
    }
    node->child[after] = erase(maker, node->child[after], start);
    return balance(maker, node);
}

static bool same_mapping(const struct full_mapping *a, const struct full_mapping *b)
{
    return a->mapping.start == b->mapping.start && a->mapping.end == b->mapping.end &&
           a->mapping.offset == b->mapping.offset && a->mapping.image == b->mapping.image &&
           a->patch == b->patch && a->tentative == b->tentative;
}

static const struct mapping *intern(struct space_maker *maker, struct full_mapping wanted)
{
    const struct mapping *mapping = &wanted.mapping;
    uint64_t parts[] = {mapping->start, mapping->end, mapping->offset, (uintptr_t)mapping->image,
                        (uintptr_t)wanted.patch};
    uint64_t key = hash_bytes(parts, sizeof(parts));
    struct full_mapping *known;
    while ((known = hashmap_get(&maker->mappings, key)) && !same_mapping(known, &wanted))
        key++;
    if (!known) {
        known = arena_copy(&maker->arena, &wanted, sizeof(wanted));
        hashmap_put(&maker->mappings, key, known);
    }
    return &known->mapping;
}

struct full_mapping mapping_part(const struct mapping *mapping, uint64_t start, uint64_t end)
{
    struct full_mapping part = *full_mapping(mapping);
    part.mapping.start = start;
    part.mapping.end = end;
    part.mapping.offset = mapping_position(mapping, start);
    return part;
}

/* Empties a range. With KEEP_FIRST, leaves a node at START, which the caller is about to overwrite. */
static const struct space *clear(struct space_maker *maker, const struct space *space, uint64_t start,
                                 uint64_t end, bool keep_first)
{
    maker->edition++;
    const struct mapping *old;
    for (uint64_t from = start; from < end && (old = space_next(space, from)) && old->start < end;
         from = old->end) {
        if (old->start < start)
            space = insert(maker, space, intern(maker, mapping_part(old, old->start, start)));
        else if (old->start > start || !keep_first)
            space = erase(maker, space, old->start);
        if (old->end > end)
            space = insert(maker, space, intern(maker, mapping_part(old, end, old->end)));
    }
    return space;
}

const struct space *space_unmap(struct space_maker *maker, const struct space *space, uint64_t start,
                                uint64_t end)
{
    return clear(maker, space, start, end, false);
}

const struct space *space_map(struct space_maker *maker, const struct space *space,
                              const struct full_mapping *wanted)
{
    if (wanted->mapping.start >= wanted->mapping.end)
        return space;
    const struct mapping *mapping = intern(maker, *wanted);
    if (space_find(space, mapping->start) == mapping)
        return space;
    return insert(maker, clear(maker, space, mapping->start, mapping->end, true), mapping);
}

const struct mapping *mapping_copy(struct space_maker *maker, const struct mapping *mapping,
                                   struct hashmap *copies)
{
    const struct mapping *copy = hashmap_get(copies, (uintptr_t)mapping);
    if (!copy) {
        struct full_mapping wanted = *full_mapping(mapping);
        if (wanted.patch)
            wanted.patch = arena_copy(&maker->arena, wanted.patch, sizeof(*wanted.patch));
        hashmap_put(copies, (uintptr_t)mapping, (void *)(copy = intern(maker, wanted)));
    }
    return copy;
}

const struct space *space_copy(struct space_maker *maker, const struct space *space, struct hashmap *copies)
{
    struct space *copy = space ? hashmap_get(copies, (uintptr_t)space) : NULL;
    if (space && !copy) {
        const struct space node = {
            space->start,
            {space_copy(maker, space->child[LEFT], copies), space_copy(maker, space->child[RIGHT], copies)},
            mapping_copy(maker, space->mapping, copies),
            space->height};
        hashmap_put(copies, (uintptr_t)space, copy = arena_copy(&maker->arena, &node, sizeof(node)));
    }
    return copy;
}

void space_maker_free(struct space_maker *maker)
{
    arena_free(&maker->arena);
    hashmap_free(&maker->mappings);
}
