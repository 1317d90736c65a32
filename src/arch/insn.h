/* The length and branch kind of one instruction, for every instruction set. */
#pragma once

#include "base/util.h"

enum isa {
    ISA_UNKNOWN,
    ISA_X86_16,
    ISA_X86_32,
    ISA_X86_64,
    ISA_A32,
    ISA_T32,
    ISA_A64,
    ISA_PPC32,
    ISA_PPC64,
    ISA_PPC64LE,
    ISA_RISCV64,
    ISA_S390X,
    ISA_COUNT,
};

enum {
    INSN_MAX_LENGTH = 15
};

enum insn_kind {
    INSN_OTHER,
    INSN_JUMP, /* on x86 also loop and jrcxz, which are conditional */
    INSN_CALL,
    INSN_RETURN,
    INSN_SYSCALL,          /* syscall, sysenter, svc, sc, ecall */
    INSN_SYSRET,           /* sysret, sysexit */
    INSN_INTERRUPT,        /* int, int3, int1, into */
    INSN_INTERRUPT_RETURN, /* iret, uiret, eret, erets, eretu */
    INSN_VM_ENTRY,         /* vmlaunch, vmresume */
};

struct insn {
    uint64_t target; /* of a direct branch */
    uint8_t length;
    uint8_t kind; /* enum insn_kind */
    bool conditional;
    bool indirect; /* the target is not in the instruction; true of returns, far branches and system calls */
    bool far;      /* an x86 far jump, call or return */
    bool exchange; /* a direct call from A32 to Thumb code, or the other way */
};

static inline bool isa_is_x86(enum isa isa)
{
    return isa == ISA_X86_16 || isa == ISA_X86_32 || isa == ISA_X86_64;
}

/* The length of the shortest instruction, which all others are a multiple of. */
unsigned isa_alignment(enum isa isa);

/*
 * Decodes the instruction at the start of CODE, which is at ADDRESS. False if it is cut short or its length
 * cannot be told; operands are not checked. A Thumb instruction is taken to be outside any IT block.
 */
bool insn_decode(enum isa isa, struct bytes code, uint64_t address, struct insn *insn);

/* How many instructions the Thumb instruction at the start of CODE makes conditional: 0 unless it is IT. */
unsigned insn_it_block_size(struct bytes code);

/*
 * If CODE starts with a pair of instructions that together are a direct branch, as RISC-V's auipc and jalr
 * are, gives the target of the second.
 */
bool insn_pair_target(enum isa isa, struct bytes code, uint64_t address, uint64_t *target);

/* If the A64 or s390x instruction that is all of CODE refers to data by its distance, gives the address. */
bool insn_data_address(enum isa isa, struct bytes code, uint64_t address, uint64_t *data);
