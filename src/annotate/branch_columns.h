/* The figures that traces and branch stacks add to an instruction, as columns that all views share. */
#pragma once

#include "annotate/listing.h"

enum branch_column_figure {
    FIGURE_EXECUTED,
    FIGURE_TAKEN,
    FIGURE_NOT_TAKEN,
    FIGURE_IPC,    /* of the ranges that end at a branch */
    FIGURE_CYCLES, /* their mean */
    FIGURE_TAKEN_RATE,
    FIGURE_MISPREDICTED, /* of the times it was taken */
    FIGURE_COUNT,
};

struct branch_column {
    enum branch_column_figure figure;
    const char *title;
    int width;
};

struct branch_columns {
    struct branch_column items[FIGURE_COUNT];
    size_t count;
};

/* Works out each instruction's struct lbr_counts from the function's ranges. */
void lbr_counts_add(struct listing *listing);

/* The columns that PROFILE has data for, wide enough for LISTING. */
struct branch_columns branch_columns(const struct profile *profile, const struct listing *listing);

bool branch_columns_have(const struct instruction *instruction, enum branch_column_figure figure);

/* Appends a figure, padded on the left to WIDTH; only the padding if INSTRUCTION has none. */
void branch_column_write(const struct instruction *instruction, enum branch_column_figure figure, int width,
                         struct text *out);
