/* Text that was rendered once for an address and is copied from then on. A zeroed one is empty. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/text.h"

struct text_key {
    const void *owner; /* an immutable object that gives the address its meaning: a space or a task */
    uint64_t address;
    uint64_t style;   /* which text this is */
    uint64_t context; /* anything else that it depends on */
};

struct cached_text {
    struct text_key key;
    const void *object; /* for the renderer to fill in, as are `number` and `flag` */
    uint32_t size;
    uint16_t number;
    bool flag;
    char data[];
};

struct text_cache {
    struct cached_text **slots;
    size_t capacity, count;
    struct arena arena;
};

static inline size_t text_key_hash(const struct text_key *key)
{
    uint64_t others = (uintptr_t)key->owner + key->style * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)hash_u64(key->address + others + key->context * UINT64_C(0xff51afd7ed558ccd));
}

static inline const struct cached_text *text_cache_find(const struct text_cache *cache,
                                                        const struct text_key *key)
{
    if (UNLIKELY(!cache->capacity))
        return NULL;
    for (size_t i = text_key_hash(key);; i++) {
        const struct cached_text *entry = cache->slots[i & (cache->capacity - 1)];
        if (!entry || (entry->key.address == key->address && entry->key.owner == key->owner &&
                       entry->key.style == key->style && entry->key.context == key->context))
            return entry;
    }
}

/* Appends the text for KEY to OUT and returns its entry, or returns NULL if there is none. */
static inline const struct cached_text *text_cache_copy(const struct text_cache *cache,
                                                        const struct text_key *key, struct text *out)
{
    const struct cached_text *entry = text_cache_find(cache, key);
    if (LIKELY(entry))
        text_add(out, entry->data, entry->size);
    return entry;
}

/*
 * Keeps what OUT holds from START on as the text for KEY, which has none yet. A full cache is emptied first,
 * so an entry is valid only until the next is kept.
 */
struct cached_text *text_cache_keep(struct text_cache *cache, const struct text_key *key,
                                    const struct text *out, size_t start);
void text_cache_free(struct text_cache *cache);
