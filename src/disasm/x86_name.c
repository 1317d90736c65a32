/* Zydis names instructions as Intel's manual does. These are the rules that give objdump's names. */
#include "disasm/x86_decoded.h"

#define IS(name) ZYDIS_MNEMONIC_##name

static bool is_last_of_its_value(const ZydisDecodedInstruction *insn, unsigned index)
{
    for (unsigned i = index + 1; i < insn->raw.prefix_count; i++)
        if (insn->raw.prefixes[i].value == insn->raw.prefixes[index].value)
            return false;
    return true;
}

static const char *repeat_name(ZydisInstructionAttributes attributes, uint8_t prefix)
{
    if (prefix == 0xf2)
        return attributes & ZYDIS_ATTRIB_HAS_BND        ? "bnd"
               : attributes & ZYDIS_ATTRIB_HAS_XACQUIRE ? "xacquire"
                                                        : "repnz";
    return attributes & ZYDIS_ATTRIB_HAS_REP        ? "rep"
           : attributes & ZYDIS_ATTRIB_HAS_XRELEASE ? "xrelease"
                                                    : "repz";
}

static const char *segment_name(const struct x86_decoded *decoded, uint8_t prefix)
{
    static const char *const names[] = {"es", "cs", "ss", "ds"};
    if (prefix == 0x3e && decoded->insn.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
        return "notrack";
    if (decoded->memory && (prefix >= 0x64 || !x86_in_long_mode(decoded)))
        return NULL;
    return prefix == 0x64 ? "fs" : prefix == 0x65 ? "gs" : names[prefix >> 3 & 3];
}

/* The word for a prefix that shows nowhere else in the instruction, or NULL. */
static const char *prefix_name(const struct x86_decoded *decoded, unsigned index)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    uint8_t prefix = insn->raw.prefixes[index].value;
    bool real_mode = insn->stack_width == 16, last = is_last_of_its_value(insn, index);
    if (insn->raw.prefixes[index].type == ZYDIS_PREFIX_TYPE_MANDATORY && !x86_is_string_operation(decoded))
        return NULL;
    switch (prefix) {
    case 0xf0:
        return "lock";
    case 0xf2:
    case 0xf3:
        return repeat_name(insn->attributes, prefix);
    case 0x66:
        return last && insn->operand_width == (real_mode ? 32 : 16) ? NULL : real_mode ? "data32" : "data16";
    case 0x67:
        if (last && (decoded->memory || x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0xe3, 0xe3)))
            return NULL;
        return insn->stack_width == 32 ? "addr16" : "addr32";
    case 0x40 ... 0x4f: /* linkers pad calls with it */
        return prefix == 0x48 && insn->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ? "rex.W" : NULL;
    default:
        return segment_name(decoded, prefix);
    }
}

static char size_letter(unsigned bits)
{
    return (char)(bits == 8 ? 'b' : bits == 16 ? 'w' : bits == 32 ? 'l' : 'q');
}

static char *put_conditional(char *out, const struct x86_decoded *decoded)
{
    static const struct word conditions[] = {
        WORD("o"), WORD("no"), WORD("b"), WORD("ae"), WORD("e"), WORD("ne"), WORD("be"), WORD("a"),
        WORD("s"), WORD("ns"), WORD("p"), WORD("np"), WORD("l"), WORD("ge"), WORD("le"), WORD("g"),
    };
    if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0x70, 0x7f) ||
        x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_0F, 0x80, 0x8f))
        *out++ = 'j';
    else if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_0F, 0x40, 0x4f))
        out = put_string(out, "cmov");
    else if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_0F, 0x90, 0x9f))
        out = put_string(out, "set");
    else
        return NULL;
    return put_word(out, &conditions[decoded->insn.opcode & 15]);
}

