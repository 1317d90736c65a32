#ifdef __x86_64__
#include "capture/operation.h"

#include "capture/host_cpu.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum {
    RSP_NUMBER = 4,
    LARGEST_OPERAND = 64,
    PREFIX_DS = 0x3e,
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
};

#define WORD_OF(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

/* By the registers' numbers in an instruction. */
static const uint8_t words[] = {
    WORD_OF(rax), WORD_OF(rcx), WORD_OF(rdx), WORD_OF(rbx), WORD_OF(rsp), WORD_OF(rbp),
    WORD_OF(rsi), WORD_OF(rdi), WORD_OF(r8),  WORD_OF(r9),  WORD_OF(r10), WORD_OF(r11),
    WORD_OF(r12), WORD_OF(r13), WORD_OF(r14), WORD_OF(r15),
};

struct decoded_operation {
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The number of the general register that NAME is a part of, or -1. */
static int register_number(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) : -1;
}

static uint8_t register_word(ZydisRegister name)
{
    int number = register_number(name);
    return name == ZYDIS_REGISTER_RIP ? NEXT_INSTRUCTION : number < 0 ? NO_REGISTER : words[number];
}

/* False if OPERAND is of a kind that is left to the program. */
static bool read_operand(const ZydisDecodedOperand *operand, struct operation_operand *result)
{
    switch (operand->type) {
    case ZYDIS_OPERAND_TYPE_REGISTER:
        *result =
            (struct operation_operand){.kind = OPERAND_REGISTER, .base = register_word(operand->reg.value)};
        return result->base != NO_REGISTER;
    case ZYDIS_OPERAND_TYPE_IMMEDIATE:
        *result = (struct operation_operand){operand->imm.value.s,
                                             operand->imm.is_relative ? OPERAND_RELATIVE : OPERAND_IMMEDIATE};
        return true;
    case ZYDIS_OPERAND_TYPE_MEMORY:
        *result = (struct operation_operand){
            .displacement = operand->mem.disp.value,
            .kind = OPERAND_MEMORY,
            .base = register_word(operand->mem.base),
            .index = register_word(operand->mem.index),
            .scale = operand->mem.scale,
            .segment_base = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN  ? NO_REGISTER
                            : operand->mem.segment == ZYDIS_REGISTER_FS ? WORD_OF(fs_base)
                            : operand->mem.segment == ZYDIS_REGISTER_GS ? WORD_OF(gs_base)
                                                                        : NO_REGISTER,
            .size = (uint8_t)(operand->size / 8),
        };
        return operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
               (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && result->size &&
                operand->size <= 8 * LARGEST_OPERAND);
    default:
        return false;
    }
}

/* True of the instructions that do nothing but compute with their operands. */
static bool only_computes(const ZydisDecodedInstruction *insn)
{
    static const ZydisInstructionCategory categories[] = {
        ZYDIS_CATEGORY_DATAXFER,  ZYDIS_CATEGORY_BINARY,     ZYDIS_CATEGORY_LOGICAL,
        ZYDIS_CATEGORY_SHIFT,     ZYDIS_CATEGORY_ROTATE,     ZYDIS_CATEGORY_BITBYTE,
        ZYDIS_CATEGORY_CMOV,      ZYDIS_CATEGORY_SETCC,      ZYDIS_CATEGORY_CONVERT,
        ZYDIS_CATEGORY_SEMAPHORE, ZYDIS_CATEGORY_BMI1,       ZYDIS_CATEGORY_BMI2,
        ZYDIS_CATEGORY_LZCNT,     ZYDIS_CATEGORY_ADOX_ADCX,  ZYDIS_CATEGORY_SSE,
        ZYDIS_CATEGORY_AVX,       ZYDIS_CATEGORY_AVX2,       ZYDIS_CATEGORY_AVX512,
        ZYDIS_CATEGORY_KMASK,     ZYDIS_CATEGORY_LOGICAL_FP, ZYDIS_CATEGORY_BROADCAST,
        ZYDIS_CATEGORY_BLEND,     ZYDIS_CATEGORY_STTNI,      ZYDIS_CATEGORY_VFMA,
        ZYDIS_CATEGORY_AES,       ZYDIS_CATEGORY_VAES,       ZYDIS_CATEGORY_PCLMULQDQ,
        ZYDIS_CATEGORY_SHA,       ZYDIS_CATEGORY_VPCLMULQDQ, ZYDIS_CATEGORY_AVX512_VBMI,
    };
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_CLC:
    case ZYDIS_MNEMONIC_STC:
    case ZYDIS_MNEMONIC_CMC:
    case ZYDIS_MNEMONIC_LAHF:
    case ZYDIS_MNEMONIC_SAHF:
        return true;
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR:
    case ZYDIS_MNEMONIC_STMXCSR:
    case ZYDIS_MNEMONIC_VSTMXCSR:
        return false;
    default:
        break;
    }
    for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
        if (insn->meta.category == categories[i])
            return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
                   insn->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ||
                   insn->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    return false;
}

