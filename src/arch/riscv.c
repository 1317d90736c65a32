/* Branches of RV64GC, from the RISC-V unprivileged specification. */
#include "arch/decoders.h"

static void classify_register_jump(unsigned link, unsigned source, struct insn *insn)
{
    set_indirect(insn, link ? INSN_CALL : source == 1 ? INSN_RETURN : INSN_JUMP);
}

static void classify_compressed(uint32_t half, uint64_t address, struct insn *insn)
{
    if ((half & 0xe003) == 0xa001) { /* c.j */
        uint32_t offset = bit_field(half, 12, 12) << 11 | bit_field(half, 11, 11) << 4 |
                          bit_field(half, 10, 9) << 8 | bit_field(half, 8, 8) << 10 |
                          bit_field(half, 7, 7) << 6 | bit_field(half, 6, 6) << 7 |
                          bit_field(half, 5, 3) << 1 | bit_field(half, 2, 2) << 5;
        set_direct(insn, INSN_JUMP, address + sign_extend(offset, 12));
    } else if ((half & 0xc003) == 0xc001) { /* c.beqz, c.bnez */
        uint32_t offset = bit_field(half, 12, 12) << 8 | bit_field(half, 11, 10) << 3 |
                          bit_field(half, 6, 5) << 6 | bit_field(half, 4, 3) << 1 |
                          bit_field(half, 2, 2) << 5;
        set_direct(insn, INSN_JUMP, address + sign_extend(offset, 9));
        insn->conditional = true;
    } else if ((half & 0xe07f) == 0x8002 && bit_field(half, 11, 7)) { /* c.jr, c.jalr */
        classify_register_jump(bit_field(half, 12, 12), bit_field(half, 11, 7), insn);
    }
}

static void classify_full(uint32_t word, uint64_t address, struct insn *insn)
{
    unsigned opcode = word & 0x7f, destination = bit_field(word, 11, 7);
    if (opcode == 0x6f) { /* jal */
        uint32_t offset = word >> 31 << 20 | bit_field(word, 30, 21) << 1 | bit_field(word, 20, 20) << 11 |
                          bit_field(word, 19, 12) << 12;
        set_direct(insn, destination ? INSN_CALL : INSN_JUMP, address + sign_extend(offset, 21));
    } else if (opcode == 0x63) {
        uint32_t offset = word >> 31 << 12 | bit_field(word, 30, 25) << 5 | bit_field(word, 11, 8) << 1 |
                          bit_field(word, 7, 7) << 11;
        set_direct(insn, INSN_JUMP, address + sign_extend(offset, 13));
        insn->conditional = true;
    } else if ((word & 0x707f) == 0x67) { /* jalr */
        classify_register_jump(destination, bit_field(word, 19, 15), insn);
    } else if (word == 0x73) { /* ecall */
        set_indirect(insn, INSN_SYSCALL);
    } else if (word == 0x10200073 || word == 0x30200073) { /* sret, mret */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
    }
}

bool decode_riscv(struct bytes code, uint64_t address, struct insn *insn)
{
    uint32_t half = load_le16(code.data);
    insn->length = (half & 3) == 3 ? 4 : 2;
    if (code.size < insn->length || (half & 0x1f) == 0x1f) /* no ratified instruction is longer */
        return false;
    if (insn->length == 2)
        classify_compressed(half, address, insn);
    else
        classify_full(load_le32(code.data), address, insn);
    return true;
}

bool insn_pair_target(enum isa isa, struct bytes code, uint64_t address, uint64_t *target)
{
    if (isa != ISA_RISCV64 || code.size < 8)
        return false;
    uint32_t auipc = load_le32(code.data), jalr = load_le32(code.data + 4), base = bit_field(auipc, 11, 7);
    if ((auipc & 0x7f) != 0x17 || (jalr & 0x707f) != 0x67 || !base || bit_field(jalr, 19, 15) != base)
        return false;
    *target = address + sign_extend(auipc & ~0xfffU, 32) + sign_extend(jalr >> 20, 12);
    return true;
}
