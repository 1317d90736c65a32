/* Branches of z/Architecture, from the Principles of Operation, chapter 7. */
#include "arch/decoders.h"

enum {
    RETURN_REGISTER = 14,
    MASK_ALWAYS = 15,
    MASK_LOOP = 1, /* stands for any condition that is not in a mask */
};

/* Fills in a branch taken on the condition codes in MASK; an empty mask makes it a no-op. */
static void branch(struct insn *insn, enum insn_kind kind, unsigned mask, const uint64_t *target)
{
    if (!mask)
        return;
    if (target)
        set_direct(insn, kind, *target);
    else
        set_indirect(insn, kind);
    insn->conditional = mask != MASK_ALWAYS;
}

/* Register 0 as the target means that there is no branch. */
static void classify_short(unsigned opcode, unsigned first, unsigned second, struct insn *insn)
{
    if (opcode == 0x0a)
        set_indirect(insn, INSN_SYSCALL);
    else if (opcode == 0x07 && second) /* bcr */
        branch(insn, second == RETURN_REGISTER ? INSN_RETURN : INSN_JUMP, first, NULL);
    else if ((opcode == 0x05 || opcode == 0x0c || opcode == 0x0d) && second) /* balr, bassm, basr */
        branch(insn, INSN_CALL, MASK_ALWAYS, NULL);
    else if ((opcode == 0x06 || opcode == 0x0b) && second) /* bctr, bsm */
        branch(insn, INSN_JUMP, opcode == 0x06 ? MASK_LOOP : MASK_ALWAYS, NULL);
}

static void classify_medium(const uint8_t *code, uint64_t target, struct insn *insn)
{
    unsigned opcode = code[0], mask = code[1] >> 4U, minor = code[1] & 0xfU;
    if (opcode == 0x47) /* bc */
        branch(insn, INSN_JUMP, mask, NULL);
    else if (opcode == 0x45 || opcode == 0x4d) /* bal, bas */
        branch(insn, INSN_CALL, MASK_ALWAYS, NULL);
    else if (opcode == 0x46 || opcode == 0x86 || opcode == 0x87 || /* bct, bxh, bxle, bctgr */
             (opcode == 0xb9 && code[1] == 0x46 && code[3] & 0xf))
        branch(insn, INSN_JUMP, MASK_LOOP, NULL);
    else if (opcode == 0xa7 && minor == 4) /* brc */
        branch(insn, INSN_JUMP, mask, &target);
    else if (opcode == 0xa7 && minor == 5) /* bras */
        branch(insn, INSN_CALL, MASK_ALWAYS, &target);
    else if (opcode == 0x84 || opcode == 0x85 || (opcode == 0xa7 && (minor | 1) == 7)) /* brxh, brct */
        branch(insn, INSN_JUMP, MASK_LOOP, &target);
    else if (opcode == 0x82 || (opcode == 0xb2 && code[1] == 0xb2)) /* lpsw, lpswe */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
}

static void classify_long(const uint8_t *code, uint64_t address, uint64_t near, struct insn *insn)
{
    unsigned opcode = code[0], mask = code[1] >> 4U, minor = code[1] & 0xfU, last = code[5];
    uint64_t far = address + sign_extend(load_be32(code + 2), 32) * 2;
    bool compares = (last | 0x81) == 0xe5 || (last | 0x81) == 0xf7 || (last | 0x83) == 0xff;
    if (opcode == 0xc0 && minor == 4) /* brcl */
        branch(insn, INSN_JUMP, mask, &far);
    else if (opcode == 0xc0 && minor == 5) /* brasl */
        branch(insn, INSN_CALL, MASK_ALWAYS, &far);
    else if (opcode == 0xcc && minor == 6) /* brcth */
        branch(insn, INSN_JUMP, MASK_LOOP, &far);
    else if (opcode == 0xec && (compares || (last | 1) == 0x45)) /* compare and branch, brxhg, brxlg */
        branch(insn, INSN_JUMP, MASK_LOOP, last & 0x80 ? NULL : &near);
    else if (opcode == 0xe3 && (last | 1) == 0x47) /* bctg, bic */
        branch(insn, INSN_JUMP, last == 0x47 ? mask : MASK_LOOP, NULL);
    else if (opcode == 0xeb && (last | 1) == 0x45) /* bxhg, bxleg */
        branch(insn, INSN_JUMP, MASK_LOOP, NULL);
    else if (opcode == 0xeb && last == 0x71) /* lpswey */
        set_indirect(insn, INSN_INTERRUPT_RETURN);
}

bool decode_s390(struct bytes code, uint64_t address, struct insn *insn)
{
    insn->length = code.data[0] < 0x40 ? 2 : code.data[0] < 0xc0 ? 4 : 6;
    if (code.size < insn->length)
        return false;
    if (insn->length == 2) {
        classify_short(code.data[0], code.data[1] >> 4U, code.data[1] & 0xfU, insn);
        return true;
    }
    uint64_t near = address + sign_extend(load_be32(code.data), 16) * 2;
    if (insn->length == 4)
        classify_medium(code.data, near, insn);
    else
        classify_long(code.data, address, near, insn);
    return true;
}

bool data_address_s390(struct bytes code, uint64_t address, uint64_t *data)
{
    *data = address + sign_extend(load_be32(code.data + 2), 32) * 2;
    return code.data[0] == 0xc4 || code.data[0] == 0xc6 || (code.data[0] == 0xc0 && !(code.data[1] & 0xf));
}
