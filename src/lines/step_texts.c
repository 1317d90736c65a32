#include "lines/step_texts.h"

#include "disasm/line.h"

enum {
    /* The text of a million instructions. A trace that runs more is rendered again after each million. */
    MOST_SHARED_BYTES = 128 << 20,
    SMALLEST_PAGE = 4096,
    MOST_DIGITS = 16,
};

/* An address in a text. */
struct text_address {
    uint64_t value;
    uint32_t end; /* of its digits */
};

typedef VEC(struct text_address) text_addresses;

struct step_text_store {
    struct block_table *table;
    atomic_size_t size;
    bool may_move;
    VEC(struct step_texts *) threads;
};

struct step_text_store *step_text_store_create(bool may_move)
{
    struct step_text_store *store = xmalloc(sizeof(*store));
    *store = (struct step_text_store){block_table_create(), .may_move = may_move};
    return store;
}

void step_text_store_destroy(struct step_text_store *store)
{
    step_text_store_tidy(store);
    vec_for_each (thread, &store->threads) {
        text_free(&(*thread)->scratch);
        free((*thread)->has_copies);
        free(*thread);
    }
    vec_free(&store->threads);
    block_table_destroy(store->table);
    free(store);
}

bool step_text_store_crowded(const struct step_text_store *store)
{
    return atomic_load_explicit(&store->size, memory_order_relaxed) > MOST_SHARED_BYTES;
}

void step_texts_drop_copies(struct step_texts *texts)
{
    arena_free(&texts->passing);
    hashmap_free(&texts->copies);
}

void step_text_store_tidy(struct step_text_store *store)
{
    block_table_clear(store->table);
    vec_for_each (thread, &store->threads) {
        arena_free(&(*thread)->lasting);
        step_texts_drop_copies(*thread);
    }
    store->size = 0;
}

struct step_texts *step_text_store_add_thread(struct step_text_store *store, step_renderer *render,
                                              void *context)
{
    struct step_texts *texts = xmalloc(sizeof(*texts));
    *texts = (struct step_texts){store->table, store, render, context};
    texts->has_copies = xcalloc(1 << STEP_PLACEMENT_BITS, sizeof(bool));
    vec_push(&store->threads, texts);
    return texts;
}

static size_t list_offset(const struct step_text *text)
{
    return (text->size + _Alignof(struct text_address) - 1) & -_Alignof(struct text_address);
}

static unsigned digit_count(uint64_t value)
{
    return MOST_DIGITS - (unsigned)__builtin_clzll(value | 1) / 4;
}

/* How much higher STEP lies than TEXT's; 0 if more than its addresses may differ for that. */
static uint64_t distance_from(const struct step_text *text, step_t step)
{
    uint64_t distance = step_address(step) - step_address(text->step);
    bool alike =
        distance % SMALLEST_PAGE == 0 && digit_count(step_end(step)) == digit_count(step_end(text->step));
    return alike ? distance : 0;
}

static bool is_digit(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
}

/* The number whose last digit comes before END, and whose first does not come before START. */
static uint64_t number_before(const char *start, const char *end)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < MOST_DIGITS && end > start && is_digit(*--end); i++)
        value |= (uint64_t)(*end <= '9' ? *end - '0' : *end - 'a' + 10) << 4 * i;
    return value;
}

/*
 * Finds the addresses in TEXT: they are what differs in OTHER, the same block's text in another place. False
 * if anything else differs too.
 */
static bool find_addresses(const struct step_text *text, const struct step_text *other, text_addresses *found)
{
    uint64_t distance = distance_from(other, text->step);
    if (!distance || text->size != other->size)
        return false;
    const char *ours = (const char *)text, *theirs = (const char *)other;
    for (uint32_t at = sizeof(*text); at < text->size; at++) {
        if (ours[at] == theirs[at])
            continue;
        uint32_t end = at;
        while (end < text->size && is_digit(ours[end]) && is_digit(theirs[end]))
            end++;
        uint64_t value = number_before(ours + sizeof(*text), ours + end);
        if (end == at || end - at > digit_count(value) ||
            value - number_before(theirs + sizeof(*text), theirs + end) != distance)
            return false;
        vec_push(found, (struct text_address){value, end});
        at = end - 1;
    }
    return found->count <= UINT16_MAX;
}

/* Builds the text for STEP from MODEL, in OUT. False if an address would change its length. */
static bool move(const struct step_text *model, step_t step, struct text *out)
{
    uint64_t distance = distance_from(model, step);
    const struct text_address *addresses = (const void *)((const char *)model + list_offset(model));
    out->size = 0;
    text_add(out, model, model->size);
    for (const struct text_address *each = addresses; each < addresses + model->address_count; each++) {
        char digits[MOST_DIGITS];
        size_t count = (size_t)(put_bare_hex(digits, each->value + distance) - digits);
        if (count != digit_count(each->value))
            return false;
        memcpy(out->data + each->end - count, digits, count);
    }
    return distance;
}

static const struct step_text *share(struct step_texts *texts, const struct step_text *text,
                                     const text_addresses *addresses)
{
    size_t reserved = texts->lasting.reserved, list_size = addresses->count * sizeof(*addresses->items);
    struct step_text *kept = arena_alloc(&texts->lasting, list_offset(text) + list_size);
    if (UNLIKELY(texts->lasting.reserved != reserved))
        texts->store->size += texts->lasting.reserved - reserved;
    memcpy(kept, text, text->size);
    kept->address_count = (uint16_t)addresses->count;
    if (list_size)
        memcpy((char *)kept + list_offset(text), addresses->items, list_size);
    block_table_set(texts->shared, text->step, kept);
    return kept;
}

/* SHARED is the block's text in the table, or NULL. */
static NOINLINE const struct step_text *make(struct step_texts *texts, step_t step,
                                             const struct step_text *shared)
{
    if (!shared || !shared->movable || !move(shared, step, &texts->scratch))
        texts->render(texts->context, step, &texts->scratch);
    struct step_text *text = (struct step_text *)texts->scratch.data;
    *text = (struct step_text){step, (uint32_t)texts->scratch.size};

    text_addresses addresses = {0};
    text->movable =
        shared && !shared->movable && texts->store->may_move && find_addresses(text, shared, &addresses);
    const struct step_text *kept;
    if (!shared || text->movable) {
        kept = share(texts, text, &addresses);
    } else {
        kept = arena_copy(&texts->passing, text, text->size);
        hashmap_put(&texts->copies, step, (void *)kept);
        texts->has_copies[step_place(step) >> STEP_FLAG_BITS] = true;
    }
    vec_free(&addresses);
    return kept;
}

const struct step_text *step_texts_get(struct step_texts *texts, step_t step)
{
    step = step_plain(step);
    const struct step_text *text = step_texts_guess(texts, step);
    return text && text->step == step ? text : make(texts, step, text);
}
