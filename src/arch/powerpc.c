/* Branches of the Power ISA, book I, chapter 2. */
#include "arch/decoders.h"

/* True unless the BO field says to ignore both the condition bit and the count register. */
static bool has_condition(uint32_t word)
{
    return (bit_field(word, 25, 21) & 0x14) != 0x14;
}

static void classify_register_branch(uint32_t word, struct insn *insn)
{
    switch (bit_field(word, 10, 1)) {
    case 16:  /* bclr */
    case 528: /* bcctr */
    case 560: /* bctar */
        set_indirect(insn, word & 1 ? INSN_CALL : bit_field(word, 10, 1) == 16 ? INSN_RETURN : INSN_JUMP);
        insn->conditional = has_condition(word);
        break;
    case 18:  /* rfid */
    case 50:  /* rfi */
    case 146: /* rfebb */
    case 274: /* hrfid */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
        break;
    case 82: /* rfscv */
        set_indirect(insn, INSN_SYSRET);
        break;
    default:
        break;
    }
}

bool decode_powerpc(enum isa isa, struct bytes code, uint64_t address, struct insn *insn)
{
    uint32_t word = isa == ISA_PPC64LE ? load_le32(code.data) : load_be32(code.data), opcode = word >> 26;
    insn->length = opcode == 1 && isa != ISA_PPC32 ? 8 : 4; /* a prefix */
    if (opcode == 16 || opcode == 18) {
        uint64_t target = (word & 2 ? 0 : address) + sign_extend(word & ~3U, opcode == 16 ? 16 : 26);
        set_direct(insn, word & 1 ? INSN_CALL : INSN_JUMP, isa == ISA_PPC32 ? (uint32_t)target : target);
        insn->conditional = opcode == 16 && has_condition(word);
    } else if (opcode == 19) {
        classify_register_branch(word, insn);
    } else if (opcode == 17 && word & 3) {
        set_indirect(insn, INSN_SYSCALL);
    }
    return insn->length <= code.size;
}
