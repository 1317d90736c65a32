/* The columns of numbers in a report. */
#pragma once

#include "profile/ranking.h"

enum figure {
    FIGURE_CHILDREN,
    FIGURE_SELF,
    FIGURE_SAMPLES,
    FIGURE_PERIOD,
    FIGURE_CALLS,
    FIGURE_TOTAL_TIME,
    FIGURE_SELF_TIME,
    FIGURE_KINDS,
};

struct figure_options {
    bool samples, period;
};

/* A figure has a number for each event of the table. */
struct figure_column {
    enum figure figure;
    const char *title;
    int width; /* of one number */
};

struct figure_columns {
    struct figure_column items[FIGURE_KINDS];
    size_t count;
};

struct figure_columns figures_choose(const struct ranking *ranking, const struct profile *profile,
                                     struct figure_options options);

/* Appends the number of COLUMN for the EVENTth event of something with these costs, padded on the left. */
void figure_write(const struct figure_column *column, const struct ranking *ranking, size_t event,
                  struct cost self, struct cost total, struct text *out);

/* Appends NANOSECONDS with three digits and a unit, padded on the left to WIDTH. */
void text_add_duration(struct text *out, uint64_t nanoseconds, int width);
