#include "disasm/x86_forms.h"

enum group {
    ARITHMETIC_BYTE,
    ARITHMETIC,
    ARITHMETIC_SHORT,
    SHIFT_BYTE,
    SHIFT,
    SHIFT_ONCE,
    SHIFT_BY_CL,
    UNARY_BYTE,
    UNARY,
    STORE_BYTE,
    STORE,
    STEP_OR_BRANCH,
    BIT_TEST,
    LONG_NOP,
};

/* clang-format off */
#define PLAIN(name, flags, ...) {name, sizeof(name) - 1, flags, {__VA_ARGS__}}
#define FORM(name, flags, ...) PLAIN(name, MODRM_BYTE | (flags), __VA_ARGS__)
#define SIZED(name, flags, ...) FORM(name, MEMORY_SUFFIX | (flags), __VA_ARGS__)
#define GROUP(group) {.flags = IN_GROUP, .operands = {group}}
#define EIGHT(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, \
                   __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define ARITHMETIC_FORMS(name) \
    FORM(name, BYTE_SIZED, REG, RM), FORM(name, 0, REG, RM), \
    FORM(name, BYTE_SIZED, RM, REG), FORM(name, 0, RM, REG), \
    PLAIN(name, BYTE_SIZED, IMMEDIATE, ACCUMULATOR), PLAIN(name, 0, IMMEDIATE, ACCUMULATOR)
#define CONDITIONS(kind, stem, ...) \
    kind(stem "o", __VA_ARGS__), kind(stem "no", __VA_ARGS__), kind(stem "b", __VA_ARGS__), \
    kind(stem "ae", __VA_ARGS__), kind(stem "e", __VA_ARGS__), kind(stem "ne", __VA_ARGS__), \
    kind(stem "be", __VA_ARGS__), kind(stem "a", __VA_ARGS__), kind(stem "s", __VA_ARGS__), \
    kind(stem "ns", __VA_ARGS__), kind(stem "p", __VA_ARGS__), kind(stem "np", __VA_ARGS__), \
    kind(stem "l", __VA_ARGS__), kind(stem "ge", __VA_ARGS__), kind(stem "le", __VA_ARGS__), \
    kind(stem "g", __VA_ARGS__)
#define LOAD(name) FORM(name, VECTOR, RM_XMM, REG_XMM)
#define SAVE(name) FORM(name, VECTOR, REG_XMM, RM_XMM)
#define MOVES(opcode, name) [opcode] = LOAD(name), SAVE(name)
#define FLOATING(type) [0x51] = LOAD("sqrt" type), [0x58] = LOAD("add" type), LOAD("mul" type), \
    [0x5c] = LOAD("sub" type), LOAD("min" type), LOAD("div" type), LOAD("max" type)
#define LOGICAL(type) [0x54] = LOAD("and" type), LOAD("andn" type), LOAD("or" type), LOAD("xor" type)

