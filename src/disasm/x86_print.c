/* Operands as objdump writes them. Zydis's own formatter is slower, and would need a hook for each part. */
#include "disasm/x86_decoded.h"

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return count >= 64 ? value : value & ((UINT64_C(1) << count) - 1);
}

static void show(struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
    decoded->shown[decoded->shown_count++] = operand;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        decoded->memory = operand;
}

/* How many of the operands objdump writes; Zydis lists the hidden ones last. */
static unsigned count_shown(const struct x86_decoded *decoded)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (x86_is_string_operation(decoded))
        return 2;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return MIN(insn->operand_count_visible, 1);
    case ZYDIS_MNEMONIC_XLAT:
        return 1;
    case ZYDIS_MNEMONIC_BLENDVPS:
    case ZYDIS_MNEMONIC_BLENDVPD:
    case ZYDIS_MNEMONIC_PBLENDVB:
    case ZYDIS_MNEMONIC_SHA256RNDS2:
        return 3;
    default:
        /* A shift by one does not show its count. */
        return decoded->att && x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0xd0, 0xd1)
                   ? 1
                   : insn->operand_count_visible;
    }
}

/* True of x87 instructions whose first operand can only be the top of the stack, and goes unsaid. */
static bool omits_stack_top(const struct x86_decoded *decoded)
{
    ZydisMnemonic name = decoded->insn.mnemonic;
    return decoded->insn.operand_count_visible == 2 &&
           (name == ZYDIS_MNEMONIC_FCOM || name == ZYDIS_MNEMONIC_FCOMP || name == ZYDIS_MNEMONIC_FUCOM ||
            name == ZYDIS_MNEMONIC_FUCOMP);
}

static void choose_operands(struct x86_decoded *decoded)
{
    ZydisDecodedInstruction *insn = &decoded->insn;
    decoded->shown_count = 0;
    decoded->memory = NULL;
    if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0x90, 0x90) &&
        insn->mnemonic == ZYDIS_MNEMONIC_NOP && insn->operand_width == 16 && insn->stack_width != 16) {
        insn->mnemonic = ZYDIS_MNEMONIC_XCHG;
        decoded->operands[0] = (ZydisDecodedOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER};
        decoded->operands[0].reg.value = ZYDIS_REGISTER_AX;
        show(decoded, &decoded->operands[0]);
        show(decoded, &decoded->operands[0]);
        return;
    }
    ZydisDecodedOperand *source = &decoded->operands[1];
    if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0x8e, 0x8e) && insn->operand_width > 16 &&
        source->type ==
            ZYDIS_OPERAND_TYPE_REGISTER) /* a move to a segment register names all of its source */
        source->reg.value += insn->operand_width == 32 ? ZYDIS_REGISTER_EAX - ZYDIS_REGISTER_AX
                                                       : ZYDIS_REGISTER_RAX - ZYDIS_REGISTER_AX;
    unsigned count = MIN(count_shown(decoded), insn->operand_count);
    bool swap = x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0xae, 0xaf) &&
                decoded->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    for (unsigned i = omits_stack_top(decoded); i < count; i++)
        if (decoded->operands[i].encoding != ZYDIS_OPERAND_ENCODING_MASK)
            show(decoded, &decoded->operands[i ^ swap]);
}

static char *put_register(char *out, const struct x86_decoded *decoded, ZydisRegister reg)
{
    if (decoded->att)
        *out++ = '%';
    if (reg >= ZYDIS_REGISTER_DR0 && reg <= ZYDIS_REGISTER_DR15 && decoded->att)
        return put_string(put_string(out, "db"), ZydisRegisterGetString(reg) + 2);
    return put_string(out, ZydisRegisterGetString(reg));
}

static char *put_register_operand(char *out, const struct x86_decoded *decoded,
                                  const ZydisDecodedOperand *operand)
{
    ZydisRegister reg = operand->reg.value;
    if (reg >= ZYDIS_REGISTER_ST0 && reg <= ZYDIS_REGISTER_ST7) {
        out = put_string(out, decoded->att ? "%st" : "st");
        if (operand->encoding == ZYDIS_OPERAND_ENCODING_NONE)
            return out;
        return mempcpy(out, (char[]){'(', (char)('0' + reg - ZYDIS_REGISTER_ST0), ')'}, 3);
    }
    ZydisInstructionCategory category = decoded->insn.meta.category;
    bool is_port =
        reg == ZYDIS_REGISTER_DX && (category == ZYDIS_CATEGORY_IO || category == ZYDIS_CATEGORY_IOSTRINGOP);
    return is_port && decoded->att ? put_string(out, "(%dx)") : put_register(out, decoded, reg);
}

