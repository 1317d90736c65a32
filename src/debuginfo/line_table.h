/* The line program of one unit, run once into a sorted table. */
#pragma once

#include "base/arena.h"
#include "debuginfo/dwarf_file.h"

struct line_row {
    uint64_t address; /* the row holds from here up to the next */
    uint32_t line;
    uint32_t file; /* NO_OWNER where a sequence has ended */
};

struct line_table {
    VEC(struct line_row) rows;
    VEC(const char *) paths; /* by file number */
};

/* Fills the zeroed TABLE for CU, whose first entry is ROOT. The paths go in ARENA. */
void line_table_read(struct line_table *table, const struct dwarf_cu *cu, const struct die *root,
                     struct arena *arena);
void line_table_free(struct line_table *table);

/* The row that covers ADDRESS, or NULL. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* The path of the file with this NUMBER; "<unknown>" if there is none. */
const char *line_table_path(const struct line_table *table, uint64_t number);
