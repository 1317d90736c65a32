/* The names in one column. Each batch has a dictionary of only those that it uses, each of them once. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "base/vec.h"
#include "library/table/arrow.h"

/* Stands for a null, among numbers too. */
#define NO_VALUE UINT64_MAX

struct column_name {
    const char *text; /* valid UTF-8 */
    uint32_t batch;   /* one more than the number of the last that used it */
    uint32_t index;   /* in the dictionary of that one */
};

/* A zeroed one is empty. */
struct column_names {
    VEC(struct column_name) all;
    VEC(uint32_t) used; /* by the present batch */
    uint32_t batch;
    struct strmap by_text;
    struct hashmap by_address;
    struct text scratch;
    struct arena arena;
};

/* These give the number of a name, or NO_VALUE for NULL. A lasting one never changes at its address. */
uint64_t names_add(struct column_names *names, const char *name);
uint64_t names_add_lasting(struct column_names *names, const char *name);

/* The index of the name with this NUMBER in the present batch's dictionary. */
static ALWAYS_INLINE uint32_t names_use(struct column_names *names, uint64_t number)
{
    struct column_name *name = &names->all.items[number];
    if (UNLIKELY(name->batch != names->batch + 1)) {
        name->batch = names->batch + 1;
        name->index = (uint32_t)names->used.count;
        vec_push(&names->used, (uint32_t)number);
    }
    return name->index;
}

/* Makes that dictionary, and begins the next batch. */
void names_take_dictionary(struct column_names *names, struct ArrowArray *dictionary);

/* Leaves NAMES empty. */
void names_free(struct column_names *names);