const struct form x86_one_byte_forms[256] = {
    [0x00] = ARITHMETIC_FORMS("add"), [0x08] = ARITHMETIC_FORMS("or"),
    [0x10] = ARITHMETIC_FORMS("adc"), [0x18] = ARITHMETIC_FORMS("sbb"),
    [0x20] = ARITHMETIC_FORMS("and"), [0x28] = ARITHMETIC_FORMS("sub"),
    [0x30] = ARITHMETIC_FORMS("xor"), [0x38] = ARITHMETIC_FORMS("cmp"),
    [0x50] = EIGHT(PLAIN("push", FIXED_64, OPCODE_REG)),
    [0x58] = EIGHT(PLAIN("pop", FIXED_64, OPCODE_REG)),
    [0x63] = FORM("movslq", ONLY_WITH_W, RM_32, REG),
    [0x68] = PLAIN("push", FIXED_64, IMMEDIATE), FORM("imul", 0, IMMEDIATE, RM, REG),
    [0x6a] = PLAIN("push", FIXED_64, SIGNED_BYTE), FORM("imul", 0, SIGNED_BYTE, RM, REG),
    [0x70] = CONDITIONS(PLAIN, "j", FIXED_64, RELATIVE_8),
    [0x80] = GROUP(ARITHMETIC_BYTE), GROUP(ARITHMETIC), [0x83] = GROUP(ARITHMETIC_SHORT),
    [0x84] = FORM("test", BYTE_SIZED, REG, RM), FORM("test", 0, REG, RM),
    [0x88] = FORM("mov", BYTE_SIZED, REG, RM), FORM("mov", 0, REG, RM),
    [0x8a] = FORM("mov", BYTE_SIZED, RM, REG), FORM("mov", 0, RM, REG),
    [0x8d] = FORM("lea", 0, RM_MEMORY, REG),
    [0x98] = PLAIN("cltq", ONLY_WITH_W, NO_OPERAND),
    [0xa8] = PLAIN("test", BYTE_SIZED, IMMEDIATE, ACCUMULATOR), PLAIN("test", 0, IMMEDIATE, ACCUMULATOR),
    [0xb8] = EIGHT(PLAIN("mov", 0, IMMEDIATE_64, OPCODE_REG)),
    [0xc0] = GROUP(SHIFT_BYTE), GROUP(SHIFT),
    [0xc3] = PLAIN("ret", FIXED_64, NO_OPERAND),
    [0xc6] = GROUP(STORE_BYTE), GROUP(STORE),
    [0xc9] = PLAIN("leave", FIXED_64, NO_OPERAND),
    [0xd1] = GROUP(SHIFT_ONCE), [0xd3] = GROUP(SHIFT_BY_CL),
    [0xe8] = PLAIN("call", FIXED_64, RELATIVE_32), PLAIN("jmp", FIXED_64, RELATIVE_32),
    [0xeb] = PLAIN("jmp", FIXED_64, RELATIVE_8),
    [0xf6] = GROUP(UNARY_BYTE), GROUP(UNARY),
    [0xff] = GROUP(STEP_OR_BRANCH),
};

const struct form x86_two_byte_forms[256] = {
    MOVES(0x10, "movups"), MOVES(0x28, "movaps"), FLOATING("ps"), LOGICAL("ps"),
    [0x16] = FORM("movhps", VECTOR, RM_MEMORY, REG_XMM), FORM("movhps", VECTOR, REG_XMM, RM_MEMORY),
    [0x1f] = GROUP(LONG_NOP),
    [0x2e] = LOAD("ucomiss"), LOAD("comiss"),
    [0x40] = CONDITIONS(FORM, "cmov", 0, RM, REG),
    [0x80] = CONDITIONS(PLAIN, "j", FIXED_64, RELATIVE_32),
    [0x90] = CONDITIONS(FORM, "set", BYTE_SIZED, RM),
    [0xa3] = FORM("bt", 0, REG, RM),
    [0xaf] = FORM("imul", 0, RM, REG),
    [0xb6] = FORM("movzb", ALWAYS_SUFFIX, RM_8, REG), FORM("movzw", ALWAYS_SUFFIX, RM_16, REG),
    [0xba] = GROUP(BIT_TEST),
    [0xbc] = FORM("bsf", 0, RM, REG), FORM("bsr", 0, RM, REG),
    [0xbe] = FORM("movsb", ALWAYS_SUFFIX, RM_8, REG), FORM("movsw", ALWAYS_SUFFIX, RM_16, REG),
};

