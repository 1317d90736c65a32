#include "code/block.h"

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/pool.h"
#include "base/vec.h"
#include "code/links.h"

#include <string.h>

enum {
    /* Most blocks end within this many bytes, so the rest is read only when needed. */
    FIRST_READ = 64,
    LONGEST_CODE = BLOCK_MAX_INSTRUCTIONS * INSN_MAX_LENGTH,
    EVERY_INSTRUCTION = 0,
    NEIGHBOURHOOD = 128,
    BYTES_PER_SLOT = 16,
};

/* A place in the table: a block, with enough of the hash to pass over others without touching them. */
struct block_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct block_cache {
    pthread_mutex_t lock;
    struct arena arena;
    VEC(struct block_page *) pages;
    uint32_t count; /* of blocks */
    struct block_slot *slots;
    size_t capacity;
};

/* What identifies a block. */
struct key {
    const struct mapping *mapping;
    uint64_t address;
    uint8_t isa;
    uint8_t count; /* of a prefix, or EVERY_INSTRUCTION */
};

/* A block before it has a place in the cache. */
struct draft {
    uint8_t count;
    uint16_t size;
    struct insn last;
    const uint8_t *lengths, *code;
};

static struct block_slot *allocate_slots(size_t count)
{
    size_t size = count * sizeof(struct block_slot);
    return size < HUGE_PAGE ? xcalloc(1, size) : memset(xmalloc_huge(size / HUGE_PAGE), 0, size);
}

static struct block *block_at(const struct block_cache *cache, uint32_t id)
{
    return &cache->pages.items[id / PAGE_BLOCKS]->blocks[id % PAGE_BLOCKS];
}

struct block_cache *block_cache_create(void)
{
    struct block_cache *cache = xcalloc(1, sizeof(*cache));
    lock_init(&cache->lock);
    cache->capacity = 1 << 12;
    cache->slots = allocate_slots(cache->capacity);
    return cache;
}

void block_cache_destroy(struct block_cache *cache)
{
    if (!cache)
        return;
    arena_free(&cache->arena);
    vec_for_each (page, &cache->pages)
        free(*page);
    vec_free(&cache->pages);
    free(cache->slots);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* Neighbours in the code are looked up one after another, so they get neighbouring slots. */
static uint32_t hash_key(struct key key)
{
    uint64_t neighbourhood = key.address / NEIGHBOURHOOD + (uintptr_t)key.mapping * 65599 + key.count;
    return (uint32_t)(hash_u64(neighbourhood) + key.address % NEIGHBOURHOOD / BYTES_PER_SLOT) % (1U << 28) |
           (uint32_t)key.address << 28;
}

static bool has_key(const struct block *block, struct key key)
{
    return block->address == key.address && block->mapping == key.mapping && block->isa == key.isa &&
           key.count == (block->whole ? block->count : EVERY_INSTRUCTION);
}

/* The slot of the block with KEY, or the free one where it belongs. */
static struct block_slot *find_slot(const struct block_cache *cache, struct key key)
{
    uint32_t hash = hash_key(key);
    for (size_t i = hash;; i++) {
        struct block_slot *slot = &cache->slots[i & (cache->capacity - 1)];
        if (!slot->id_plus_one ||
            (slot->hash == hash && has_key(block_at(cache, slot->id_plus_one - 1), key)))
            return slot;
    }
}

static void grow_table(struct block_cache *cache)
{
    size_t capacity = cache->capacity * (cache->capacity * sizeof(struct block_slot) < HUGE_PAGE ? 8 : 2);
    struct block_slot *slots = allocate_slots(capacity);
    for (const struct block_slot *old = cache->slots; old < cache->slots + cache->capacity; old++) {
        if (!old->id_plus_one)
            continue;
        size_t i = old->hash;
        while (slots[i & (capacity - 1)].id_plus_one)
            i++;
        slots[i & (capacity - 1)] = *old;
    }
    free(cache->slots);
    cache->slots = slots;
    cache->capacity = capacity;
}

static enum block_exit exit_of(const struct insn *last, uint64_t end)
{
    if (last->kind == INSN_OTHER)
        return EXIT_FALL;
    if (last->conditional)
        return last->kind == INSN_JUMP && !last->indirect ? EXIT_CONDITIONAL : EXIT_OTHER;
    if (last->far)
        return EXIT_OTHER;
    switch (last->kind) {
    case INSN_JUMP:
        return last->indirect ? EXIT_INDIRECT_JUMP : EXIT_JUMP;
    case INSN_CALL:
        if (last->indirect)
            return EXIT_INDIRECT_CALL;
        return last->target == end ? EXIT_JUMP : EXIT_CALL;
    case INSN_RETURN:
        return EXIT_RETURN;
    default:
        return EXIT_OTHER;
    }
}

/* The lock must be held. */
static struct block *create_block(struct block_cache *cache, struct key key, const struct draft *draft,
                                  const struct block *whole)
{
    if (cache->count % PAGE_BLOCKS == 0) {
        struct block_page *page = xmalloc_huge(1);
        page->first_id = cache->count;
        vec_push(&cache->pages, page);
    }
    uint8_t *data = arena_alloc(&cache->arena, draft->count + draft->size);
    memcpy(data, draft->lengths, draft->count);
    memcpy(data + draft->count, draft->code, draft->size);
    struct block *block = block_at(cache, cache->count++);
    memset(links_of_block(block), 0, sizeof(block_links));
    *block = (struct block){
        .address = key.address,
        .size = draft->size,
        .count = draft->count,
        .isa = key.isa,
        .kind = draft->last.kind,
        .exit = (uint8_t)exit_of(&draft->last, key.address + draft->size),
        .conditional = draft->last.conditional,
        .indirect = draft->last.indirect,
        .far = draft->last.far,
        .target = draft->last.target,
        .mapping = key.mapping,
        .data = data,
        .whole = whole,
    };
    return block;
}

static const struct block *look_up(struct block_cache *cache, struct key key)
{
    pthread_mutex_lock(&cache->lock);
    uint32_t id_plus_one = find_slot(cache, key)->id_plus_one;
    const struct block *block = id_plus_one ? block_at(cache, id_plus_one - 1) : NULL;
    pthread_mutex_unlock(&cache->lock);
    return block;
}

/* Adds DRAFT under KEY, unless another thread was quicker. */
static const struct block *add(struct block_cache *cache, struct key key, const struct draft *draft,
                               const struct block *whole)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->count >= cache->capacity / 2)
        grow_table(cache);
    struct block_slot *slot = find_slot(cache, key);
    if (!slot->id_plus_one)
        *slot = (struct block_slot){hash_key(key), block_id(create_block(cache, key, draft, whole)) + 1};
    const struct block *block = block_at(cache, slot->id_plus_one - 1);
    pthread_mutex_unlock(&cache->lock);
    return block;
}

