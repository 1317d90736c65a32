/* Hash maps from integers and from strings to pointers other than NULL. A zeroed one is empty. */
#pragma once

#include "base/util.h"

struct hashmap_slot {
    uint64_t key;
    void *value; /* NULL in a free slot */
};

struct hashmap {
    struct hashmap_slot *slots;
    size_t capacity, count;
};

static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ (value >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 29);
}

uint64_t hash_bytes(const void *data, size_t size);

static inline void *hashmap_get(const struct hashmap *map, uint64_t key)
{
    if (!map->capacity)
        return NULL;
    for (size_t i = (size_t)hash_u64(key);; i++) {
        const struct hashmap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot->value;
    }
}

/* Declares NAME as a pointer to each entry of a hashmap or a strmap in turn, in no useful order. */
#define map_for_each(name, map)                                                                              \
    for (__typeof__((map)->slots + 0)(name) = (map)->slots;                                                  \
         (name) && (name) < (map)->slots + (map)->capacity; (name)++)                                        \
        if (!(name)->value) {                                                                                \
        } else

/* Adds or replaces the entry for KEY. */
void hashmap_put(struct hashmap *map, uint64_t key, void *value);
void hashmap_remove(struct hashmap *map, uint64_t key);
void hashmap_free(struct hashmap *map);

struct strmap_slot {
    const char *key;
    uint64_t hash;
    void *value; /* NULL in a free slot */
};

struct strmap {
    struct strmap_slot *slots;
    size_t capacity, count;
};

void *strmap_get(const struct strmap *map, const char *key);

/* Adds or replaces the entry for KEY, which is not copied and must outlive the map. */
void strmap_put(struct strmap *map, const char *key, void *value);
void strmap_free(struct strmap *map);
