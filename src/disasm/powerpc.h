/* The PowerPC instructions that LLVM does not know, or writes without their usual extended mnemonic. */
#pragma once

#include "arch/insn.h"
#include "disasm/line.h"

/* Writes the instruction that is all of CODE and was decoded as INSN, if it is one of those. */
bool powerpc_print(enum isa isa, struct bytes code, const struct insn *insn, struct disasm_line *line);
