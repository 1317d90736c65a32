/* Makes a table's record batches. The rows are found in order, and their columns are worked out on all
 * threads. */
#pragma once

#include "library/table/columns.h"

typedef VEC(const struct column_spec *) column_choice;

/* All that it points to outlives the maker. */
struct batch_setup {
    enum table_kind kind;
    const column_choice *columns;
    retread_cursor *cursor;
    struct row_source *source;
    enum disasm_syntax syntax;
};

struct batch_maker;

struct batch_maker *batch_maker_create(const struct batch_setup *setup);

/* MAKER may be NULL. */
void batch_maker_destroy(struct batch_maker *maker);

/* False at the end, where BATCH is marked as released. */
bool batch_maker_next(struct batch_maker *maker, struct ArrowArray *batch);
