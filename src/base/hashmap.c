#include "base/hashmap.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *next = data;
    uint64_t hash = size, word;
    for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
        memcpy(&word, next, sizeof(word));
        hash = hash_u64(hash ^ word);
    }
    for (word = 0; size; size--)
        word = word << 8 | *next++;
    return hash_u64(hash ^ word);
}

static size_t grown_capacity(size_t capacity)
{
    return capacity ? capacity * 2 : 16;
}

static struct hashmap_slot *find_slot(const struct hashmap *map, uint64_t key)
{
    for (size_t i = (size_t)hash_u64(key);; i++) {
        struct hashmap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

void hashmap_put(struct hashmap *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 2) {
        struct hashmap old = *map;
        map->capacity = grown_capacity(old.capacity);
        map->slots = xcalloc(map->capacity, sizeof(*map->slots));
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].value)
                *find_slot(map, old.slots[i].key) = old.slots[i];
        free(old.slots);
    }
    struct hashmap_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct hashmap_slot){key, value};
}

void hashmap_remove(struct hashmap *map, uint64_t key)
{
    if (!hashmap_get(map, key))
        return;
    struct hashmap_slot *slot = find_slot(map, key);
    slot->value = NULL;
    map->count--;
    /* Entries that were pushed past the hole must be placed again, or lookups would stop short of them. */
    for (size_t i = (size_t)(slot - map->slots) + 1;; i++) {
        struct hashmap_slot *next = &map->slots[i & (map->capacity - 1)], moved = *next;
        if (!moved.value)
            return;
        next->value = NULL;
        *find_slot(map, moved.key) = moved;
    }
}

void hashmap_free(struct hashmap *map)
{
    free(map->slots);
    *map = (struct hashmap){0};
}

static struct strmap_slot *find_string_slot(const struct strmap *map, const char *key, uint64_t hash)
{
    for (size_t i = (size_t)hash;; i++) {
        struct strmap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || (slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

void *strmap_get(const struct strmap *map, const char *key)
{
    return map->capacity ? find_string_slot(map, key, hash_bytes(key, strlen(key)))->value : NULL;
}

void strmap_put(struct strmap *map, const char *key, void *value)
{
    if (map->count >= map->capacity / 2) {
        struct strmap old = *map;
        map->capacity = grown_capacity(old.capacity);
        map->slots = xcalloc(map->capacity, sizeof(*map->slots));
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].value)
                *find_string_slot(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
        free(old.slots);
    }
    uint64_t hash = hash_bytes(key, strlen(key));
    struct strmap_slot *slot = find_string_slot(map, key, hash);
    map->count += !slot->value;
    *slot = (struct strmap_slot){key, hash, value};
}

void strmap_free(struct strmap *map)
{
    free(map->slots);
    *map = (struct strmap){0};
}
