/* The entries of a report: a profile's paths, gathered by sort keys and ranked by one table's events. */
#pragma once

#include "profile/sort_keys.h"
#include "profile/table.h"

struct ranking_options {
    sort_keys keys;
    bool children;        /* callers are entries too, and entries go by their totals */
    double percent_limit; /* those with a smaller share of the first column are left out */
    bool relative;        /* shares are of what has passed the filters */
    bool one_thread;      /* only `tid` counts */
    int32_t tid;
};

struct entry {
    const struct path_context *context; /* of one of its nodes */
    const struct location *location;
    struct cost *self, *total; /* for each column; a total has its callees' costs, but only its own calls */
    uint32_t first, end;       /* of its nodes among the ranking's occurrences */
    const char *text;          /* the values of its keys, each with a tab after it */
    uint64_t identity; /* tells it again in a later ranking, also from a function with the same name */
};

struct ranking {
    const struct paths *paths;
    const struct table *table;
    struct ranking_options options;
    struct cost *totals;       /* for each column */
    VEC(struct entry) entries; /* hottest first; those up to `shown` reach the limit */
    size_t shown;

    /* For each node. Its descendants follow it in the order of places. */
    struct node_summary {
        struct cost total;
        uint32_t place, size; /* with its descendants */
        uint32_t root;
    } * nodes;
    struct child_lists children;
    uint32_t *occurrences; /* the nodes of the first column, by entry and place */
    struct arena arena;
};

void ranking_build(struct ranking *ranking, const struct paths *paths, const struct table *table,
                   const struct ranking_options *options);
void ranking_free(struct ranking *ranking);

/* The percentage that COST has of COLUMN's total. */
static inline double ranking_percent(const struct ranking *ranking, size_t column, struct cost cost)
{
    uint64_t total = ranking->totals[column].period;
    return total ? 100.0 * (double)cost.period / (double)total : 0;
}

/* The cost by which ENTRY is ranked in COLUMN. */
static inline struct cost entry_cost(const struct ranking *ranking, const struct entry *entry, size_t column)
{
    return (ranking->options.children ? entry->total : entry->self)[column];
}

/* The thread that has most of ENTRY. */
int32_t ranking_main_thread(const struct ranking *ranking, const struct entry *entry);

/* Stores the width that each key needs for its title and the first COUNT entries. */
void ranking_measure_keys(const struct ranking *ranking, size_t count, int widths[static MOST_SORT_KEYS]);

/* True if the table is of every instruction of a trace. */
bool ranking_is_of_trace(const struct ranking *ranking, const struct profile *profile);
