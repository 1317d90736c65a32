/* Prints common instructions straight from their bytes. A large trace has 300,000 different ones. */
#include "arch/bits.h"
#include "disasm/x86.h"
#include "disasm/x86_forms.h"

/* The first four are also the logarithm of the size in bytes. */
enum bank {
    BANK_8,
    BANK_16,
    BANK_32,
    BANK_64,
    BANK_8_WITHOUT_REX,
    BANK_XMM,
};

/* clang-format off */
#define NUMBERED(stem, end) WORD(stem "8" end), WORD(stem "9" end), WORD(stem "10" end), WORD(stem "11" end), \
                            WORD(stem "12" end), WORD(stem "13" end), WORD(stem "14" end), WORD(stem "15" end)
#define NAMED(stem) WORD(stem "ax"), WORD(stem "cx"), WORD(stem "dx"), WORD(stem "bx"), \
                    WORD(stem "sp"), WORD(stem "bp"), WORD(stem "si"), WORD(stem "di")
#define LOW_BYTES WORD("%al"), WORD("%cl"), WORD("%dl"), WORD("%bl")

static const struct word registers[][16] = {
    [BANK_8] = {LOW_BYTES, WORD("%spl"), WORD("%bpl"), WORD("%sil"), WORD("%dil"), NUMBERED("%r", "b")},
    [BANK_16] = {NAMED("%"), NUMBERED("%r", "w")},
    [BANK_32] = {NAMED("%e"), NUMBERED("%r", "d")},
    [BANK_64] = {NAMED("%r"), NUMBERED("%r", "")},
    [BANK_8_WITHOUT_REX] = {LOW_BYTES, WORD("%ah"), WORD("%ch"), WORD("%dh"), WORD("%bh")},
    [BANK_XMM] = {WORD("%xmm0"), WORD("%xmm1"), WORD("%xmm2"), WORD("%xmm3"), WORD("%xmm4"), WORD("%xmm5"),
                  WORD("%xmm6"), WORD("%xmm7"), NUMBERED("%xmm", "")},
};
/* clang-format on */

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    NO_REGISTER = 16,
    RIP = 17,
    LONGEST_READ = 24, /* whatever the bytes are */
};

struct parsed {
    const struct form *form;
    const uint8_t *next;
    unsigned prefix, rex, opcode;
    unsigned size; /* enum bank, up to BANK_64 */
    unsigned reg, rm;
    bool in_memory, has_displacement;
    unsigned index, scale; /* in memory, `rm` is the base */
    int32_t displacement;
};

static ALWAYS_INLINE bool parse_opcode(struct parsed *at)
{
    unsigned first = *at->next;
    if (UNLIKELY(first == 0x66 || first == 0x64 || (first | 1) == 0xf3))
        at->prefix = *at->next++;
    bool has_rex = *at->next >> 4 == 4;
    at->rex = has_rex ? *at->next : 0;
    at->next += has_rex;
    bool two_bytes = *at->next == 0x0f;
    at->next += two_bytes;
    at->opcode = *at->next++;
    at->form = (two_bytes ? x86_two_byte_forms : x86_one_byte_forms) + at->opcode;
    bool is_integer = (at->form->name_length || at->form->flags) && !(at->form->flags & VECTOR);
    if (UNLIKELY(at->prefix >= 0x66) && two_bytes && (at->prefix != 0x66 || !is_integer)) {
        at->form = &x86_prefixed_forms[at->prefix == 0x66 ? 0 : at->prefix - 0xf1][at->opcode];
        at->prefix = 0;
    }
    if (at->form->flags & IN_GROUP)
        at->form = &x86_groups[at->form->operands[0]][*at->next >> 3 & 7];
    return at->form->name_length;
}

/* False if a prefix has no effect or an unusual one, which the general printer spells out. */
static ALWAYS_INLINE bool choose_size(struct parsed *at)
{
    unsigned flags = at->form->flags;
    bool wide = at->rex & REX_W;
    at->size = flags & BYTE_SIZED ? BANK_8 : (wide | !!(flags & FIXED_64)) ? BANK_64 : BANK_32;
    if (UNLIKELY(flags & (wide ? FIXED_64 : ONLY_WITH_W)))
        return false;
    if (LIKELY(at->prefix < 0x66))
        return true;
    return at->prefix == 0x66 && at->size-- == BANK_32;
}

