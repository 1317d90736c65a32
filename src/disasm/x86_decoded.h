/* An instruction as Zydis decodes it, shared by the writers of its name and of its operands. */
#pragma once

#include "disasm/x86.h"

#include <Zydis/Zydis.h>

struct x86_decoded {
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *shown[ZYDIS_MAX_OPERAND_COUNT]; /* those objdump writes, in Intel's order */
    unsigned shown_count;
    const ZydisDecodedOperand *memory; /* the last shown one that is in memory, or NULL */
    bool att;
};

static inline bool x86_in_long_mode(const struct x86_decoded *decoded)
{
    return decoded->insn.machine_mode == ZYDIS_MACHINE_MODE_LONG_64;
}

static inline bool x86_is_string_operation(const struct x86_decoded *decoded)
{
    return decoded->insn.meta.category == ZYDIS_CATEGORY_STRINGOP ||
           decoded->insn.meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static inline bool x86_has_opcode(const struct x86_decoded *decoded, ZydisOpcodeMap map, unsigned first,
                                  unsigned last)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && insn->opcode_map == map &&
           insn->opcode >= first && insn->opcode <= last;
}

/* Writes the prefixes and the mnemonic. An operand that becomes part of the name is no longer shown. */
char *x86_put_name(char *out, struct x86_decoded *decoded);
