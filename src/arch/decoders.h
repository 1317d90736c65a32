/* The decoders behind insn_decode(). Each fills in a zeroed INSN, and CODE holds at least isa_alignment(). */
#pragma once

#include "arch/bits.h"
#include "arch/insn.h"

bool decode_x86(enum isa isa, struct bytes code, uint64_t address, struct insn *insn);
bool decode_a32(struct bytes code, uint64_t address, struct insn *insn);
bool decode_t32(struct bytes code, uint64_t address, struct insn *insn);
bool decode_a64(struct bytes code, uint64_t address, struct insn *insn);
bool decode_powerpc(enum isa isa, struct bytes code, uint64_t address, struct insn *insn);
bool decode_riscv(struct bytes code, uint64_t address, struct insn *insn);
bool decode_s390(struct bytes code, uint64_t address, struct insn *insn);

bool data_address_a64(struct bytes code, uint64_t address, uint64_t *data);
bool data_address_s390(struct bytes code, uint64_t address, uint64_t *data);

static inline void set_direct(struct insn *insn, enum insn_kind kind, uint64_t target)
{
    insn->kind = (uint8_t)kind;
    insn->target = target;
}

static inline void set_indirect(struct insn *insn, enum insn_kind kind)
{
    insn->kind = (uint8_t)kind;
    insn->indirect = true;
}
