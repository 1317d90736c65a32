/* The targets of branches in a kernel module's file, which are filled in only when the module is loaded. */
#pragma once

#include "annotate/profile.h"

struct relocation {
    const char *name; /* of the symbol, or of the section that it stands for */
    uint64_t addend;
    uint64_t symbol_offset; /* from the start of the function, if `nearby` */
    bool nearby;            /* the symbol is in the function's own section */
    bool replaces;          /* the instruction's own displacement does not count */
};

/* Fills BY_OFFSET with those in FUNCTION, made in ARENA. Only code read from a module's file has any. */
void relocations_read(const struct function *function, struct hashmap *by_offset, struct arena *arena);

/*
 * The relocation within LENGTH bytes from OFFSET, or NULL. TARGET is the offset that those bytes branch to as
 * they are; DISTANCE is set to how far past the symbol they will.
 */
const struct relocation *relocations_find(const struct hashmap *by_offset, uint32_t offset, uint32_t length,
                                          uint64_t target, uint64_t *distance);
