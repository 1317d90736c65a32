/* The figures that traces and branch stacks add to an instruction, as columns that all views share. */
#pragma once

#include "annotate/listing.h"

enum flow_figure {
    FIGURE_EXECUTED,
    FIGURE_TAKEN,
    FIGURE_NOT_TAKEN,
    FIGURE_IPC,    /* of the stretches that end at a branch */
    FIGURE_CYCLES, /* their mean */
    FIGURE_TAKEN_RATE,
    FIGURE_MISPREDICTED, /* of the times it was taken */
    FIGURE_COUNT,
};

struct flow_column {
    enum flow_figure figure;
    const char *title;
    int width;
};

struct flow_columns {
    struct flow_column items[FIGURE_COUNT];
    size_t count;
};

/* Works out each instruction's passage from the function's stretches. */
void flow_add_passages(struct listing *listing);

/* The columns that PROFILE has data for, wide enough for LISTING. */
struct flow_columns flow_columns(const struct profile *profile, const struct listing *listing);

bool flow_has(const struct instruction *instruction, enum flow_figure figure);

/* Appends a figure, padded on the left to WIDTH; only the padding if INSTRUCTION has none. */
void flow_write(const struct instruction *instruction, enum flow_figure figure, int width, struct text *out);
