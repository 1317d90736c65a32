/* Picking fields out of machine code. */
#pragma once

#include "base/util.h"

#include <string.h>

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
    return (uint64_t)((int64_t)(value << -width % 64) >> -width % 64);
}

/* Copies CODE to BUFFER, which is larger, and fills the rest with zeros: a decoder can then read ahead. */
static inline const uint8_t *pad_code(uint8_t *buffer, size_t size, struct bytes code)
{
    memset(buffer, 0, size);
    return code.size ? memcpy(buffer, code.data, code.size) : buffer;
}
