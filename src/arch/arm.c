/* Branches of A64, A32 and T32, from the encoding chapters of the Arm Architecture Reference Manual. */
#include "arch/decoders.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    ALWAYS = 14, /* the condition */
};

static void classify_a64_register_branch(uint32_t word, struct insn *insn)
{
    unsigned operation = bit_field(word, 23, 21);
    if (operation == 0)
        set_indirect(insn, INSN_JUMP);
    else if (operation == 1)
        set_indirect(insn, INSN_CALL);
    else if (operation == 2)
        set_indirect(insn, INSN_RETURN);
    else if (operation == 4)
        set_indirect(insn, INSN_INTERRUPT_RETURN);
}

bool decode_a64(struct bytes code, uint64_t address, struct insn *insn)
{
    uint32_t word = load_le32(code.data);
    insn->length = 4;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        set_direct(insn, word >> 31 ? INSN_CALL : INSN_JUMP, address + sign_extend(word << 2, 28));
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
        set_direct(insn, INSN_JUMP, address + sign_extend(word >> 5 << 2, 21));
        insn->conditional = true;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
        set_direct(insn, INSN_JUMP, address + sign_extend(word >> 5 << 2, 16));
        insn->conditional = true;
    } else if ((word & 0xfe1f0000) == 0xd61f0000) {
        classify_a64_register_branch(word, insn);
    } else if ((word & 0xffc0001f) == 0x5500001f) { /* retaasppc */
        set_indirect(insn, INSN_RETURN);
    } else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
        set_indirect(insn, INSN_SYSCALL);
    }
    return true;
}

bool data_address_a64(struct bytes code, uint64_t address, uint64_t *data)
{
    uint32_t word = load_le32(code.data);
    uint64_t offset = sign_extend(word >> 5 << 2, 21);
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        offset |= bit_field(word, 30, 29);
        *data = word >> 31 ? (address & ~UINT64_C(0xfff)) + (offset << 12) : address + offset;
        return true;
    }
    *data = address + offset;
    return (word & 0x3b000000) == 0x18000000; /* the load of a literal */
}

/* The kind of an A32 instruction in the data-processing and miscellaneous space, whose bits 15:12 are set. */
static enum insn_kind a32_data_kind(uint32_t word)
{
    uint32_t body = word & 0x0fffffff;
    if ((body & ~0xfU) == 0x012fff10 || (body & ~0xfU) == 0x012fff20) /* bx, bxj */
        return (word & 0xf) == LR ? INSN_RETURN : INSN_JUMP;
    if ((body & ~0xfU) == 0x012fff30) /* blx */
        return INSN_CALL;
    bool shifts_by_register_or_multiplies = (word & 0x02000010) == 0x10;
    bool only_tests = bit_field(word, 24, 23) == 2;
    if (shifts_by_register_or_multiplies || only_tests)
        return INSN_OTHER;
    if (word & 1 << 20) /* subs pc, lr and its kin */
        return INSN_INTERRUPT_RETURN;
    return body == 0x01a0f00e ? INSN_RETURN : INSN_JUMP; /* mov pc, lr */
}

/* The kind of a conditional A32 instruction other than b and bl. */
static enum insn_kind a32_indirect_kind(uint32_t word)
{
    unsigned base = bit_field(word, 19, 16);
    bool writes_pc = bit_field(word, 15, 12) == PC;
    if ((word & 0x0fffffff) == 0x0160006e) /* eret */
        return INSN_INTERRUPT_RETURN;
    if ((word & 0x0c000000) == 0 && writes_pc)
        return a32_data_kind(word);
    if ((word & 0x0c500000) == 0x04100000 && writes_pc && (word & 0x02000010) != 0x02000010) /* ldr pc */
        return base == SP ? INSN_RETURN : INSN_JUMP;
    if ((word & 0x0e108000) == 0x08108000) /* ldm with pc */
        return word & 1 << 22                 ? INSN_INTERRUPT_RETURN
               : base == SP || word & 1 << SP ? INSN_RETURN
                                              : INSN_JUMP;
    return (word & 0x0f000000) == 0x0f000000 ? INSN_SYSCALL : INSN_OTHER;
}

bool decode_a32(struct bytes code, uint64_t address, struct insn *insn)
{
    uint32_t word = load_le32(code.data), condition = word >> 28;
    insn->length = 4;
    if ((word & 0x0e000000) == 0x0a000000) {
        uint32_t target = (uint32_t)(address + 8 + sign_extend(word << 2, 26)),
                 link = bit_field(word, 24, 24);
        insn->exchange = condition > ALWAYS;
        set_direct(insn, link || insn->exchange ? INSN_CALL : INSN_JUMP,
                   target + (insn->exchange ? link * 2 : 0));
    } else if (condition <= ALWAYS) {
        insn->kind = (uint8_t)a32_indirect_kind(word);
        insn->indirect = insn->kind != INSN_OTHER;
    } else if ((word & 0xfe50ffff) == 0xf8100a00) { /* rfe */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
    }
    insn->conditional = insn->kind != INSN_OTHER && condition < ALWAYS;
    return true;
}

