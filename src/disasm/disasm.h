/* The text of instructions, for every instruction set, made in this process. */
#pragma once

#include "arch/insn.h"
#include "base/text.h"
#include "base/warnings.h"

enum disasm_syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL,
};

/* Names the target of a branch: appends " <symbol+0xoffset>" to OUT, or nothing. */
struct target_namer {
    void (*append)(void *context, uint64_t address, struct text *out);
    void *context;
};

/* Each thread needs its own. */
struct disassembler;

struct disassembler *disassembler_create(enum disasm_syntax syntax, struct warnings *warnings);
void disassembler_destroy(struct disassembler *disassembler);

/*
 * Appends the instruction at the start of CODE, with one space after the mnemonic and no newline, and
 * returns its length. If it cannot be decoded, appends raw bytes and returns how many. NAMER may be NULL.
 * Thumb instructions take their condition from an IT instruction given at the address just before.
 */
size_t disassemble(struct disassembler *disassembler, enum isa isa, struct bytes code, uint64_t address,
                   const struct target_namer *namer, struct text *out);
