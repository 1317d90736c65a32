#include "code/block.h"

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/pool.h"
#include "base/vec.h"
#include "code/step.h"
#include "machine/space.h"

#include <string.h>
#include <sys/mman.h>

#define PLACEMENTS_SIZE (sizeof(struct placement) << STEP_PLACEMENT_BITS)

enum {
    /* Most blocks end within this many bytes, so more are read only when needed. */
    ONE_READ = 64,
    LONGEST_CODE = BLOCK_MAX_INSTRUCTIONS * INSN_MAX_LENGTH,
    EVERY_INSTRUCTION = 0,
    NEIGHBOURHOOD = 512,
    BYTES_PER_SLOT = 8,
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

    struct hashmap segments; /* by a hash of their contents, or the next free number */
    struct hashmap placed;   /* from a mapping to the index of its placement */
    struct placement *placements;
    VEC(const struct mapping *) placed_segments; /* by the same index */
};

/* What identifies a block. */
struct key {
    const struct mapping *segment;
    uint64_t address;
    uint8_t isa;
    uint8_t count; /* of a prefix, or EVERY_INSTRUCTION */
};

/* A block before it has a place in the cache. */
struct draft {
    uint8_t count;
    uint16_t size;
    struct insn last;
    bool unwinds; /* that is a jump which may leave calls behind */
    const uint8_t *lengths, *code;
};

static struct block_slot *allocate_slots(size_t count)
{
    size_t size = count * sizeof(struct block_slot);
    return size < HUGE_PAGE ? xcalloc(1, size) : xcalloc_huge(size / HUGE_PAGE);
}

static void free_slots(struct block_cache *cache)
{
    size_t size = cache->capacity * sizeof(struct block_slot);
    if (size < HUGE_PAGE)
        free(cache->slots);
    else
        free_huge(cache->slots, size / HUGE_PAGE);
}

static struct block *block_at(const struct block_cache *cache, uint32_t id)
{
    return &cache->pages.items[id / PAGE_BLOCKS]->blocks[id % PAGE_BLOCKS];
}

