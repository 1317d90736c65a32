#include "script/text_cache.h"

#include <stdlib.h>

enum {
    TEXT_CACHE_LIMIT = 24 << 20, /* bytes, for each worker */
    FIRST_CAPACITY = 1024,
};

static void place(struct text_cache *cache, struct cached_text *entry)
{
    size_t i = text_key_hash(&entry->key);
    while (cache->slots[i & (cache->capacity - 1)])
        i++;
    cache->slots[i & (cache->capacity - 1)] = entry;
}

static void grow(struct text_cache *cache)
{
    struct cached_text **old = cache->slots;
    size_t old_capacity = cache->capacity;
    cache->capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    cache->slots = xcalloc(cache->capacity, sizeof(*cache->slots));
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i])
            place(cache, old[i]);
    free(old);
}

struct cached_text *text_cache_keep(struct text_cache *cache, const struct text_key *key,
                                    const struct text *out, size_t start)
{
    if (cache->arena.reserved > TEXT_CACHE_LIMIT)
        text_cache_free(cache);
    if (cache->count * 4 >= cache->capacity)
        grow(cache);
    size_t size = out->size - start;
    struct cached_text *entry = arena_alloc(&cache->arena, sizeof(*entry) + size);
    *entry = (struct cached_text){.key = *key, .size = (uint32_t)size};
    if (size)
        memcpy(entry->data, out->data + start, size);
    place(cache, entry);
    cache->count++;
    return entry;
}

void text_cache_free(struct text_cache *cache)
{
    free(cache->slots);
    arena_free(&cache->arena);
    *cache = (struct text_cache){0};
}
