/* LLVM's disassemblers, loaded when first needed so that x86 users need not install or wait for them. */
#pragma once

#include "disasm/disasm.h"
#include "disasm/line.h"

/* Each thread needs its own. */
struct llvm;

struct llvm *llvm_create(enum disasm_syntax syntax, struct warnings *warnings);
void llvm_destroy(struct llvm *llvm);

/* Writes the instruction that is all of CODE. False if it is not known; if LLVM is absent the warnings say
 * so.
 */
bool llvm_print(struct llvm *llvm, enum isa isa, struct bytes code, struct disasm_line *line);