struct block_cache *block_cache_create(void)
{
    struct block_cache *cache = xcalloc(1, sizeof(*cache));
    lock_init(&cache->lock);
    /* It must never move, as threads read it without the lock. Only the pages that get used cost memory. */
    cache->placements =
        mmap(NULL, PLACEMENTS_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (cache->placements == MAP_FAILED)
        out_of_memory();
    vec_push(&cache->placed_segments, NULL);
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
        free_huge(*page, 1);
    vec_free(&cache->pages);
    free_slots(cache);
    hashmap_free(&cache->segments);
    hashmap_free(&cache->placed);
    munmap(cache->placements, PLACEMENTS_SIZE);
    vec_free(&cache->placed_segments);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* Neighbours in the code are looked up one after another, so they get neighbouring slots. */
static uint32_t hash_key(struct key key)
{
    uint64_t neighbourhood = key.address / NEIGHBOURHOOD + (uintptr_t)key.segment * 65599 + key.count;
    return (uint32_t)(hash_u64(neighbourhood) + key.address % NEIGHBOURHOOD / BYTES_PER_SLOT) % (1U << 28) |
           (uint32_t)key.address << 28;
}

static bool has_key(const struct block *block, struct key key)
{
    return block->start == key.address && block->segment == key.segment && block->isa == key.isa &&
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
    free_slots(cache);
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

static bool holds(const struct mapping *segment, uint64_t address)
{
    return address >= segment->start && address < segment->end;
}

static bool may_wrap(struct key key, const struct insn *last)
{
    return last->kind != INSN_OTHER && !last->indirect && key.isa != ISA_X86_64 && key.isa != ISA_A64 &&
           !holds(key.segment, last->target);
}

/* The lock must be held. */
static struct block *create_block(struct block_cache *cache, struct key key, const struct draft *draft,
                                  const struct block *whole)
{
    if (cache->count % PAGE_BLOCKS == 0) {
        struct block_page *page = xcalloc_huge(1);
        if (cache->pages.count == MOST_BLOCK_PAGES || (uint64_t)(uintptr_t)page >> (64 - REF_LINKS_SHIFT))
            out_of_memory();
        page->number = (uint32_t)cache->pages.count;
        page->id_bias = cache->count - (uint32_t)((uintptr_t)page->links / sizeof(block_links));
        page->placements = cache->placements;
        vec_push(&cache->pages, page);
    }
    uint8_t *data = arena_alloc(&cache->arena, draft->count + draft->size);
    memcpy(data, draft->lengths, draft->count);
    memcpy(data + draft->count, draft->code, draft->size);
    struct block *block = block_at(cache, cache->count++);
    *block = (struct block){
        .start = key.address,
        .size = draft->size,
        .count = draft->count,
        .last_size = draft->lengths[draft->count - 1],
        .isa = key.isa,
        .kind = draft->last.kind,
        .exit = (uint8_t)exit_of(&draft->last, key.address + draft->size),
        .conditional = draft->last.conditional,
        .indirect = draft->last.indirect,
        .far = draft->last.far,
        .target_may_wrap = may_wrap(key, &draft->last),
        .moves_stack = draft->last.kind > INSN_JUMP || draft->unwinds,
        .target = draft->last.target,
        .segment = key.segment,
        .data = data,
        .whole = whole,
    };
    *block_summary(block) = (struct block_summary){
        .start = block->start, .weight = block->count, .size = block->size, .kind = block->kind};
    return block;
}

/* The lock must be held. */
static const struct block *look_up(const struct block_cache *cache, struct key key)
{
    uint32_t id_plus_one = find_slot(cache, key)->id_plus_one;
    return id_plus_one ? block_at(cache, id_plus_one - 1) : NULL;
}

/* Adds DRAFT under KEY, unless another thread was quicker. */
static const struct block *add(struct block_cache *cache, struct key key, const struct draft *draft,
                               const struct block *whole)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->count >= cache->capacity / 2)
        grow_table(cache);
    struct block_slot *slot = find_slot(cache, key);
    if (!slot->id_plus_one) {
        create_block(cache, key, draft, whole);
        *slot = (struct block_slot){hash_key(key), cache->count};
    }
    const struct block *block = block_at(cache, slot->id_plus_one - 1);
    pthread_mutex_unlock(&cache->lock);
    return block;
}

static struct bytes code_before(const struct mapping *segment, uint64_t address,
                                uint8_t buffer[static IDIOM_WINDOW])
{
    size_t size = (size_t)MIN(address - segment->start, IDIOM_WINDOW);
    return (struct bytes){buffer,
                          size && mapping_read(segment, address - size, buffer, size) == size ? size : 0};
}

struct bytes block_code_before_exit(const struct block *block, uint8_t buffer[static IDIOM_WINDOW])
{
    return code_before(block->segment, block->start + block->size - block_last_instruction(block).size,
                       buffer);
}

/* Decodes the block for KEY as it runs at an address that is BIAS higher. NULL if there is no code. */
static const struct block *decode(struct block_cache *cache, struct key key, uint64_t bias)
{
    const struct mapping *segment = key.segment;
    uint64_t address = key.address;
    uint8_t lengths[BLOCK_MAX_INSTRUCTIONS], code[LONGEST_CODE + ONE_READ];
    struct draft draft = {.lengths = lengths, .code = code};
    size_t available = 0;
    bool more = true;
    while (draft.last.kind == INSN_OTHER && draft.count < BLOCK_MAX_INSTRUCTIONS &&
           address + draft.size < segment->end) {
        if (more && available - draft.size < INSN_MAX_LENGTH) {
            size_t count = mapping_read(segment, address + draft.size, code + draft.size, ONE_READ);
            available = draft.size + count;
            more = count == ONE_READ;
        }
        struct insn insn;
        if (!insn_decode(key.isa, (struct bytes){code + draft.size, available - draft.size},
                         address + bias + draft.size, &insn))
            break;
        draft.last = insn;
        lengths[draft.count++] = insn.length;
        draft.size += insn.length;
    }
    draft.last.target -= bias;
    uint8_t before[IDIOM_WINDOW];
    if (draft.last.kind == INSN_JUMP && draft.last.indirect)
        draft.unwinds = idiom_loads_stack_pointer(
            key.isa, code_before(segment, address + draft.size - draft.last.length, before));
    return draft.count ? add(cache, key, &draft, NULL) : NULL;
}

/* The one segment for all mappings of MAPPING's part of its file. The lock must be held. */
static const struct mapping *segment_of(struct block_cache *cache, const struct mapping *mapping)
{
    struct full_mapping wanted = *full_mapping(mapping);
    wanted.mapping.start = mapping->offset;
    wanted.mapping.end = mapping_position(mapping, mapping->end);
    uint64_t key = hash_u64((uintptr_t)mapping->image + hash_u64(wanted.mapping.start)) + wanted.mapping.end;
    for (const struct mapping *known; (known = hashmap_get(&cache->segments, key)); key++)
        if (known->image == mapping->image && known->start == wanted.mapping.start &&
            known->end == wanted.mapping.end)
            return known;
    struct full_mapping *segment = arena_copy(&cache->arena, &wanted, sizeof(wanted));
    hashmap_put(&cache->segments, key, &segment->mapping);
    return &segment->mapping;
}

/* The index of MAPPING's placement. The lock must be held. */
static size_t place(struct block_cache *cache, const struct mapping *mapping)
{
    enum image_kind kind = image_kind(mapping->image);
    if ((kind != IMAGE_PROGRAM && kind != IMAGE_VDSO) || mapping->kernel || full_mapping(mapping)->patch ||
        mapping_position(mapping, mapping->end) < mapping->offset)
        return 0;
    uintptr_t known = (uintptr_t)hashmap_get(&cache->placed, (uintptr_t)mapping);
    size_t index = cache->placed_segments.count;
    /* Once the placements are used up, further mappings get blocks of their own. */
    if (known || index == 1 << STEP_PLACEMENT_BITS)
        return known;
    vec_push(&cache->placed_segments, segment_of(cache, mapping));
    cache->placements[index] = (struct placement){mapping, mapping->start - mapping->offset};
    hashmap_put(&cache->placed, (uintptr_t)mapping, (void *)index);
    return index;
}

step_t step_find(struct block_cache *cache, const struct mapping *mapping, uint64_t address, enum isa isa)
{
    pthread_mutex_lock(&cache->lock);
    size_t index = place(cache, mapping);
    uint64_t bias = cache->placements[index].bias;
    struct key key = {index ? cache->placed_segments.items[index] : mapping, address - bias, (uint8_t)isa,
                      EVERY_INSTRUCTION};
    const struct block *block = look_up(cache, key);
    pthread_mutex_unlock(&cache->lock);
    if (!block)
        block = decode(cache, key, bias);
    return block ? step_make(block_to_ref(block), index << STEP_FLAG_BITS) : 0;
}

step_t step_successor(struct block_cache *cache, step_t origin, size_t link)
{
    const struct block *from = step_block(origin);
    struct key key = {from->segment, link == LINK_TAKEN ? from->target : from->start + from->size, from->isa,
                      EVERY_INSTRUCTION};
    if (!holds(key.segment, key.address))
        return 0;
    pthread_mutex_lock(&cache->lock);
    const struct block *block = look_up(cache, key);
    pthread_mutex_unlock(&cache->lock);
    if (!block)
        block = decode(cache, key, step_placement(origin)->bias);
    return block ? step_beside(origin, block) : 0;
}

uint64_t step_decode_target(step_t step)
{
    struct insn insn = {0};
    insn_decode(step_block(step)->isa, block_last_instruction(step_block(step)), step_last_address(step),
                &insn);
    return insn.target;
}

const struct block *block_prefix(struct block_cache *cache, const struct block *block, unsigned count)
{
    if (count >= block->count)
        return block;
    struct draft draft = {
        .count = (uint8_t)count, .lengths = block_lengths(block), .code = block_code(block)};
    for (unsigned i = 0; i < count; i++)
        draft.size += draft.lengths[i];
    struct key key = {block->segment, block->start, block->isa, draft.count};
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
                             .unwinds = block->moves_stack,
                             .lengths = &block_lengths(block)[block->count - 1],
                             .code = code.data};
        struct key key = {block->segment, block->start, block->isa};
        pthread_mutex_lock(&cache->lock);
        body = create_block(cache, key, &rest, whole);
        key.address += rest.size;
        block_set_link(body, LINK_NEXT, create_block(cache, key, &tail, whole));
        pthread_mutex_unlock(&cache->lock);
        atomic_store_explicit(&((struct block *)block)->body, body, memory_order_release);
    }
    *last = block_link(body, LINK_NEXT);
    return body;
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