/* The word that the last operand of a comparison or a carry-less multiplication stands for, or NULL. */
static const char *predicate_name(const ZydisDecodedInstruction *insn, const char *name)
{
    static const char floating[][9] = {
        "eq",    "lt",     "le",     "unord",    "neq",    "nlt",    "nle",    "ord",
        "eq_uq", "nge",    "ngt",    "false",    "neq_oq", "ge",     "gt",     "true",
        "eq_os", "lt_oq",  "le_oq",  "unord_s",  "neq_us", "nlt_uq", "nle_uq", "ord_s",
        "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us",
    };
    static const char halves[][5] = {"lqlq", "hqlq", "lqhq", "hqhq"};
    uint64_t value = insn->raw.imm[0].value.u;
    if (insn->opcode == 0xc2 && strstr(name, "cmp"))
        return value < (name[0] == 'v' ? 32 : 8) ? floating[value] : NULL;
    if (insn->opcode_map == ZYDIS_OPCODE_MAP_0F3A && (insn->opcode & ~0x21) == 0x1e && strstr(name, "vpcmp"))
        return value < 7 && value != 3 ? floating[value] : NULL;
    if (insn->mnemonic == IS(PCLMULQDQ) || insn->mnemonic == IS(VPCLMULQDQ))
        return value & ~UINT64_C(0x11) ? NULL : halves[(value | value >> 3) & 3];
    return NULL;
}

static char *put_with_predicate(char *out, struct x86_decoded *decoded, const char *name)
{
    const char *predicate = decoded->insn.raw.imm[0].size == 8 ? predicate_name(&decoded->insn, name) : NULL;
    if (!predicate)
        return NULL;
    decoded->shown_count--;
    const char *compare = strstr(name, "cmp"), *stem_end = compare ? compare + 3 : strchr(name, 'q');
    out = put_string(mempcpy(out, name, (size_t)(stem_end - name)), predicate);
    return put_string(out, compare ? stem_end : "dq");
}

/* Names that differ whatever the operands are; NULL stands for Zydis's. */
static const struct renaming {
    ZydisMnemonic mnemonic;
    const char *att, *intel;
} renamings[] = {
    {IS(CBW), "cbtw", NULL},        {IS(CWDE), "cwtl", NULL},       {IS(CDQE), "cltq", NULL},
    {IS(CWD), "cwtd", NULL},        {IS(CDQ), "cltd", NULL},        {IS(CQO), "cqto", NULL},
    {IS(PUSHFQ), "pushf", "pushf"}, {IS(PUSHFD), "pushf", "pushf"}, {IS(POPFQ), "popf", "popf"},
    {IS(POPFD), "popf", "popf"},    {IS(PUSHAD), "pusha", "pusha"}, {IS(POPAD), "popa", "popa"},
    {IS(IRETD), "iret", "iret"},
};

static const char *plain_name(const struct x86_decoded *decoded)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR && insn->mnemonic == IS(RET))
        return decoded->att ? "lret" : "retf";
    if (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR && decoded->att && decoded->shown_count)
        return insn->mnemonic == IS(CALL) ? "lcall" : "ljmp";
    if (insn->mnemonic == IS(MOV) && (insn->raw.imm[0].size == 64 || insn->raw.disp.size == 64))
        return "movabs";
    for (size_t i = 0; i < ARRAY_SIZE(renamings); i++) {
        const char *name = decoded->att ? renamings[i].att : renamings[i].intel;
        if (renamings[i].mnemonic == insn->mnemonic && name)
            return name;
    }
    return ZydisMnemonicGetString(insn->mnemonic);
}

static char *put_x87_att(char *out, const struct x86_decoded *decoded, const char *name)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (!decoded->memory && (insn->opcode == 0xdc || insn->opcode == 0xde) && insn->raw.modrm.reg >= 4) {
        /* AT&T syntax has always swapped these with their reversed forms. */
        out = put_string(mempcpy(out, name, 4), name[4] == 'r' ? "" : "r");
        return put_string(out, insn->opcode == 0xde ? "p" : "");
    }
    out = put_string(out, name);
    unsigned bits = decoded->memory ? decoded->memory->size : 0;
    if (name[1] == 'i')
        return put_string(out, bits == 16 ? "s" : bits == 32 ? "l" : bits == 64 ? "ll" : "");
    return put_string(out, bits == 32 ? "s" : bits == 64 ? "l" : bits == 80 && name[1] != 'b' ? "t" : "");
}