const struct block *block_find(struct block_cache *cache, const struct mapping *mapping, uint64_t address,
                               enum isa isa)
{
    struct key key = {mapping, address, (uint8_t)isa, EVERY_INSTRUCTION};
    const struct block *block = look_up(cache, key);
    if (block)
        return block;

    uint8_t lengths[BLOCK_MAX_INSTRUCTIONS], code[LONGEST_CODE];
    struct draft draft = {.lengths = lengths, .code = code};
    size_t available = mapping_read(mapping, address, code, FIRST_READ);
    bool more = available == FIRST_READ;
    while (draft.last.kind == INSN_OTHER && draft.count < BLOCK_MAX_INSTRUCTIONS &&
           address + draft.size < mapping->end) {
        if (more && available - draft.size < INSN_MAX_LENGTH) {
            size_t longer = mapping_read(mapping, address, code, sizeof(code));
            available = MAX(available, longer);
            more = false;
        }
        struct insn insn;
        if (!insn_decode(isa, (struct bytes){code + draft.size, available - draft.size}, address + draft.size,
                         &insn))
            break;
        draft.last = insn;
        lengths[draft.count++] = insn.length;
        draft.size += insn.length;
    }
    return draft.count ? add(cache, key, &draft, NULL) : NULL;
}

const struct block *block_prefix(struct block_cache *cache, const struct block *block, unsigned count)
{
    if (count >= block->count)
        return block;
    struct draft draft = {
        .count = (uint8_t)count, .lengths = block_lengths(block), .code = block_code(block)};
    for (unsigned i = 0; i < count; i++)
        draft.size += draft.lengths[i];
    struct key key = {block->mapping, block->address, block->isa, draft.count};
    return add(cache, key, &draft, block->whole ? block->whole : block);
}

const struct block *block_split(struct block_cache *cache, const struct block *block,
                                const struct block **last)
{
    const struct block *body = atomic_load_explicit(&block->body, memory_order_acquire);
    if (UNLIKELY(!body)) {
        const struct block *whole = block->whole ? block->whole : block;
        struct bytes code = block_last_instruction(block);
        struct draft rest = {.count = block->count - 1,
                             .size = (uint16_t)(block->size - code.size),
                             .lengths = block_lengths(block),
                             .code = block_code(block)};
        struct draft tail = {.count = 1,
                             .size = (uint16_t)code.size,
                             .last = {.target = block->target,
                                      .kind = block->kind,
                                      .conditional = block->conditional,
                                      .indirect = block->indirect,
                                      .far = block->far},
                             .lengths = &block_lengths(block)[block->count - 1],
                             .code = code.data};
        struct key key = {block->mapping, block->address, block->isa};
        pthread_mutex_lock(&cache->lock);
        body = create_block(cache, key, &rest, whole);
        key.address = block_last_address(block);
        block_set_link(body, LINK_NEXT, create_block(cache, key, &tail, whole));
        pthread_mutex_unlock(&cache->lock);
        atomic_store_explicit(&((struct block *)block)->body, body, memory_order_release);
    }
    *last = block_link(body, LINK_NEXT);
    return body;
}

void block_cache_forget(struct block_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    for (uint32_t id = 0; id < cache->count; id++)
        block_set_cached(block_at(cache, id), NULL);
    pthread_mutex_unlock(&cache->lock);
}

uint32_t block_branch_flags(const struct block *block)
{
    static const uint16_t flags[] = {
        [INSN_OTHER] = 0,
        [INSN_JUMP] = BRANCH_FLAG_BRANCH,
        [INSN_CALL] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL,
        [INSN_RETURN] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_RETURN,
        [INSN_SYSCALL] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_SYSCALL,
        [INSN_SYSRET] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_RETURN | BRANCH_FLAG_SYSCALL,
        [INSN_INTERRUPT] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_INTERRUPT,
        [INSN_INTERRUPT_RETURN] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_RETURN | BRANCH_FLAG_INTERRUPT,
        [INSN_VM_ENTRY] = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_VM_ENTRY,
    };
    return flags[block->kind] |
           (block->conditional && block->kind == INSN_JUMP ? BRANCH_FLAG_CONDITIONAL : 0U);
}
