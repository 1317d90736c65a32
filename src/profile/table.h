/* The functions of a profile ranked by one event, or by a group of events with a column for each. */
#pragma once

#include "image/name_filter.h"
#include "profile/profile.h"
#include "resolve/filter.h"

struct table_column {
    const struct event *event;
    struct hits total; /* what global percentages are of */
};

struct table {
    char *name; /* of the event or the group, as perf prints it */
    VEC(struct table_column) columns;
    VEC(struct function *) functions; /* hottest first */
};

struct tables {
    VEC(struct table) list;         /* none is without functions, unless that is asked for */
    const struct filter *narrowing; /* as in the options */
};

enum grouping {
    GROUP_AS_RECORDED,
    GROUP_ALL,
    GROUP_NONE,
};

struct table_options {
    const char *symbol;        /* as it was given, or NULL */
    struct name_filter *names; /* made from that: if set, only functions that match are listed */
    bool totals_of_symbol;     /* and only they count towards the totals */
    double percent_limit;      /* functions with a smaller share of the first column's period are left out */
    enum grouping grouping;
    const struct filter *narrowing; /* if set, only functions that it passes are listed */
    bool keeps_nameless;            /* a table needs samples, but no functions */
    bool skip_empty;                /* no columns for events without samples */
};

void tables_build(struct tables *tables, const struct profile *profile, const struct table_options *options);

/* True if NARROWING, which may be NULL, lets FUNCTION be listed. */
bool function_passes(const struct filter *narrowing, const struct function *function);

void tables_free(struct tables *tables);

/* How hits are turned into numbers. A zeroed one gives the share of the function's period. */
struct measure {
    bool global;  /* percentages are of the whole recording */
    bool by_hits; /* and of samples, not of their periods */
    enum {
        SHOW_PERCENT,
        SHOW_PERIOD,
        SHOW_SAMPLES,
    } shown;
};

/* The percentage that HITS, which are in FUNCTION, have in COLUMN. */
double measure_percent(struct measure measure, const struct table_column *column,
                       const struct function *function, const struct hits *hits);

/* The largest of those percentages among the columns of TABLE. */
double measure_peak(struct measure measure, const struct table *table, const struct function *function,
                    const struct hits *hits);

/* Appends the number that MEASURE shows for HITS, padded on the left to WIDTH. */
void measure_write(struct measure measure, const struct table_column *column, const struct function *function,
                   const struct hits *hits, int width, struct text *out);

/* The width of those numbers: perf's, or more if TABLE has a total that needs more. */
int measure_width(struct measure measure, const struct table *table);

/* "Percent", "Period" or "Samples". */
const char *measure_title(struct measure measure);

/* "local period" and its kin. */
const char *measure_description(struct measure measure);

/* Appends VALUE as printf's "%*.2f" does. */
void text_add_hundredths(struct text *out, double value, int width);

/* How many characters VALUE takes. */
int decimal_digits(uint64_t value);
int hex_digits(uint64_t value);
