/* The text of x86 instructions, as objdump writes it. */
#pragma once

#include "disasm/disasm.h"
#include "disasm/line.h"

/* These write the instruction at the start of CODE and return its length, or 0 if they do not know it. */

/* Only the commonest 64-bit encodings, in AT&T syntax, but many times faster. */
size_t x86_print_common(struct bytes code, struct disasm_line *line);

/* Everything that Zydis decodes. */
size_t x86_print(enum isa isa, enum disasm_syntax syntax, struct bytes code, struct disasm_line *line);
