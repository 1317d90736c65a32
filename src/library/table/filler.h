/* Makes the arrays of one column. What depends only on the code is worked out once for each block. */
#pragma once

#include "library/table/columns.h"

/* The values of a block's instructions. */
struct block_values {
    uint64_t value; /* if they are all the same; else where they are in the filler's list */
    bool is_known, is_uniform;
};

/* Set the first two fields, and zero the rest. */
struct column_filler {
    const struct column_spec *spec;
    struct table_tools *tools;
    struct column_names names;

    VEC(struct block_values) blocks; /* by ID; for OF_PROCESS, as `steps` says */
    struct hashmap steps;
    column_list values;

    /* The present batch. */
    struct text data;     /* the values; a boolean has a byte, and a null has all bits set */
    size_t length;        /* how many */
    VEC(int32_t) offsets; /* of a list */
    column_list list;
};

void filler_free(struct column_filler *filler);

void describe_column(const struct column_spec *spec, struct ArrowSchema *schema);

/* Adds ROWS, which stand for TOTAL rows. A batch is expected to have about USUAL. */
void filler_add(struct column_filler *filler, const struct table_row *rows, size_t count, size_t total,
                size_t usual);

/* Makes ARRAY of all that was added, and begins the next batch. */
void filler_take(struct column_filler *filler, struct ArrowArray *array);
