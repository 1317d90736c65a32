/*
 * The text of each block, as one thread finds it. Text has run-time addresses in it, so it suits only one
 * placement of the block. The table that all threads share holds the one that was used last.
 */
#pragma once

#include "base/hashmap.h"
#include "code/block_table.h"
#include "code/step.h"

/* What every kind of text starts with. */
struct step_text {
    step_t step; /* without flags */
};

/* Set `shared`, and zero the rest. */
struct step_texts {
    struct block_table *shared;
    struct hashmap displaced; /* texts that this thread has taken out of that table, by their step */
};

/* What may be the text for STEP, without reading it; or NULL. */
static inline const struct step_text *step_texts_guess(const struct step_texts *texts, step_t step)
{
    return block_table_get(texts->shared, step);
}

static inline bool step_text_suits(const struct step_text *text, step_t step)
{
    return text && text->step == step_plain(step);
}

/* The text for STEP, or NULL if it has to be made and kept. */
const struct step_text *step_texts_find(struct step_texts *texts, step_t step);

/* TEXT must last until the shared table is cleared and every thread's `displaced` is freed. */
void step_texts_keep(struct step_texts *texts, const struct step_text *text);
