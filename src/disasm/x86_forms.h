/* The encodings that make up nearly all compiled x86-64 code, as tables for x86_print_common(). */
#pragma once

#include "base/util.h"

enum operand {
    NO_OPERAND,
    /* The r/m field: memory, or a register of the operand size or of the kind named. */
    RM,
    RM_8,
    RM_16,
    RM_32,
    RM_XMM,
    RM_MEMORY, /* never a register */
    RM_TARGET, /* of an indirect branch */
    /* The reg field. */
    REG,
    REG_XMM,
    /* Operands that need no ModRM byte. */
    OPCODE_REG,
    ACCUMULATOR,
    CL,
    IMMEDIATE, /* of the operand size, but at most four bytes */
    IMMEDIATE_64,
    SIGNED_BYTE,
    UNSIGNED_BYTE,
    RELATIVE_8,
    RELATIVE_32,
};

enum form_flag {
    BYTE_SIZED = 1 << 0,
    FIXED_64 = 1 << 1,      /* the operand size is 64 bits, without a prefix */
    MEMORY_SUFFIX = 1 << 2, /* the name ends with the operand size if r/m is in memory */
    ALWAYS_SUFFIX = 1 << 3, /* the name always ends with it */
    ONLY_WITH_W = 1 << 4,   /* REX.W must be set */
    MODRM_BYTE = 1 << 5,
    VECTOR = 1 << 6,   /* a 66 prefix makes it another instruction, not a smaller one */
    IN_GROUP = 1 << 7, /* the form is x86_groups[operands[0]][the reg field] */
};

struct form {
    char name[11];
    uint8_t name_length; /* 0 if the encoding is left to the general printer */
    uint8_t flags;
    uint8_t operands[3]; /* in AT&T's order */
};

extern const struct form x86_one_byte_forms[256];
extern const struct form x86_two_byte_forms[256];
extern const struct form x86_groups[][8];

/* Opcodes after 0F whose meaning depends on a prefix: 66, F2 or F3. */
extern const struct form x86_prefixed_forms[3][256];
