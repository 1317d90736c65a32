/* The rows of each table, before any column is worked out. */
#pragma once

#include "library/cursor.h"
#include "session/calls.h"

enum table_kind {
    TABLE_SAMPLES,
    TABLE_INSTRUCTIONS,
    TABLE_BLOCKS,
    TABLE_BRANCHES,
    TABLE_CALLS,
    TABLE_GAPS,
    TABLE_KINDS,
};

/*
 * Stands for one row, or in the table of instructions for one for each in its step. With a count of 0 it
 * stands for the rows of a whole run, which has `size` steps and goes on at `target`.
 */
struct table_row {
    step_t step;             /* that holds its address; or 0 */
    const struct task *task; /* may be NULL in a gap */
    uint64_t time;
    int32_t cpu;
    uint32_t depth;
    uint8_t first, count; /* of the step's instructions */
    uint16_t flags;       /* enum branch_flag */
    uint32_t size;        /* of a block */
    uint64_t ip;
    union {
        struct {
            uint64_t target;
            step_t target_step; /* or 0 */
        };
        uint64_t instructions;    /* of a block */
        const retread_item *item; /* a sample or a gap */
        const struct traced_call *call;
    };
};

/* A zeroed one is empty. */
struct row_group {
    VEC(struct table_row) rows;
    flow_steps steps; /* of the runs among them */
    size_t weight;    /* about how many rows they stand for */
    struct arena calls;
};

void row_group_clear(struct row_group *group);
void row_group_free(struct row_group *group);

/* False for the tables that are made of a cursor's items. Their rows last only until the next are read. */
static inline bool table_needs_flow(enum table_kind kind)
{
    return kind != TABLE_SAMPLES && kind != TABLE_GAPS;
}

/* Where the reading of a group has got. */
struct row_place {
    size_t row, step;
    size_t first_step; /* of that row */
};

/* Copies the next of GROUP's rows, up to MOST, with rows in place of its runs. Returns how many. Thread-safe.
 */
size_t row_group_read(const struct row_group *group, enum table_kind kind, struct row_place *place,
                      struct table_row *rows, size_t most);

struct row_source;

/* CURSOR must have the table's kind of item, and outlive the source. */
struct row_source *row_source_create(enum table_kind kind, retread_cursor *cursor);
void row_source_destroy(struct row_source *source);

/* Clears GROUP, and gives it rows that stand for about TOTAL. False at the end, where there are none. */
bool row_source_next(struct row_source *source, struct row_group *group, size_t total);

/* After the end: why it came early, or NULL. */
MUST_USE struct error *row_source_take_error(struct row_source *source);