/* Notes a register in the set USED, or that it is a vector. False if host_cpu_run() does not load it. */
static bool note_register(const ZydisDecodedOperand *operand, struct x86_operation *operation, unsigned *used)
{
    int number = register_number(operand->reg.value);
    if (number >= 0) {
        *used |= 1U << number;
        return number != RSP_NUMBER || operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG ||
               operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM;
    }
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    bool is_vector = class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM ||
                     class == ZYDIS_REGCLASS_ZMM || class == ZYDIS_REGCLASS_MASK;
    operation->uses_vectors |= is_vector;
    return is_vector || class == ZYDIS_REGCLASS_FLAGS;
}

static bool note_operands(const struct decoded_operation *decoded, struct x86_operation *operation,
                          unsigned *used)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    operation->uses_vectors =
        insn->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER || insn->mnemonic == ZYDIS_MNEMONIC_VZEROALL;
    for (const ZydisDecodedOperand *operand = decoded->operands;
         operand < decoded->operands + insn->operand_count; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !note_register(operand, operation, used))
            return false;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (operand->encoding != ZYDIS_OPERAND_ENCODING_MODRM_RM ||
             !read_operand(operand, &operation->operand)))
            return false;
    }
    /* With a register for the bit's number these reach far beyond their operand. */
    bool tests_bit = insn->mnemonic == ZYDIS_MNEMONIC_BT || insn->mnemonic == ZYDIS_MNEMONIC_BTS ||
                     insn->mnemonic == ZYDIS_MNEMONIC_BTR || insn->mnemonic == ZYDIS_MNEMONIC_BTC;
    return !(tests_bit && operation->operand.kind &&
             decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER);
}

/* Takes a register from FIRST on that is not in USED and needs no SIB byte or displacement. */
static unsigned take_spare(unsigned *used, unsigned first)
{
    unsigned number = first + (unsigned)__builtin_ctz(~(*used >> first | 0x30));
    *used |= 1U << number;
    return number;
}

/* True if a prefix adds eight to the number of the base register. */
static bool has_high_base(const ZydisDecodedInstruction *insn)
{
    return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ? !insn->raw.vex.B
           : insn->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX
               ? !insn->raw.evex.B
               : (insn->attributes & ZYDIS_ATTRIB_HAS_REX) && insn->raw.rex.B;
}

/* Rewrites the instruction to use spare registers for rsp and for the address (Intel SDM, volume 2, 2.1.5).
 */
static bool make_native(const struct decoded_operation *decoded, struct x86_operation *operation)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    unsigned used = 0;
    if (!only_computes(insn) || !note_operands(decoded, operation, &used))
        return false;
    uint8_t code[sizeof(operation->bytes)], *modrm = code + insn->raw.modrm.offset;
    size_t length = operation->length;
    memcpy(code, operation->bytes, length);
    operation->stack_pointer = NO_REGISTER;
    if (used & 1U << RSP_NUMBER) {
        unsigned spare = take_spare(&used, 0);
        operation->stack_pointer = words[spare];
        for (size_t i = 0; i < insn->operand_count; i++) {
            const ZydisDecodedOperand *operand = &decoded->operands[i];
            unsigned shift = operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG ? 3 : 0;
            if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                register_number(operand->reg.value) == RSP_NUMBER)
                *modrm = (uint8_t)((*modrm & ~(7U << shift)) | spare << shift);
        }
    }
    if (operation->operand.kind) {
        unsigned spare = take_spare(&used, has_high_base(insn) ? 8 : 0);
        operation->pointer = words[spare];
        *modrm = (uint8_t)((*modrm & 0x38) | (spare & 7));
        size_t dropped = (insn->attributes & ZYDIS_ATTRIB_HAS_SIB ? 1U : 0U) + insn->raw.disp.size / 8U;
        length -= dropped;
        memmove(modrm + 1, modrm + 1 + dropped, length - insn->raw.modrm.offset - 1);
        for (size_t i = 0; i < insn->raw.prefix_count; i++)
            if (code[i] == PREFIX_FS || code[i] == PREFIX_GS)
                code[i] = PREFIX_DS;
        operation->is_atomic =
            (insn->attributes & ZYDIS_ATTRIB_HAS_LOCK) || insn->mnemonic == ZYDIS_MNEMONIC_XCHG;
    }
    operation->code = host_cpu_install((struct bytes){code, length});
    return operation->code;
}

static bool does_nothing(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_PAUSE:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_SFENCE:
    case ZYDIS_MNEMONIC_MFENCE:
        return true;
    case ZYDIS_MNEMONIC_NOP:
        return insn->opcode == 0x90 ||
               insn->opcode == 0x1f; /* the others are reserved for new instructions */
    default:
        return insn->meta.category == ZYDIS_CATEGORY_PREFETCH;
    }
}