static void classify_t16(uint32_t half, uint64_t pc, struct insn *insn)
{
    bool from_lr = bit_field(half, 6, 3) == LR;
    if ((half & 0xff00) == 0xdf00) {
        set_indirect(insn, INSN_SYSCALL);
    } else if ((half & 0xf000) == 0xd000 && bit_field(half, 11, 8) < ALWAYS) {
        set_direct(insn, INSN_JUMP, (uint32_t)(pc + sign_extend(half << 1, 9)));
        insn->conditional = true;
    } else if ((half & 0xf800) == 0xe000) {
        set_direct(insn, INSN_JUMP, (uint32_t)(pc + sign_extend(half << 1, 12)));
    } else if ((half & 0xf500) == 0xb100) { /* cbz */
        set_direct(insn, INSN_JUMP, (uint32_t)pc + (bit_field(half, 9, 9) << 6 | bit_field(half, 7, 3) << 1));
        insn->conditional = true;
    } else if ((half & 0xff00) == 0x4700) { /* bx, blx */
        set_indirect(insn, half & 0x80 ? INSN_CALL : from_lr ? INSN_RETURN : INSN_JUMP);
    } else if ((half & 0xff00) == 0xbd00) { /* pop with pc */
        set_indirect(insn, INSN_RETURN);
    } else if ((half & 0xfd87) == 0x4487) { /* add pc, mov pc */
        set_indirect(insn, half & 0x200 && from_lr ? INSN_RETURN : INSN_JUMP);
    }
}

/* The "branches and miscellaneous control" group. */
static void classify_t32_control(uint32_t word, uint64_t pc, struct insn *insn)
{
    uint32_t sign = bit_field(word, 26, 26), j1 = bit_field(word, 13, 13), j2 = bit_field(word, 11, 11);
    uint32_t low = bit_field(word, 10, 0) << 1;
    if (word & 0x5000) { /* b.w, bl, blx */
        uint32_t offset =
            sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 | bit_field(word, 25, 16) << 12 | low;
        insn->exchange = !(word & 0x1000);
        uint32_t target = (uint32_t)((insn->exchange ? pc & ~UINT64_C(3) : pc) + sign_extend(offset, 25));
        set_direct(insn, word & 0x4000 ? INSN_CALL : INSN_JUMP, target);
    } else if (bit_field(word, 25, 22) < ALWAYS) {
        uint32_t offset = sign << 20 | j2 << 19 | j1 << 18 | bit_field(word, 21, 16) << 12 | low;
        set_direct(insn, INSN_JUMP, (uint32_t)(pc + sign_extend(offset, 21)));
        insn->conditional = true;
    } else if ((word & 0xfff00000) == 0xf3c00000) { /* bxj */
        set_indirect(insn, INSN_JUMP);
    } else if ((word & 0xfff00000) == 0xf3d00000) { /* eret, subs pc, lr */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
    }
}

static void classify_t32(uint32_t word, uint64_t pc, struct insn *insn)
{
    bool loads_pc = (word & 0xff70f000) == 0xf850f000 || (word & 0xffd08000) == 0xe8908000 ||
                    (word & 0xffd08000) == 0xe9108000;
    if ((word & 0xf8008000) == 0xf0008000)
        classify_t32_control(word, pc, insn);
    else if (loads_pc)
        set_indirect(insn, bit_field(word, 19, 16) == SP ? INSN_RETURN : INSN_JUMP);
    else if ((word & 0xfff0ffe0) == 0xe8d0f000) /* tbb, tbh */
        set_indirect(insn, INSN_JUMP);
    else if ((word & 0xffd0ffff) == 0xe810c000 || (word & 0xffd0ffff) == 0xe990c000) /* rfe */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
}

bool decode_t32(struct bytes code, uint64_t address, struct insn *insn)
{
    uint32_t first = load_le16(code.data);
    insn->length = first >= 0xe800 ? 4 : 2;
    if (code.size < insn->length)
        return false;
    if (insn->length == 2)
        classify_t16(first, address + 4, insn);
    else
        classify_t32(first << 16 | load_le16(code.data + 2), address + 4, insn);
    return true;
}

unsigned insn_it_block_size(struct bytes code)
{
    if (code.size < 2 || code.data[1] != 0xbf || !(code.data[0] & 0xf))
        return 0;
    return 4 - (unsigned)__builtin_ctz(code.data[0]);
}
