/* The functions of one unit, inlined or not, flattened so that an address gives the innermost. */
#pragma once

#include "debuginfo/dwarf_file.h"

#include <stdatomic.h>

struct dwarf_function {
    uint64_t entry;   /* its offset in the unit's section */
    uint64_t address; /* where its first range starts */
    uint32_t caller;  /* the function it was inlined into, which comes earlier; or NO_OWNER */
    uint32_t call_file, call_line;
    _Atomic(const char *) names[2]; /* as written and demangled; the user fills them in when needed */
};

struct function_table {
    struct dwarf_cu *cu;
    bool names_are_symbols; /* the language does not mangle names */
    bool is_optimised;      /* as far as can be told */
    VEC(struct dwarf_function) functions;
    struct address_ranges ranges;
};

/* Fills the zeroed TABLE from CU. */
void function_table_read(struct function_table *table, struct dwarf_cu *cu);
void function_table_free(struct function_table *table);

/* Where a function is defined, and where it is entered. */
struct function_origin {
    struct dwarf_cu *cu; /* whose line table numbers the file; NULL if none is given */
    uint64_t file;
    uint32_t line; /* or 0 */
    uint64_t entry_address;
};

struct function_origin function_origin(const struct function_table *table,
                                       const struct dwarf_function *function);

/* The name of FUNCTION, or NULL. IS_SYMBOL tells whether it is the one that a linker knows. */
const char *function_name(const struct function_table *table, const struct dwarf_function *function,
                          bool *is_symbol);
