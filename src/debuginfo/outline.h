/* All the code that an image's debug data describes, a unit at a time, by source line and function. */
#pragma once

#include "debuginfo/address_ranges.h"
#include "debuginfo/lines.h"

/* One copy of a function's code: out of line, or inlined at one place. */
struct outline_function {
    const char *name;              /* as the linker knows it, if the debug data tells */
    struct source_line definition; /* its line is 0 if it is not known */
    struct source_line call;       /* if it was inlined */
    uint32_t caller;               /* the function it was inlined into, which comes earlier; or NO_OWNER */
    uint64_t entry;                /* the ELF address at which it starts to run */
};

/* Code of one line in one function. */
struct outline_span {
    uint64_t start, end; /* ELF addresses */
    struct source_line source;
    uint32_t function; /* the innermost, or NO_OWNER */
};

struct unit_outline {
    VEC(struct outline_function) functions; /* some may have no span */
    VEC(struct outline_span) spans;         /* in order; no address is in the spans of two units */
    bool is_optimised;
};

/*
 * Calls VISIT for each unit that has code. Threads share the units out if they all call it with the same
 * TAKEN, which starts at zero. Strings live as long as the image store.
 */
void debuginfo_outline(struct image *image, atomic_size_t *taken,
                       void (*visit)(void *context, const struct unit_outline *unit), void *context);
