#include "fields/text_cache.h"

enum {
    TEXT_CACHE_LIMIT = 32 << 20, /* bytes, for each worker */
    FIRST_CAPACITY = 4096,
    PREFETCH_DISTANCE = 32, /* in slots */
};

static void place(struct text_cache *cache, const struct cached_text *entry)
{
    uint64_t hash = text_key_hash(&entry->key);
    size_t i = (size_t)hash;
    while (cache->slots[i & cache->mask])
        i++;
    cache->slots[i & cache->mask] = (uintptr_t)entry | (uintptr_t)(hash >> 61);
}

static void grow(struct text_cache *cache)
{
    uintptr_t *old = cache->slots;
    size_t old_capacity = old ? cache->mask + 1 : 0, capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    /* The arena has huge pages, on which random access is much faster. */
    cache->slots = arena_zalloc(&cache->arena, capacity * sizeof(*cache->slots));
    cache->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        __builtin_prefetch((const void *)old[(i + PREFETCH_DISTANCE) & (old_capacity - 1)]);
        if (old[i])
            place(cache, (const struct cached_text *)(old[i] & ~(uintptr_t)TEXT_TAG_MASK));
    }
}

struct cached_text *text_cache_keep(struct text_cache *cache, const struct text_key *key,
                                    const struct text *out, size_t start)
{
    if (cache->arena.reserved > TEXT_CACHE_LIMIT)
        text_cache_free(cache);
    if (cache->count * 2 >= cache->mask)
        grow(cache);
    size_t size = out->size - start;
    /* A copy may read one unit past the text. The next entry can use that room, but it has to exist. */
    struct cached_text *entry = arena_alloc(&cache->arena, sizeof(*entry) + size + TEXT_COPY_UNIT);
    cache->arena.next -= TEXT_COPY_UNIT;
    *entry = (struct cached_text){.key = *key, .size = (uint32_t)size};
    if (size)
        memcpy(entry->data, out->data + start, size);
    place(cache, entry);
    cache->count++;
    return entry;
}

void text_cache_free(struct text_cache *cache)
{
    arena_free(&cache->arena);
    *cache = (struct text_cache){0};
}