static ALWAYS_INLINE bool parse_modrm(struct parsed *at)
{
    unsigned modrm = *at->next++, mod = modrm >> 6, low = modrm & 7;
    at->reg = (modrm >> 3 & 7) | (at->rex & REX_R) << 1;
    at->in_memory = mod != 3;
    at->index = NO_REGISTER;
    bool has_sib = at->in_memory & (low == 4);
    if (has_sib) {
        unsigned sib = *at->next++, index = (sib >> 3 & 7) | (at->rex & REX_X) << 2;
        at->scale = sib >> 6;
        low = sib & 7;
        at->index = index == 4 ? NO_REGISTER : index;
        if (UNLIKELY(index == 4 && (at->scale || (low != 4 && (mod || low != 5))))) /* %riz */
            return false;
    }
    bool no_base = (mod == 0) & (low == 5);
    at->rm = no_base ? (has_sib ? NO_REGISTER : RIP) : low | (at->rex & REX_B) << 3;
    unsigned size = no_base ? 4 : 0x0410U >> mod * 4 & 7;
    at->has_displacement = size;
    at->displacement = (int32_t)sign_extend(load_le32(at->next), size == 1 ? 8 : 32);
    at->next += size;
    return true;
}

static ALWAYS_INLINE char *put_register(char *out, const struct parsed *at, unsigned bank, unsigned number)
{
    return put_word(out, &registers[bank | at->rex ? bank : BANK_8_WITHOUT_REX][number]);
}

static ALWAYS_INLINE char *put_memory(char *out, const struct parsed *at)
{
    if (UNLIKELY(at->prefix == 0x64))
        out = put_string(out, "%fs:");
    if (UNLIKELY(at->rm == NO_REGISTER && at->index == NO_REGISTER))
        return put_hex(out, (uint64_t)(int64_t)at->displacement);
    char *after = put_signed_hex(out, at->displacement);
    out = at->has_displacement ? after : out;
    *out++ = '(';
    if (LIKELY(at->rm < NO_REGISTER))
        out = put_word(out, &registers[BANK_64][at->rm]);
    else if (at->rm == RIP)
        out = put_string(out, "%rip");
    if (at->index != NO_REGISTER) {
        out = put_word(put_string(out, ","), &registers[BANK_64][at->index]);
        out = mempcpy(out, (char[]){',', (char)('0' + (1 << at->scale))}, 2);
    }
    return put_string(out, ")");
}

/* Reads a signed number of 2^LOG_SIZE bytes, at most four. */
static ALWAYS_INLINE uint64_t take_signed(struct parsed *at, unsigned log_size)
{
    uint64_t value = sign_extend(load_le32(at->next), 8U << log_size);
    at->next += 1U << log_size;
    return value;
}

static ALWAYS_INLINE char *put_immediate(char *out, struct parsed *at, enum operand operand)
{
    unsigned size = operand == UNSIGNED_BYTE ? BANK_8 : at->size;
    uint64_t value = take_signed(at, operand == SIGNED_BYTE ? BANK_8 : MIN(size, BANK_32));
    if (UNLIKELY(operand == IMMEDIATE_64 && size == BANK_64))
        value = (uint32_t)value | take_signed(at, BANK_32) << 32;
    return put_bare_hex(put_string(out, "$0x"), value & UINT64_MAX >> (64 - (8U << size)));
}

