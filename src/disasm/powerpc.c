#include "disasm/powerpc.h"

#include "arch/bits.h"

#include <stdio.h>

/* "bne+ cr7, target" for LLVM's "bf+ 4*cr7+eq, target". */
static void print_conditional_branch(uint32_t word, const struct insn *insn, struct disasm_line *line)
{
    static const char *const conditions[2][4] = {{"bge", "ble", "bne", "bns"}, {"blt", "bgt", "beq", "bso"}};
    static const char *const hints[] = {"", "", "-", "+"};
    char *out = put_string(line->end, conditions[bit_field(word, 24, 24)][bit_field(word, 17, 16)]);
    if (insn->indirect)
        out = put_string(out, bit_field(word, 10, 1) == 16 ? "lr" : word & 0x40 ? "tar" : "ctr");
    out = put_string(put_string(out, word & 1 ? "l" : ""), word & 2 && !insn->indirect ? "a" : "");
    out = put_string(out, hints[bit_field(word, 22, 21)]);
    unsigned field = bit_field(word, 20, 18);
    if (field)
        out = put_bare_hex(put_string(out, " cr"), field);
    if (!insn->indirect) {
        out = put_string(out, field ? ", " : " ");
        line_set_target(line, insn->target);
    }
    line->end = out;
}

bool powerpc_print(enum isa isa, struct bytes code, const struct insn *insn, struct disasm_line *line)
{
    if (isa != ISA_PPC32 && isa != ISA_PPC64 && isa != ISA_PPC64LE)
        return false;
    uint32_t word = isa == ISA_PPC64LE ? load_le32(code.data) : load_be32(code.data);
    bool ignores_count = bit_field(word, 23, 23);
    if (insn->conditional && ignores_count)
        print_conditional_branch(word, insn, line);
    else if (insn->kind == INSN_SYSCALL && (word & 3) == 1)
        line->end += snprintf(line->end, LINE_ROOM, "scv %u", bit_field(word, 11, 5));
    else
        return false;
    return true;
}
