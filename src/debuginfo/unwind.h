/* Call chains from the registers and stack copy in a sample, as recorded by --call-graph dwarf. */
#pragma once

#include "arch/arch.h"
#include "image/image.h"
#include "perfdata/sample.h"

/* The user address space of the sampled thread. */
struct address_space {
    /* The image that is mapped at ADDRESS and the position in it, or NULL. */
    struct image *(*locate)(const void *context, uint64_t address, uint64_t *position);
    const void *context;
};

/* Remembers the rule for each address. Each thread needs its own. */
struct unwinder;

/* ARCH is that of the recording. If it is NULL, nothing is unwound. */
struct unwinder *unwinder_create(const struct arch *arch);
void unwinder_destroy(struct unwinder *unwinder);

/*
 * Stores up to LIMIT addresses and returns how many: the sampled user address, then each caller's return
 * address less one, as perf prints them. None if SAMPLE has no user registers or no stack.
 */
size_t unwind_stack(struct unwinder *unwinder, const struct sample *sample, const struct address_space *space,
                    uint64_t *addresses, size_t limit);

/*
 * A frame-pointer chain on arm64 misses the caller of a function that has made no frame. Returns that
 * caller's address as unwind_stack() would, if it is still in the sampled link register; else 0.
 */
uint64_t unwind_leaf_caller(struct unwinder *unwinder, const struct sample *sample,
                            const struct address_space *space);