static enum operation_kind classify_string(const ZydisDecodedInstruction *insn,
                                           struct x86_operation *operation)
{
    if (!(insn->attributes & ZYDIS_ATTRIB_HAS_REP) || (insn->attributes & ZYDIS_ATTRIB_HAS_SEGMENT))
        return OPERATION_STEP;
    operation->width = insn->opcode & 1 ? insn->operand_width / 8 : 1;
    return (insn->opcode | 1) == 0xa5   ? OPERATION_COPY
           : (insn->opcode | 1) == 0xab ? OPERATION_FILL
                                        : OPERATION_STEP;
}

/* The instructions that use the stack or the instruction pointer. */
static enum operation_kind classify_control(const struct decoded_operation *decoded,
                                            struct x86_operation *operation)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    bool has_operand = insn->operand_count_visible;
    /* Processors differ on branches with this prefix, unless REX.W cancels it, as in calls for TLS. */
    bool is_short = (insn->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !insn->raw.rex.W;
    if (is_short || insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        (has_operand && !read_operand(&decoded->operands[0], &operation->operand)))
        return OPERATION_STEP;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        return OPERATION_PUSH;
    case ZYDIS_MNEMONIC_POP:
        operation->destination = operation->operand.base;
        return operation->operand.kind == OPERAND_REGISTER ? OPERATION_POP : OPERATION_STEP;
    case ZYDIS_MNEMONIC_LEAVE:
        return OPERATION_LEAVE;
    case ZYDIS_MNEMONIC_JMP:
        return OPERATION_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return OPERATION_CALL;
    case ZYDIS_MNEMONIC_RET:
        return has_operand ? OPERATION_STEP : OPERATION_RETURN;
    default:
        operation->condition = insn->opcode & 0xf;
        return insn->meta.category == ZYDIS_CATEGORY_COND_BR && insn->opcode >= 0x70 && insn->opcode <= 0x8f
                   ? OPERATION_JUMP_IF
                   : OPERATION_STEP;
    }
}

static enum operation_kind classify(const struct decoded_operation *decoded, struct x86_operation *operation)
{
    const ZydisDecodedInstruction *insn = &decoded->insn;
    if (does_nothing(insn))
        return OPERATION_NOTHING;
    /* The linker pads calls with this prefix. */
    if (insn->address_width != 64 && !(insn->mnemonic == ZYDIS_MNEMONIC_CALL && insn->opcode == 0xe8))
        return OPERATION_STEP;
    if (insn->mnemonic == ZYDIS_MNEMONIC_LEA) {
        operation->destination = register_word(decoded->operands[0].reg.value);
        operation->width = insn->operand_width / 8;
        return operation->width >= 4 && read_operand(&decoded->operands[1], &operation->operand)
                   ? OPERATION_LEA
                   : OPERATION_STEP;
    }
    if (insn->meta.category == ZYDIS_CATEGORY_STRINGOP)
        return classify_string(insn, operation);
    return make_native(decoded, operation) ? OPERATION_NATIVE : classify_control(decoded, operation);
}

static void describe(struct x86_operation *operation)
{
    ZydisDecoder decoder;
    struct decoded_operation decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, operation->bytes, operation->length, &decoded.insn,
                                             decoded.operands)) ||
        decoded.insn.length != operation->length) {
        operation->writes_memory = true; /* for all that is known */
        return;
    }
    for (size_t i = 0; i < decoded.insn.operand_count; i++)
        operation->writes_memory |= decoded.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                    (decoded.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
    operation->kind = (uint8_t)classify(&decoded, operation);
    /* Some, such as movdir64b and clzero, write to where a register points. */
    operation->writes_memory |=
        operation->kind == OPERATION_STEP && decoded.insn.meta.category != ZYDIS_CATEGORY_X87_ALU;
}

const struct x86_operation *operation_for(struct operation_table *table, struct bytes instruction)
{
    uint64_t hash = hash_bytes(instruction.data, instruction.size);
    struct x86_operation *first = hashmap_get(&table->by_hash, hash), *operation;
    for (operation = first; operation; operation = operation->next)
        if (operation->length == instruction.size &&
            memcmp(operation->bytes, instruction.data, instruction.size) == 0)
            return operation;
    operation = arena_alloc(&table->arena, sizeof(*operation));
    *operation = (struct x86_operation){.length = (uint8_t)instruction.size, .next = first};
    memcpy(operation->bytes, instruction.data, instruction.size);
    describe(operation);
    hashmap_put(&table->by_hash, hash, operation);
    return operation;
}

void operation_table_free(struct operation_table *table)
{
    hashmap_free(&table->by_hash);
    arena_free(&table->arena);
}
#endif