/* True if nothing but a suffix would tell the size of the memory operand. */
static bool size_is_ambiguous(const struct x86_decoded *decoded)
{
    switch (decoded->insn.mnemonic) {
    /* clang-format off */
    case IS(ADD): case IS(OR): case IS(ADC): case IS(SBB): case IS(AND): case IS(SUB): case IS(XOR):
    case IS(CMP): case IS(TEST): case IS(MOV): case IS(BT): case IS(BTS): case IS(BTR): case IS(BTC):
        return decoded->shown[1]->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    case IS(INC): case IS(DEC): case IS(NOT): case IS(NEG): case IS(MUL): case IS(IMUL): case IS(DIV):
    case IS(IDIV): case IS(NOP): case IS(PTWRITE):
        return decoded->shown_count == 1;
    case IS(ROL): case IS(ROR): case IS(RCL): case IS(RCR): case IS(SHL): case IS(SHR): case IS(SAR):
    case IS(CRC32):
        return true;
    case IS(CVTSI2SS): case IS(CVTSI2SD): case IS(VCVTSI2SS): case IS(VCVTSI2SD): case IS(VCVTUSI2SS):
    case IS(VCVTUSI2SD): case IS(VCVTSI2SH): case IS(VCVTUSI2SH):
        return x86_in_long_mode(decoded);
    /* clang-format on */
    default:
        return false;
    }
}

/* True if the registers of an instruction with a vector in memory do not tell the vector's length. */
static bool vector_length_is_ambiguous(const struct x86_decoded *decoded)
{
    if (decoded->insn.avx.broadcast.mode)
        return false;
    switch (decoded->insn.mnemonic) {
    /* clang-format off */
    case IS(VCVTPD2PS): case IS(VCVTPD2DQ): case IS(VCVTTPD2DQ): case IS(VCVTPD2UDQ): case IS(VCVTTPD2UDQ):
    case IS(VCVTQQ2PS): case IS(VCVTUQQ2PS): case IS(VCVTNEPS2BF16): case IS(VCVTDQ2PH): case IS(VCVTUDQ2PH):
    case IS(VCVTPS2PHX):
        return decoded->memory->size < 512;
    case IS(VFPCLASSPS): case IS(VFPCLASSPD): case IS(VFPCLASSPH): case IS(VCVTPD2PH): case IS(VCVTQQ2PH):
    case IS(VCVTUQQ2PH):
        return true;
    /* clang-format on */
    default:
        return false;
    }
}

/* Instructions that use the stack take a suffix only if their size is not the usual one. */
static bool has_unusual_stack_size(const struct x86_decoded *decoded)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    switch (insn->mnemonic) {
    case IS(RET):
        if (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
            return insn->operand_width != MIN(insn->stack_width, 32);
        /* fall through */
    case IS(PUSH):
    case IS(POP):
    case IS(LEAVE):
    case IS(ENTER):
        return insn->operand_width != insn->stack_width &&
               !(decoded->shown_count && decoded->shown[0]->type == ZYDIS_OPERAND_TYPE_REGISTER);
    case IS(SYSRET):
    case IS(SYSEXIT):
        return x86_in_long_mode(decoded);
    default:
        return false;
    }
}

static char *put_att_name(char *out, const struct x86_decoded *decoded, const char *name)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0xd8, 0xdf))
        return put_x87_att(out, decoded, name);
    if (insn->mnemonic == IS(MOVZX) || insn->mnemonic == IS(MOVSX) ||
        (insn->mnemonic == IS(MOVSXD) && insn->operand_width == 64)) {
        out = mempcpy(out, name, 4);
        *out++ = size_letter(decoded->operands[1].size);
        *out++ = size_letter(insn->operand_width);
        return out;
    }
    out = put_string(out, name);
    if (has_unusual_stack_size(decoded))
        *out++ = size_letter(insn->operand_width);
    else if (decoded->memory && size_is_ambiguous(decoded))
        *out++ = size_letter(decoded->memory->size);
    else if (decoded->memory && vector_length_is_ambiguous(decoded))
        *out++ = (char)('x' + decoded->memory->size / 256);
    return out;
}

/* The size is a suffix only where no accumulator operand tells it. */
static char *put_string_operation(char *out, const struct x86_decoded *decoded, const char *name)
{
    out = mempcpy(out, name, strlen(name) - 1);
    if (decoded->att && decoded->insn.opcode < 0xaa)
        *out++ = size_letter(decoded->memory->size);
    return out;
}

char *x86_put_name(char *out, struct x86_decoded *decoded)
{
    for (unsigned i = 0; i < decoded->insn.raw.prefix_count; i++) {
        const char *prefix = prefix_name(decoded, i);
        if (prefix)
            out = put_string(put_string(out, prefix), " ");
    }
    const char *name = plain_name(decoded);
    char *end = put_conditional(out, decoded);
    if (end || (end = put_with_predicate(out, decoded, name)))
        return end;
    if (x86_is_string_operation(decoded))
        return put_string_operation(out, decoded, name);
    return decoded->att ? put_att_name(out, decoded, name) : put_string(out, name);
}
