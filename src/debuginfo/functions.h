/* The functions of one unit, inlined or not, flattened so that an address gives the innermost. */
#pragma once

#include "debuginfo/dwarf_file.h"

#include <stdatomic.h>

struct function {
    uint64_t entry;   /* its offset in the unit's section */
    uint64_t address; /* where its first range starts */
    uint32_t caller;  /* the function it was inlined into, which comes earlier; or NO_OWNER */
    uint32_t call_file, call_line;
    _Atomic(const char *) names[2]; /* as written and demangled; the user fills them in when needed */
};

struct function_table {
    struct unit *unit;
    bool names_are_symbols; /* the language does not mangle names */
    VEC(struct function) functions;
    struct spans spans;
};

/* Fills the zeroed TABLE from UNIT. */
void function_table_read(struct function_table *table, struct unit *unit);
void function_table_free(struct function_table *table);

/* The name of FUNCTION, or NULL. IS_SYMBOL tells whether it is the one that a linker knows. */
const char *function_name(const struct function_table *table, const struct function *function,
                          bool *is_symbol);