/* Returns NULL if the form does not allow this operand. */
static ALWAYS_INLINE char *put_operand(char *out, struct parsed *at, enum operand operand)
{
    static const uint8_t banks[] = {[RM_8] = BANK_8,     [RM_16] = BANK_16,     [RM_32] = BANK_32,
                                    [RM_XMM] = BANK_XMM, [RM_TARGET] = BANK_64, [REG_XMM] = BANK_XMM};
    if (operand >= IMMEDIATE)
        return put_immediate(out, at, operand);
    if (operand >= OPCODE_REG) {
        unsigned number = operand == OPCODE_REG ? (at->opcode & 7) | (at->rex & REX_B) << 3 : operand == CL;
        return put_register(out, at, operand == CL ? BANK_8 : at->size, number);
    }
    *out = '*';
    out += operand == RM_TARGET;
    if ((operand < REG) & at->in_memory)
        return put_memory(out, at);
    if (UNLIKELY(operand == RM_MEMORY))
        return NULL;
    unsigned bank = ((operand == RM) | (operand == REG)) ? at->size : banks[operand];
    return put_register(out, at, bank, operand < REG ? at->rm : at->reg);
}

static ALWAYS_INLINE char *put_name(char *out, const struct parsed *at)
{
    const struct form *form = at->form;
    memcpy(out, form, sizeof(*form));
    out += form->name_length;
    if (UNLIKELY(form->operands[0] == IMMEDIATE_64 && at->size == BANK_64))
        return put_string(out, "abs");
    *out = "bwlq"[at->size];
    return out + !!(form->flags & (at->in_memory ? MEMORY_SUFFIX | ALWAYS_SUFFIX : ALWAYS_SUFFIX));
}

/* Instructions that are common but fit no form. */
static size_t print_fixed(struct bytes code, struct disasm_line *line)
{
    static const struct {
        uint8_t length, bytes[11];
        const char *text;
    } fixed[] = {
        {4, {0xf3, 0x0f, 0x1e, 0xfa}, "endbr64"},
        {1, {0x90}, "nop"},
        {2, {0x66, 0x90}, "xchg %ax,%ax"},
        {10, {0x66, 0x2e, 0x0f, 0x1f, 0x84}, "cs nopw 0x0(%rax,%rax,1)"},
        {11, {0x66, 0x66, 0x2e, 0x0f, 0x1f, 0x84}, "data16 cs nopw 0x0(%rax,%rax,1)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        if (code.size >= fixed[i].length && memcmp(code.data, fixed[i].bytes, fixed[i].length) == 0) {
            line->end = put_string(line->end, fixed[i].text);
            return fixed[i].length;
        }
    }
    return 0;
}

size_t x86_print_common(struct bytes code, struct disasm_line *line)
{
    uint8_t padded[LONGEST_READ];
    const uint8_t *start = code.size >= sizeof(padded) ? code.data : pad_code(padded, sizeof(padded), code);
    struct parsed at = {.next = start};
    if (UNLIKELY(!parse_opcode(&at)))
        return print_fixed(code, line);
    if (UNLIKELY(!choose_size(&at) || (at.form->flags & MODRM_BYTE && !parse_modrm(&at))))
        return 0;
    if (UNLIKELY(at.prefix == 0x64 && (!at.in_memory || at.form->operands[0] == RM_MEMORY)))
        return 0;

    char *out = put_name(line->end, &at);
    const uint8_t *operands = at.form->operands;
    bool has_target = operands[0] >= RELATIVE_8;
    uint64_t offset = (uint64_t)(int64_t)at.displacement;
    if (has_target) {
        offset = take_signed(&at, operands[0] == RELATIVE_8 ? BANK_8 : BANK_32);
        *out++ = ' ';
    } else {
#ifndef __clang__ /* which warns if it cannot */
#pragma GCC unroll 3
#endif
        for (unsigned i = 0; i < ARRAY_SIZE(at.form->operands); i++) {
            if (!operands[i])
                break;
            *out++ = i ? ',' : ' ';
            out = put_operand(out, &at, operands[i]);
            if (UNLIKELY(!out))
                return 0;
        }
        has_target = at.rm == RIP;
        if (has_target)
            out = put_string(out, " # ");
    }
    size_t length = (size_t)(at.next - start);
    if (UNLIKELY(length > code.size))
        return 0;
    line->end = out;
    line->has_target = has_target;
    line->target = line->address + length + offset;
    return length;
}
