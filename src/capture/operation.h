/* How the tracer does an instruction on the program's behalf. It depends only on the instruction's bytes. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"

enum operation_kind {
    OPERATION_STEP, /* the program must do it itself */
    OPERATION_NOTHING,
    OPERATION_NATIVE, /* host_cpu_run() does it */
    OPERATION_LEA,
    OPERATION_PUSH,
    OPERATION_POP,
    OPERATION_LEAVE,
    OPERATION_COPY, /* rep movs */
    OPERATION_FILL, /* rep stos */
    OPERATION_JUMP_IF,
    OPERATION_JUMP,
    OPERATION_CALL,
    OPERATION_RETURN,
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER,  /* `base` */
    OPERAND_IMMEDIATE, /* `displacement` */
    OPERAND_RELATIVE,  /* `displacement` from the end of the instruction */
    OPERAND_MEMORY,
};

/* Registers are given as the index of their word in struct user_regs_struct. */
enum {
    NO_REGISTER = 0xff,
    NEXT_INSTRUCTION = 0xfe, /* as a base */
};

struct operation_operand {
    int64_t displacement;
    uint8_t kind; /* enum operand_kind */
    uint8_t base, index, scale, segment_base;
    uint8_t size; /* in bytes */
};

struct x86_operation {
    uint8_t kind; /* enum operation_kind */
    bool writes_memory, is_atomic, uses_vectors;
    uint8_t condition;     /* of JUMP_IF, as in its opcode */
    uint8_t width;         /* of the result of LEA, or an element of COPY and FILL, in bytes */
    uint8_t destination;   /* of LEA and POP */
    uint8_t pointer;       /* the register in which `code` wants the address of its operand in memory */
    uint8_t stack_pointer; /* the register that stands for rsp in `code`, or NO_REGISTER */
    struct operation_operand operand;
    const void *code;

    uint8_t length, bytes[15];
    struct x86_operation *next; /* with the same hash */
};

/* A zeroed one is empty. */
struct operation_table {
    struct hashmap by_hash;
    struct arena arena;
};

/* The operation for the INSTRUCTION, which may be empty. It lasts as long as TABLE. */
const struct x86_operation *operation_for(struct operation_table *table, struct bytes instruction);
void operation_table_free(struct operation_table *table);
