/* The symbols of one image, sorted and indexed for lookup by position. A zeroed one is empty. */
#pragma once

#include "base/vec.h"
#include "image/symbol.h"

struct symbol_table {
    VEC(struct symbol) symbols;

    /* Made by symbol_table_index(). */
    uint64_t *starts;    /* of each symbol, packed for searching */
    uint32_t *enclosing; /* for each symbol, one more than the index of the last that covers its start */
    uint32_t *buckets;   /* how many symbols start before each stretch of 2^shift positions */
    size_t bucket_count;
    unsigned shift;
    bool is_log;
};

/* NAME is not copied. */
static inline void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size,
                                    const char *name, unsigned binding, unsigned flags)
{
    vec_push(&table->symbols, (struct symbol){.start = start,
                                              .size = MIN(size, UINT64_MAX - start),
                                              .raw_name = name,
                                              .binding = (uint8_t)binding,
                                              .flags = (uint8_t)flags});
}

/* Sorts by start, keeping the order of equals. */
void symbol_table_sort(struct symbol_table *table);

/* Sorts, lets symbols without a size run up to the next, and keeps the one that perf would among aliases. */
void symbol_table_settle(struct symbol_table *table);

/* Sorts and makes the table ready for lookups. Call it again after adding symbols. */
void symbol_table_index(struct symbol_table *table);

/*
 * Makes the table ready as a log, in which each symbol hides those before it as far as it reaches. Those that
 * are wholly hidden are dropped, and the others are ordered by where they first show. None can be added.
 */
void symbol_table_index_log(struct symbol_table *table);

/* True if a symbol holds any position from START up to END. */
bool symbol_table_reaches(const struct symbol_table *table, uint64_t start, uint64_t end);

/* Of the symbols that hold POSITION, the one that starts last; among equals or in a log, the one added last.
 */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t position);

void symbol_table_free(struct symbol_table *table);
