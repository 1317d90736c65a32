/* The common branches, done by the tracer: that saves lifting the breakpoint and a second stop. */
#ifdef __x86_64__
#include "base/reader.h"
#include "capture/tracee.h"

enum {
    REX_B = 1,
    REX_X = 2,
    OPCODE_JCC_SHORT = 0x70,
    OPCODE_JCC_NEAR = 0x80, /* after the escape */
    OPCODE_ESCAPE = 0x0f,
    OPCODE_RET = 0xc3,
    OPCODE_JMP_NEAR = 0xe9,
    OPCODE_JMP_SHORT = 0xeb,
    OPCODE_INDIRECT = 0xff,
};

static bool condition_holds(unsigned condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return tests[condition >> 1 & 7] != (condition & 1);
}

static uint64_t register_value(const struct user_regs_struct *r, unsigned number, bool extended)
{
    const uint64_t values[] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                               r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    return values[(number & 7) + (extended ? 8 : 0)];
}

/* Reads the operand whose ModRM byte is next in CODE (Intel SDM, volume 2, section 2.1.5). */
static bool read_operand(const struct tracee *tracee, struct reader *code, unsigned rex, uint64_t end,
                         uint64_t *value)
{
    const struct user_regs_struct *registers = &tracee->registers;
    unsigned modrm = read_u8(code), mode = modrm >> 6, base = modrm & 7;
    if (mode == 3) {
        *value = register_value(registers, base, rex & REX_B);
        return true;
    }
    uint64_t address = 0;
    bool has_sib = base == 4;
    if (has_sib) {
        unsigned sib = read_u8(code), index = sib >> 3 & 7;
        base = sib & 7;
        if (index != 4 || (rex & REX_X))
            address = register_value(registers, index, rex & REX_X) << (sib >> 6);
    }
    bool no_base = mode == 0 && base == 5;
    if (!no_base)
        address += register_value(registers, base, rex & REX_B);
    else if (!has_sib)
        address = end;
    if (mode == 1)
        address += (uint64_t)(int8_t)read_u8(code);
    else if (mode == 2 || no_base)
        address += (uint64_t)(int32_t)read_u32(code);
    return tracee_read_word(tracee, address, value);
}

/* Finds where the branch at SITE leads. */
static bool find_target(const struct tracee *tracee, const struct code_site *site, uint64_t *target)
{
    uint64_t end = site->address + site->insn.length;
    struct reader code = reader_make(site->bytes, site->insn.length, false);
    unsigned opcode = read_u8(&code), rex = 0;
    /* Hints, notrack, bnd and the rep of `rep ret` change nothing. Other prefixes are left to the processor.
     */
    while (opcode == 0x2e || opcode == 0x3e || opcode == 0xf2 || opcode == 0xf3)
        opcode = read_u8(&code);
    if ((opcode & 0xf0) == 0x40) {
        rex = opcode;
        opcode = read_u8(&code);
    }
    if (opcode == OPCODE_RET)
        return tracee_read_word(tracee, tracee->registers.rsp, target);
    if (opcode == OPCODE_INDIRECT)
        return read_operand(tracee, &code, rex, end, target);
    *target = site->insn.target;
    if (opcode == OPCODE_JMP_NEAR || opcode == OPCODE_JMP_SHORT)
        return true;
    unsigned condition =
        opcode == OPCODE_ESCAPE ? read_u8(&code) ^ OPCODE_JCC_NEAR : opcode ^ OPCODE_JCC_SHORT;
    if (!condition_holds(condition, tracee->registers.eflags))
        *target = end;
    return condition < 16;
}

bool tracee_emulate_branch(struct tracee *tracee, const struct code_site *site)
{
    const struct insn *insn = &site->insn;
    uint64_t target;
    /* A branch to an address that is not canonical faults on the branch itself. */
    if (insn->kind == INSN_OTHER || insn->far || !find_target(tracee, site, &target) || target >> 47)
        return false;
    if (insn->kind == INSN_CALL) {
        if (!tracee_write_word(tracee, tracee->registers.rsp - 8, site->address + insn->length))
            return false;
        tracee->registers.rsp -= 8;
    } else if (insn->kind == INSN_RETURN) {
        tracee->registers.rsp += 8;
    }
    tracee->registers.rip = target;
    return true;
}
#endif
