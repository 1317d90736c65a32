/*
 * The bounds-checked reader for bytes from outside. A read past the end returns zeros and sets
 * `failed` for good, so a parser reads a whole structure and checks once.
 */
#pragma once

#include "base/util.h"

#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct reader {
    const uint8_t *next, *end;
    bool swap; /* the data's byte order is not the host's */
    bool failed;
};

static inline struct reader reader_make(const void *data, size_t size, bool swap)
{
    const uint8_t *start = data ? data : (const uint8_t *)"";
    return (struct reader){.next = start, .end = start + (data ? size : 0), .swap = swap};
}

static inline size_t reader_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->next);
}

/* Steps over SIZE bytes and returns where they start, or NULL if there are fewer. */
static inline const uint8_t *read_bytes(struct reader *reader, uint64_t size)
{
    if (UNLIKELY(size > reader_left(reader))) {
        reader->failed = true;
        reader->next = reader->end;
        return NULL;
    }
    const uint8_t *start = reader->next;
    reader->next += size;
    return start;
}

/* Like read_bytes() for COUNT items of SIZE bytes, safe against overflow of the product. */
static inline const uint8_t *read_array(struct reader *reader, uint64_t count, size_t size)
{
    uint64_t total;
    return read_bytes(reader, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* Steps over SIZE bytes and returns a reader of them, which has failed if there are fewer. */
static inline struct reader read_part(struct reader *reader, uint64_t size)
{
    const uint8_t *start = read_bytes(reader, size);
    struct reader part = reader_make(start, (size_t)size, reader->swap);
    part.failed = !start;
    return part;
}

static inline uint8_t read_u8(struct reader *reader)
{
    const uint8_t *byte = read_bytes(reader, 1);
    return byte ? *byte : 0;
}

#define DEFINE_READ(bits)                                                                                    \
    static inline uint##bits##_t read_u##bits(struct reader *reader)                                         \
    {                                                                                                        \
        uint##bits##_t value = 0;                                                                            \
        const uint8_t *start = read_bytes(reader, sizeof(value));                                            \
        if (start)                                                                                           \
            memcpy(&value, start, sizeof(value));                                                            \
        return reader->swap ? __builtin_bswap##bits(value) : value;                                          \
    }
DEFINE_READ(16)
DEFINE_READ(32)
DEFINE_READ(64)
#undef DEFINE_READ

/* Steps over a terminated string and returns it, or "" if the terminator is missing. */
static inline const char *read_string(struct reader *reader)
{
    size_t length = strnlen((const char *)reader->next, reader_left(reader));
    const uint8_t *start = read_bytes(reader, length + 1);
    return start ? (const char *)start : "";
}
