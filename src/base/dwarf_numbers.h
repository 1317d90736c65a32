/* The kinds of number that DWARF adds to those of the checked reader. */
#pragma once

#include "base/reader.h"

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = read_u8(reader);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t read_uleb(struct reader *reader)
{
    return read_leb128(reader, false);
}

/* Signed numbers are kept in two's complement, so that sums of bad ones wrap instead of overflowing. */
static inline uint64_t read_sleb(struct reader *reader)
{
    return read_leb128(reader, true);
}

/* Reads an unsigned number of SIZE bytes. More than eight is a failure. */
static inline uint64_t read_sized(struct reader *reader, uint64_t size)
{
    if (size == 4)
        return read_u32(reader);
    if (size == 8)
        return read_u64(reader);
    const uint8_t *bytes = read_bytes(reader, size < 8 ? size : UINT64_MAX);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[reader->swap != HOST_IS_BIG_ENDIAN ? i : size - 1 - i];
    return value;
}

/* Reads a length and steps over what it covers, which is returned. OFFSET_SIZE becomes 4 or 8. */
static inline struct reader read_contribution(struct reader *reader, uint8_t *offset_size)
{
    uint64_t length = read_u32(reader);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    struct reader part = read_part(reader, *offset_size == 8 ? read_u64(reader) : length);
    part.failed |= reader->failed;
    return part;
}

/* A reader of SECTION from OFFSET on, which has failed if there is no such offset. */
static inline struct reader reader_at(struct bytes section, uint64_t offset, bool swap)
{
    struct reader reader = reader_make(section.data, section.size, swap);
    read_bytes(&reader, offset);
    return reader;
}
