/* Wraps the sections in a fuzz input in a sound ELF file, so that changes are spent on their contents. */
#pragma once

#include "arch/arch.h"
#include "base/text.h"
#include "perfdata/writer.h"

enum {
    WRAPPED_BASE = 0x400000,
    WRAPPED_TEXT =
        0x401000, /* of "functions" without instructions; the input's sections follow, a page apart */
    WRAPPED_TEXT_SIZE = 0x100,
};

struct wrapped_program {
    const struct arch *arch;
    struct text file;
};

/*
 * INPUT is a byte that chooses the architecture, and then for each section "\f\f", its name, a zero and its
 * contents. It may not be empty.
 */
struct wrapped_program wrap_sections(struct bytes input);

/* Records that process 7 has mapped the file "/code" at WRAPPED_BASE. */
void map_wrapped_program(struct writer *writer);
