/* What differs between architectures, as one constant table for each. */
#pragma once

#include "arch/insn.h"
#include "base/error.h"

enum {
    ARCH_MAX_DWARF_REGISTERS = 66
};

/* A register that unwinding follows. */
struct register_run {
    uint8_t dwarf, perf; /* the first of the run, in DWARF's numbering and in that of samples */
    uint8_t count;
};

struct arch {
    const char *name;    /* as uname gives it: x86_64, i686, armv7l, aarch64, ppc, ppc64, ppc64le, ... */
    const char *family;  /* as perf calls it: x86, arm, arm64, powerpc, riscv or s390 */
    enum isa isa;        /* of code that is not marked otherwise */
    enum isa compat_isa; /* of the 32-bit programs that it also runs, or ISA_UNKNOWN */
    uint16_t elf_machine;
    uint8_t pointer_size;
    bool big_endian;

    /* Registers, numbered by their bit in a sample's mask. */
    uint8_t sp_register, ip_register;
    uint8_t register_count;
    const char *const *register_names;

    /* Registers in DWARF's numbering. */
    const struct register_run *dwarf_registers; /* ends with an empty run */
    uint8_t dwarf_sp, dwarf_fp;
    uint8_t dwarf_link;     /* holds the return address after a call, or is the column for it */
    uint8_t frame_above_sp; /* how far the canonical frame address lies above the caller's stack pointer */
};

/* The architecture that a recording's header or a user calls NAME, or NULL. */
const struct arch *arch_find(const char *name);

/* The architecture of an ELF file, or NULL. */
const struct arch *arch_from_elf(uint16_t machine, bool is_64_bit, bool big_endian);

/* The architecture that runs code of ISA; NULL for ISA_UNKNOWN. */
const struct arch *arch_from_isa(enum isa isa);

/* The one this program was built for, or NULL. */
const struct arch *arch_host(void);

/* The error for a NAME that arch_find() does not know. It lists the supported ones. */
ALLOCATOR struct error *arch_unsupported(const char *name);

/* The name that the iregs and uregs fields print; "unknown" if there is none or ARCH is NULL. */
const char *arch_register_name(const struct arch *arch, unsigned number);
