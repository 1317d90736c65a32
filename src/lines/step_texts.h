/*
 * The text of each block. It is rendered once, and all threads share it. Text has run-time addresses in it,
 * so for a block in any other place a thread makes itself a short-lived copy with the addresses changed.
 */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "base/vec.h"
#include "code/block_table.h"

/* What every kind of text starts with. The rest must hold no pointers into itself. */
struct step_text {
    step_t step;            /* without flags */
    uint32_t size;          /* of all of it */
    uint16_t address_count; /* if it is movable; their list comes after it */
    bool movable;
};

/* Builds the text for STEP in OUT. It may ask for other texts until it has called step_text_begin(). */
typedef void step_renderer(void *context, step_t step, struct text *out);

/* Starts a text with a zeroed header of SIZE bytes, which include the struct step_text. */
static inline void step_text_begin(struct text *out, size_t size)
{
    out->size = 0;
    text_fill(out, 0, (ptrdiff_t)size);
}

struct step_text_store;

/* One thread's way to the store. */
struct step_texts {
    struct block_table *shared;
    struct step_text_store *store;
    step_renderer *render;
    void *context;
    struct arena lasting; /* holds what this thread has put in the shared table */
    struct arena passing; /* holds the copies */
    struct hashmap copies;
    bool *has_copies; /* for each placement, as most have none and a look at the map is likely a cache miss */
    struct text scratch;
};

/* MAY_MOVE says that where a block lies changes nothing in its text but hexadecimal addresses. */
struct step_text_store *step_text_store_create(bool may_move);
void step_text_store_destroy(struct step_text_store *store);

/* For the callbacks of struct consumer with these names. */
bool step_text_store_crowded(const struct step_text_store *store);
void step_text_store_tidy(struct step_text_store *store);

/* The result belongs to STORE. */
struct step_texts *step_text_store_add_thread(struct step_text_store *store, step_renderer *render,
                                              void *context);

/* What may be the text for STEP, without reading it; or NULL. */
static inline const struct step_text *step_texts_guess(const struct step_texts *texts, step_t step)
{
    bool may_have_copy = texts->has_copies[step_place(step) >> STEP_FLAG_BITS];
    const struct step_text *copy = may_have_copy ? hashmap_get(&texts->copies, step_plain(step)) : NULL;
    return copy ? copy : block_table_get(texts->shared, step);
}

/* The text for STEP, which is valid until step_texts_trim() is called. */
const struct step_text *step_texts_get(struct step_texts *texts, step_t step);

/* The same, but quicker. GUESS is what step_texts_guess() has given. */
static ALWAYS_INLINE const struct step_text *step_texts_confirm(struct step_texts *texts, step_t step,
                                                                const struct step_text *guess)
{
    return LIKELY(guess && guess->step == step_plain(step)) ? guess : step_texts_get(texts, step);
}

void step_texts_drop_copies(struct step_texts *texts);

/* Must be called every now and then, to bound the memory that copies take. */
static inline void step_texts_trim(struct step_texts *texts)
{
    if (UNLIKELY(texts->passing.reserved > 8 << 20))
        step_texts_drop_copies(texts);
}
