/* The decoders behind insn_decode(). Each fills in a zeroed INSN, and CODE holds at least isa_alignment(). */
#pragma once

#include "arch/insn.h"

bool decode_x86(enum isa isa, struct bytes code, uint64_t address, struct insn *insn);
bool decode_a32(struct bytes code, uint64_t address, struct insn *insn);
bool decode_t32(struct bytes code, uint64_t address, struct insn *insn);
bool decode_a64(struct bytes code, uint64_t address, struct insn *insn);
bool decode_powerpc(enum isa isa, struct bytes code, uint64_t address, struct insn *insn);
bool decode_riscv(struct bytes code, uint64_t address, struct insn *insn);
bool decode_s390(struct bytes code, uint64_t address, struct insn *insn);

static inline uint32_t load_le16(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8;
}

static inline uint32_t load_le32(const uint8_t *bytes)
{
    return load_le16(bytes) | load_le16(bytes + 2) << 16;
}

static inline uint32_t load_be32(const uint8_t *bytes)
{
    return __builtin_bswap32(load_le32(bytes));
}

/* Bits HIGH down to LOW of WORD, as manuals write them. */
static inline uint32_t bit_field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

/* The low WIDTH bits of VALUE as a two's complement number. */
static inline uint64_t sign_extend(uint64_t value, unsigned width)
{
    return (uint64_t)((int64_t)(value << (64 - width)) >> (64 - width));
}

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