/* The scale is shown with a register that reads as zero if a SIB byte is there without need. */
static bool has_zero_index(const struct x86_decoded *decoded, const ZydisDecodedOperandMem *memory)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (!(insn->attributes & ZYDIS_ATTRIB_HAS_SIB) || memory->index)
        return false;
    return insn->raw.sib.scale || (memory->base ? insn->raw.sib.base != 4 : insn->address_width != 64);
}

static char *put_index(char *out, const struct x86_decoded *decoded, const ZydisDecodedOperandMem *memory)
{
    if (memory->index)
        out = put_register(out, decoded, memory->index);
    else
        out = put_string(out, (decoded->insn.address_width == 64 ? "%riz" : "%eiz") + !decoded->att);
    if (decoded->insn.address_width == 16)
        return out;
    *out++ = decoded->att ? ',' : '*';
    *out++ = (char)('0' + (1 << decoded->insn.raw.sib.scale));
    return out;
}

static char *put_segment(char *out, const struct x86_decoded *decoded, const ZydisDecodedOperandMem *memory,
                         bool absolute)
{
    bool shown = x86_is_string_operation(decoded) || decoded->insn.mnemonic == ZYDIS_MNEMONIC_XLAT ||
                 (absolute && !decoded->att);
    ZydisRegister segment = memory->segment ? memory->segment : ZYDIS_REGISTER_DS;
    if (!shown && !(decoded->insn.attributes & ZYDIS_ATTRIB_HAS_SEGMENT))
        return out;
    return put_string(put_register(out, decoded, segment), ":");
}

static char *put_att_address(char *out, const struct x86_decoded *decoded,
                             const ZydisDecodedOperandMem *memory, bool indexed)
{
    if (memory->disp.has_displacement)
        out = put_signed_hex(out, memory->disp.value);
    *out++ = '(';
    if (memory->base)
        out = put_register(out, decoded, memory->base);
    if (indexed)
        out = put_index(put_string(out, ","), decoded, memory);
    return put_string(out, ")");
}

static char *put_intel_address(char *out, const struct x86_decoded *decoded,
                               const ZydisDecodedOperandMem *memory, bool indexed)
{
    *out++ = '[';
    if (memory->base)
        out = put_register(out, decoded, memory->base);
    if (indexed)
        out = put_index(put_string(out, memory->base ? "+" : ""), decoded, memory);
    if (memory->disp.has_displacement && (memory->disp.value >= 0 || memory->base == ZYDIS_REGISTER_RIP))
        out = put_hex(put_string(out, "+"), (uint64_t)memory->disp.value);
    else if (memory->disp.has_displacement)
        out = put_signed_hex(out, memory->disp.value);
    return put_string(out, "]");
}

static unsigned broadcast_count(const ZydisDecodedInstruction *insn)
{
    ZydisBroadcastMode mode = insn->avx.broadcast.mode;
    return mode && mode <= ZYDIS_BROADCAST_MODE_1_TO_64 && !insn->avx.broadcast.is_static ? 1U << mode : 0;
}

static char *put_intel_size(char *out, const struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
    static const char *const names[] = {
        [1] = "BYTE",   [2] = "WORD",     [4] = "DWORD",    [6] = "FWORD",    [8] = "QWORD",
        [10] = "TBYTE", [16] = "XMMWORD", [32] = "YMMWORD", [64] = "ZMMWORD",
    };
    const ZydisDecodedInstruction *insn = &decoded->insn;
    unsigned size = insn->meta.category == ZYDIS_CATEGORY_PREFETCH ? 1 : operand->size / 8U;
    if (size >= ARRAY_SIZE(names) || !names[size] || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
        x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0xa0, 0xa3))
        return out;
    return put_string(put_string(out, names[size]), broadcast_count(insn) ? " BCST " : " PTR ");
}

static char *put_memory(char *out, const struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    bool indexed =
        (memory->index && decoded->insn.mnemonic != ZYDIS_MNEMONIC_XLAT) || has_zero_index(decoded, memory);
    bool absolute = !memory->base && !indexed;
    if (!decoded->att)
        out = put_intel_size(out, decoded, operand);
    out = put_segment(out, decoded, memory, absolute);
    if (absolute)
        out = put_hex(out, low_bits((uint64_t)memory->disp.value, decoded->insn.address_width));
    else
        out = (decoded->att ? put_att_address : put_intel_address)(out, decoded, memory, indexed);
    unsigned copies = broadcast_count(&decoded->insn);
    if (!copies || !decoded->att)
        return out;
    out = put_string(out, "{1to");
    if (copies >= 10)
        *out++ = (char)('0' + copies / 10);
    *out++ = (char)('0' + copies % 10);
    return put_string(out, "}");
}

