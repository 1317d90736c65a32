#include "script/step_texts.h"

const struct step_text *step_texts_find(struct step_texts *texts, step_t step)
{
    const struct step_text *text = step_texts_guess(texts, step);
    if (!text || step_text_suits(text, step))
        return text;
    hashmap_put(&texts->displaced, text->step, (void *)text);
    text = hashmap_get(&texts->displaced, step_plain(step));
    if (text)
        step_texts_keep(texts, text);
    return text;
}

void step_texts_keep(struct step_texts *texts, const struct step_text *text)
{
    block_table_set(texts->shared, text->step, text);
}