const struct form x86_prefixed_forms[3][256] = {
    {
        MOVES(0x10, "movupd"), MOVES(0x28, "movapd"), FLOATING("pd"), LOGICAL("pd"),
        [0x2e] = LOAD("ucomisd"), LOAD("comisd"),
        [0x62] = LOAD("punpckldq"), [0x6c] = LOAD("punpcklqdq"),
        [0x6e] = FORM("movq", ONLY_WITH_W, RM, REG_XMM), LOAD("movdqa"),
        [0x70] = FORM("pshufd", 0, UNSIGNED_BYTE, RM_XMM, REG_XMM),
        [0x74] = LOAD("pcmpeqb"), LOAD("pcmpeqw"), LOAD("pcmpeqd"),
        [0x7e] = FORM("movq", ONLY_WITH_W, REG_XMM, RM), SAVE("movdqa"),
        [0xd4] = LOAD("paddq"), [0xd6] = SAVE("movq"), [0xdb] = LOAD("pand"), [0xeb] = LOAD("por"),
        [0xef] = LOAD("pxor"), [0xfe] = LOAD("paddd"),
    },
    {MOVES(0x10, "movsd"), FLOATING("sd")},
    {
        MOVES(0x10, "movss"), FLOATING("ss"),
        [0x6f] = LOAD("movdqu"), [0x7e] = LOAD("movq"), SAVE("movdqu"),
        [0xb8] = FORM("popcnt", 0, RM, REG), [0xbc] = FORM("tzcnt", 0, RM, REG), FORM("lzcnt", 0, RM, REG),
    },
};

#define ARITHMETIC_GROUP(...) { \
    SIZED("add", __VA_ARGS__), SIZED("or", __VA_ARGS__), SIZED("adc", __VA_ARGS__), SIZED("sbb", __VA_ARGS__), \
    SIZED("and", __VA_ARGS__), SIZED("sub", __VA_ARGS__), SIZED("xor", __VA_ARGS__), SIZED("cmp", __VA_ARGS__)}
#define SHIFT_GROUP(...) {SIZED("rol", __VA_ARGS__), SIZED("ror", __VA_ARGS__), \
    [4] = SIZED("shl", __VA_ARGS__), SIZED("shr", __VA_ARGS__), [7] = SIZED("sar", __VA_ARGS__)}
#define UNARY_GROUP(size) {SIZED("test", size, IMMEDIATE, RM), [2] = SIZED("not", size, RM), \
    SIZED("neg", size, RM), SIZED("mul", size, RM), SIZED("imul", size, RM), SIZED("div", size, RM), \
    SIZED("idiv", size, RM)}

const struct form x86_groups[][8] = {
    [ARITHMETIC_BYTE] = ARITHMETIC_GROUP(BYTE_SIZED, IMMEDIATE, RM),
    [ARITHMETIC] = ARITHMETIC_GROUP(0, IMMEDIATE, RM),
    [ARITHMETIC_SHORT] = ARITHMETIC_GROUP(0, SIGNED_BYTE, RM),
    [SHIFT_BYTE] = SHIFT_GROUP(BYTE_SIZED, UNSIGNED_BYTE, RM),
    [SHIFT] = SHIFT_GROUP(0, UNSIGNED_BYTE, RM),
    [SHIFT_ONCE] = SHIFT_GROUP(0, RM),
    [SHIFT_BY_CL] = SHIFT_GROUP(0, CL, RM),
    [UNARY_BYTE] = UNARY_GROUP(BYTE_SIZED),
    [UNARY] = UNARY_GROUP(0),
    [STORE_BYTE] = {SIZED("mov", BYTE_SIZED, IMMEDIATE, RM)},
    [STORE] = {SIZED("mov", 0, IMMEDIATE, RM)},
    [STEP_OR_BRANCH] = {SIZED("inc", 0, RM), SIZED("dec", 0, RM), FORM("call", FIXED_64, RM_TARGET),
                        [4] = FORM("jmp", FIXED_64, RM_TARGET), [6] = FORM("push", FIXED_64, RM)},
    [BIT_TEST] = {[4] = SIZED("bt", 0, UNSIGNED_BYTE, RM), SIZED("bts", 0, UNSIGNED_BYTE, RM),
                  SIZED("btr", 0, UNSIGNED_BYTE, RM), SIZED("btc", 0, UNSIGNED_BYTE, RM)},
    [LONG_NOP] = {SIZED("nop", 0, RM_MEMORY)},
};
/* clang-format on */
