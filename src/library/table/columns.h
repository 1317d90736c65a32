/* The columns of all tables: their names, their types and how their values are found. */
#pragma once

#include "library/table/names.h"
#include "library/table/rows.h"

enum column_type {
    COLUMN_INT32,
    COLUMN_INT64,
    COLUMN_UINT64,
    COLUMN_BOOLEAN,
    COLUMN_NAME,
    COLUMN_BYTE, /* only in a list, which is then binary */
};

/* What a value depends on, and so how long it can be remembered. */
enum column_scope {
    OF_FIELD,   /* it is the member of the row at `offset`, which has the column's width */
    OF_TASK,    /* the row's task */
    OF_ROW,     /* it is the same for all instructions of a step */
    OF_CODE,    /* the place in a file */
    OF_ADDRESS, /* that place, and it is to be added to the address of the step */
    OF_PROCESS, /* that place, and where the file is mapped */
};

typedef VEC(uint64_t) column_list;

/* What one thread needs to work values out. Only rows that are items may use more of the cursor than its
 * session. */
struct table_tools {
    retread_cursor *cursor;
    struct disassembler *disassembler;
    struct text text;
    uint8_t code[INSN_MAX_LENGTH];
};

/* One instruction or address of a row. */
struct table_cell {
    struct table_tools *tools;
    struct column_names *names;
    const struct table_row *row;
    step_t step;    /* or 0 */
    unsigned index; /* of the instruction in it */
    uint64_t address;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): this order keeps their list short */
struct column_spec {
    const char *name;
    uint8_t usual, optional; /* sets of tables, by their kinds */
    uint8_t type;            /* enum column_type */
    uint8_t scope;           /* enum column_scope */
    uint64_t (*value)(const struct table_cell *cell);
    bool is_nullable;
    bool is_target; /* it is about where a branch went */
    bool needs_stacks;
    uint8_t offset;
    void (*list)(const struct table_cell *cell, column_list *values); /* in place of value() */
};

/* In the order of the tables' usual columns. The last has no name. */
extern const struct column_spec column_specs[];
