/* What the printers of instructions write into, and their unchecked writers. */
#pragma once

#include "base/util.h"

#include <string.h>

/* Room for the longest instruction, and for writers that copy more than they keep. */
enum {
    LINE_ROOM = 320
};

struct disasm_line {
    char *end;        /* where the next character goes */
    uint64_t address; /* of the instruction */
    uint64_t target;  /* an address that is to follow the text, with its symbol */
    bool has_target;
};

/* A short string, padded so that it can be copied without a loop. */
struct word {
    char text[7];
    uint8_t length;
};

#define WORD(string)                                                                                         \
    {                                                                                                        \
        string, sizeof(string) - 1                                                                           \
    }

static inline char *put_word(char *out, const struct word *word)
{
    memcpy(out, word, sizeof(*word));
    return out + word->length;
}

static inline char *put_string(char *out, const char *string)
{
    return mempcpy(out, string, strlen(string));
}

/* The eight hexadecimal digits of VALUE, in the order they are written. */
static inline uint64_t hex_digits(uint32_t value)
{
    uint64_t spread = value;
    spread = (spread | spread << 16) & UINT64_C(0x0000ffff0000ffff);
    spread = (spread | spread << 8) & UINT64_C(0x00ff00ff00ff00ff);
    spread = (spread | spread << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    uint64_t letters = (spread + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);
    spread += UINT64_C(0x3030303030303030) + letters * ('a' - '0' - 10);
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? spread : __builtin_bswap64(spread);
}

static inline char *put_bare_hex(char *out, uint64_t value)
{
    unsigned skipped = (unsigned)__builtin_clzll(value | 1) & ~3U;
    value <<= skipped;
    uint64_t digits = hex_digits((uint32_t)(value >> 32));
    memcpy(out, &digits, 8);
    if (skipped < 32) {
        digits = hex_digits((uint32_t)value);
        memcpy(out + 8, &digits, 8);
    }
    return out + 16 - skipped / 4;
}

static inline char *put_hex(char *out, uint64_t value)
{
    return put_bare_hex(put_string(out, "0x"), value);
}

static inline char *put_signed_hex(char *out, int64_t value)
{
    *out = '-';
    return put_hex(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static inline void line_set_target(struct disasm_line *line, uint64_t target)
{
    line->target = target;
    line->has_target = true;
}