static char *put_immediate(char *out, const struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
    if (x86_has_opcode(decoded, ZYDIS_OPCODE_MAP_DEFAULT, 0xd0, 0xd1))
        return put_string(out, "1");
    unsigned bits = operand->imm.is_signed ? decoded->insn.operand_width : 64;
    return put_hex(put_string(out, decoded->att ? "$" : ""), low_bits(operand->imm.value.u, bits));
}

static char *put_far_pointer(char *out, const struct x86_decoded *decoded,
                             const ZydisDecodedOperandPtr *pointer)
{
    out = put_hex(put_string(out, decoded->att ? "$" : ""), pointer->segment);
    return put_hex(put_string(out, decoded->att ? ",$" : ":"), pointer->offset);
}

static char *put_operand(char *out, const struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return put_immediate(out, decoded, operand);
    if (operand->type == ZYDIS_OPERAND_TYPE_POINTER)
        return put_far_pointer(out, decoded, &operand->ptr);
    if (decoded->att && decoded->insn.meta.branch_type)
        *out++ = '*';
    return (operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? put_memory : put_register_operand)(out, decoded,
                                                                                            operand);
}

static char *put_mask(char *out, const struct x86_decoded *decoded)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (insn->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX || !insn->raw.evex.aaa)
        return out;
    out = put_register(put_string(out, "{"), decoded, insn->avx.mask.reg);
    return put_string(out, insn->raw.evex.z ? "}{z}" : "}");
}

static const char *rounding_name(const ZydisDecodedInstruction *insn)
{
    static const char *const names[] = {"{sae}", "{rn-sae}", "{rd-sae}", "{ru-sae}", "{rz-sae}"};
    return insn->avx.has_sae || insn->avx.rounding.mode ? names[insn->avx.rounding.mode] : NULL;
}

static char *put_operands(char *out, const struct x86_decoded *decoded)
{
    if (decoded->att && decoded->insn.mnemonic == ZYDIS_MNEMONIC_MWAIT)
        return put_string(out, " %eax,%ecx");
    if (decoded->att && decoded->insn.mnemonic == ZYDIS_MNEMONIC_MONITOR)
        return put_string(out, decoded->insn.address_width == 64 ? " %rax,%ecx,%edx" : " %eax,%ecx,%edx");
    bool reversed = decoded->att && decoded->insn.mnemonic != ZYDIS_MNEMONIC_ENTER &&
                    decoded->insn.mnemonic != ZYDIS_MNEMONIC_BOUND;
    const char *rounding = rounding_name(&decoded->insn);
    unsigned count = decoded->shown_count, last_register = 0;
    for (unsigned i = 0; rounding && i < count; i++)
        if (decoded->shown[i]->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (!decoded->att || decoded->shown[i]->reg.value > ZYDIS_REGISTER_R15))
            last_register = i;
    for (unsigned i = 0; i < count; i++) {
        unsigned index = reversed ? count - 1 - i : i;
        *out++ = i ? ',' : ' ';
        if (rounding && index == last_register && decoded->att)
            out = put_string(put_string(out, rounding), ",");
        out = put_operand(out, decoded, decoded->shown[index]);
        if (index == 0)
            out = put_mask(out, decoded);
        if (rounding && index == last_register && !decoded->att)
            out = put_string(out, rounding);
    }
    return out;
}

static bool decode(enum isa isa, struct bytes code, struct x86_decoded *decoded)
{
    ZydisDecoder decoder;
    if (isa == ISA_X86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (isa == ISA_X86_32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    /* The encodings of the first Xeon Phi now mean other things. */
    return ZYAN_SUCCESS(
               ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded->insn, decoded->operands)) &&
           decoded->insn.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
           decoded->insn.meta.isa_ext != ZYDIS_ISA_EXT_KNC &&
           decoded->insn.meta.isa_ext != ZYDIS_ISA_EXT_KNCV;
}

size_t x86_print(enum isa isa, enum disasm_syntax syntax, struct bytes code, struct disasm_line *line)
{
    struct x86_decoded decoded;
    if (!decode(isa, code, &decoded))
        return 0;
    decoded.att = syntax == SYNTAX_ATT;
    choose_operands(&decoded);
    line->end = x86_put_name(line->end, &decoded);

    uint64_t next = line->address + decoded.insn.length;
    if (decoded.insn.raw.imm[0].is_relative) {
        *line->end++ = ' ';
        line_set_target(line, low_bits(next + decoded.insn.raw.imm[0].value.u, isa == ISA_X86_64 ? 64 : 32));
        return decoded.insn.length;
    }
    line->end = put_operands(line->end, &decoded);
    if (decoded.memory && decoded.memory->mem.base == ZYDIS_REGISTER_RIP) {
        line->end = put_string(line->end, " # ");
        line_set_target(line, next + (uint64_t)decoded.memory->mem.disp.value);
    }
    return decoded.insn.length;
}
