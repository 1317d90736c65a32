#include "library/table/names.h"

#include "base/json.h"

uint64_t names_add(struct column_names *names, const char *name)
{
    if (!name)
        return NO_VALUE;
    names->scratch.size = 0;
    text_add_valid_utf8(&names->scratch, name);
    uintptr_t known = (uintptr_t)strmap_get(&names->by_text, text_string(&names->scratch));
    if (known)
        return known - 1;
    vec_push(&names->all, (struct column_name){arena_strdup(&names->arena, text_string(&names->scratch))});
    strmap_put(&names->by_text, vec_last(&names->all)->text, (void *)(uintptr_t)names->all.count);
    return names->all.count - 1;
}

uint64_t names_add_lasting(struct column_names *names, const char *name)
{
    if (!name)
        return NO_VALUE;
    uintptr_t known = (uintptr_t)hashmap_get(&names->by_address, (uintptr_t)name);
    if (UNLIKELY(!known)) {
        known = (uintptr_t)names_add(names, name) + 1;
        hashmap_put(&names->by_address, (uintptr_t)name, (void *)known);
    }
    return known - 1;
}

void names_take_dictionary(struct column_names *names, struct ArrowArray *dictionary)
{
    struct text data = {0};
    int32_t *offsets = xcalloc(names->used.count + 1, sizeof(*offsets));
    for (size_t i = 0; i < names->used.count; i++) {
        text_add_string(&data, names->all.items[names->used.items[i]].text);
        offsets[i + 1] = (int32_t)data.size;
    }
    arrow_array_init(dictionary, names->used.count, 3, 0);
    dictionary->buffers[1] = offsets;
    dictionary->buffers[2] = text_take(&data);
    names->used.count = 0;
    names->batch++;
}

void names_free(struct column_names *names)
{
    vec_free(&names->all);
    vec_free(&names->used);
    strmap_free(&names->by_text);
    hashmap_free(&names->by_address);
    text_free(&names->scratch);
    arena_free(&names->arena);
    *names = (struct column_names){0};
}
