/* Text that was rendered once for an address and is copied from then on. A zeroed one is empty. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "machine/machine.h"

struct text_key {
    const void *owner; /* an immutable object that gives the address its meaning: a space or a task */
    uint64_t address;
    uint64_t style;   /* which text this is */
    uint64_t context; /* anything else that it depends on */
};

/* The key for text about ADDRESS, which is looked up in the privilege level CPUMODE only. STYLE has 16 bits.
 */
static inline struct text_key text_key_in(const struct task *task, uint8_t cpumode, uint64_t address,
                                          unsigned style)
{
    const struct space *space = cpumode == PERF_RECORD_MISC_KERNEL ? task->kernel
                                : cpumode == PERF_RECORD_MISC_USER ? task->user
                                                                   : NULL;
    return (struct text_key){space, address, style};
}

/* The same for an address that may be in the kernel or not, whichever CPUMODE is. */
static inline struct text_key text_key_anywhere(const struct task *task, uint8_t cpumode, uint64_t address,
                                                unsigned style)
{
    return (struct text_key){task, address, style | (unsigned)cpumode << 16};
}

struct cached_text {
    struct text_key key;
    uint32_t size;
    unsigned detail : 31; /* for the renderer to fill in, as is `flag` */
    bool flag : 1;
    char data[]; /* aligned to eight bytes */
};

enum {
    /* The low bits of a slot are more of the hash, which spares most visits to other texts. */
    TEXT_TAG_MASK = 7,
    TEXT_COPY_UNIT = 64,
};

struct text_cache {
    uintptr_t *slots; /* a struct cached_text with its tag, or 0 */
    size_t mask, count;
    struct arena arena;
};

static inline uint64_t text_key_hash(const struct text_key *key)
{
    uint64_t kind = (key->context << 32) + key->style;
    return hash_u64(key->address + ((uintptr_t)key->owner + kind) * UINT64_C(0xff51afd7ed558ccd));
}

static inline const struct cached_text *text_cache_find(const struct text_cache *cache,
                                                        const struct text_key *key)
{
    if (UNLIKELY(!cache->slots))
        return NULL;
    uint64_t hash = text_key_hash(key);
    for (size_t i = (size_t)hash; cache->slots[i & cache->mask]; i++) {
        uintptr_t slot = cache->slots[i & cache->mask] ^ (uintptr_t)(hash >> 61);
        const struct cached_text *entry = (const struct cached_text *)slot;
        if (!(slot & TEXT_TAG_MASK) && entry->key.address == key->address && entry->key.owner == key->owner &&
            entry->key.style == key->style && entry->key.context == key->context)
            return entry;
    }
    return NULL;
}

/* Appends ENTRY's text from OFFSET on. It moves whole units, which the cache and OUT both have room for. */
static inline void cached_text_add(struct text *out, const struct cached_text *entry, size_t offset)
{
    size_t size = entry->size - offset, done = 0;
    char *end = text_reserve(out, size + TEXT_COPY_UNIT);
    do
        memcpy(end + done, entry->data + offset + done, TEXT_COPY_UNIT);
    while ((done += TEXT_COPY_UNIT) < size);
    out->size += size;
}

/* Appends the text for KEY to OUT and returns its entry, or returns NULL if there is none. */
static inline const struct cached_text *text_cache_copy(const struct text_cache *cache,
                                                        const struct text_key *key, struct text *out)
{
    const struct cached_text *entry = text_cache_find(cache, key);
    if (LIKELY(entry))
        cached_text_add(out, entry, 0);
    return entry;
}

/* Starts the first of a look-up's waits for memory, long before it is made. */
static ALWAYS_INLINE void text_cache_prefetch_slot(const struct text_cache *cache, const struct text_key *key)
{
    if (cache->slots)
        __builtin_prefetch(&cache->slots[text_key_hash(key) & cache->mask]);
}

/* A look-up waits for memory twice. Calling this for several keys first makes their waits overlap. */
static ALWAYS_INLINE void text_cache_prefetch(const struct text_cache *cache, const struct text_key *key)
{
    uintptr_t slot = cache->slots ? cache->slots[text_key_hash(key) & cache->mask] : 0;
    __builtin_prefetch((const void *)slot);
    __builtin_prefetch((const void *)(slot + 64));
    __builtin_prefetch((const void *)(slot + 128));
    __asm__ volatile(""); /* or gcc drops a loop of these, as it has no effect */
}

/*
 * Keeps what OUT holds from START on as the text for KEY, which has none yet. A full cache is emptied first,
 * so an entry is valid only until the next is kept.
 */
struct cached_text *text_cache_keep(struct text_cache *cache, const struct text_key *key,
                                    const struct text *out, size_t start);
void text_cache_free(struct text_cache *cache);
