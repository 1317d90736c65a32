/* The targets of branches in a kernel module's file, which are filled in only when the module is loaded. */
#pragma once

#include "profile/profile.h"

/* The relocations of the modules that have been asked about, each read once. A zeroed one is empty. */
struct relocation_cache {
    struct hashmap modules; /* by the index of the image */
    struct arena arena;
};

void relocation_cache_free(struct relocation_cache *cache);

/* The relocations as one function sees them. A zeroed one has none. */
struct function_relocations {
    const struct hashmap *by_offset; /* of its section */
    uint64_t start;                  /* of the function in that section */
};

/* Only code read from a module's file has any. They live as long as CACHE. */
struct function_relocations relocations_of(struct relocation_cache *cache, const struct function *function);

/* Where a branch will lead. */
struct relocated_target {
    const char *name;       /* of the symbol, or of the section that it stands for */
    uint64_t distance;      /* past that */
    uint64_t symbol_offset; /* from the start of the function, if `nearby` */
    bool nearby;            /* the symbol is in the function's own section */
};

/*
 * False unless there is a relocation within LENGTH bytes from OFFSET in the function. TARGET is the offset
 * that those bytes branch to as they are.
 */
bool relocations_find(struct function_relocations relocations, uint32_t offset, uint32_t length,
                      uint64_t target, struct relocated_target *found);
