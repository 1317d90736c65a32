/* The packets of Arm's Statistical Profiling Extension: Arm DDI 0487, "Statistical Profiling Extension Sample
 * Record Specification". */
#pragma once

#include "base/reader.h"

enum spe_packet_kind {
    SPE_BAD, /* an unknown header, or a packet that is cut short */
    SPE_PADDING,
    SPE_END,
    SPE_TIMESTAMP, /* ends a record too */
    SPE_ADDRESS,
    SPE_COUNTER,
    SPE_CONTEXT,
    SPE_OPERATION,
    SPE_EVENTS,
    SPE_DATA_SOURCE,
};

/* What the index of a packet means, for each kind that has one. */
enum spe_address {
    SPE_ADDRESS_PC,
    SPE_ADDRESS_TARGET,
    SPE_ADDRESS_VIRTUAL,
    SPE_ADDRESS_PHYSICAL,
    SPE_ADDRESS_PREVIOUS_TARGET,
};

enum spe_counter {
    SPE_LATENCY_TOTAL,
    SPE_LATENCY_ISSUE,
    SPE_LATENCY_TRANSLATION,
};

enum spe_operation {
    SPE_OPERATION_OTHER,
    SPE_OPERATION_MEMORY,
    SPE_OPERATION_BRANCH,
};

/* Bits in the payload of an events packet. */
enum spe_event {
    SPE_L1D_ACCESS = 1 << 2,
    SPE_L1D_REFILL = 1 << 3,
    SPE_TLB_ACCESS = 1 << 4,
    SPE_TLB_WALK = 1 << 5,
    SPE_MISPREDICTED = 1 << 7,
    SPE_LLC_ACCESS = 1 << 8,
    SPE_LLC_MISS = 1 << 9,
    SPE_REMOTE_ACCESS = 1 << 10,
};

enum {
    SPE_HEADER_PC = 0xb0,
    SPE_STORE = 1, /* in the payload of a memory operation */
};

struct spe_packet {
    enum spe_packet_kind kind;
    unsigned index;
    uint64_t payload;
};

/* An address packet holds 56 bits, and above them a tag or what follows. */
static inline uint64_t spe_address_bits(uint64_t payload)
{
    return payload << 8 >> 8;
}

static inline unsigned spe_exception_level(uint64_t payload)
{
    return payload >> 61 & 3;
}

static inline bool spe_is_nonsecure(uint64_t payload)
{
    return payload >> 63;
}

static inline struct reader spe_reader(struct bytes data)
{
    return reader_make(data.data, data.size, HOST_IS_BIG_ENDIAN);
}

static ALWAYS_INLINE struct spe_packet spe_with_payload(struct reader *reader, uint8_t header,
                                                        enum spe_packet_kind kind, unsigned index)
{
    unsigned size = header >> 4 & 3;
    uint64_t payload = size == 3   ? read_u64(reader)
                       : size == 2 ? read_u32(reader)
                       : size      ? read_u16(reader)
                                   : read_u8(reader);
    return (struct spe_packet){reader->failed ? SPE_BAD : kind, index, payload};
}

/* The rest of a packet whose header has two bytes. START is that of the buffer. */
static ALWAYS_INLINE struct spe_packet spe_read_extended(struct reader *reader, uint8_t first,
                                                         const uint8_t *start)
{
    size_t offset = (size_t)(reader->next - start) - 1, alignment = (size_t)2 << (first & 3);
    uint8_t second = read_u8(reader);
    unsigned index = (first & 3U) << 3 | (second & 7);
    if ((second & 0xf8) == 0xb0)
        return spe_with_payload(reader, second, SPE_ADDRESS, index);
    if ((second & 0xf8) == 0x98)
        return spe_with_payload(reader, second, SPE_COUNTER, index);
    /* Early versions of the architecture had a packet that pads up to a multiple. */
    read_bytes(reader, -(offset + 2) & (alignment - 1));
    return (struct spe_packet){second || reader->failed ? SPE_BAD : SPE_PADDING};
}

/* Reads a packet of the buffer that begins at START. After SPE_BAD the reader's place means nothing. */
static ALWAYS_INLINE struct spe_packet spe_read_packet(struct reader *reader, const uint8_t *start)
{
    uint8_t header = read_u8(reader);
    switch (header) {
    case 0x00:
        return (struct spe_packet){reader->failed ? SPE_BAD : SPE_PADDING};
    case 0x01:
        return (struct spe_packet){SPE_END};
    case 0x20 ... 0x23:
        return spe_read_extended(reader, header, start);
    case 0x42:
    case 0x52:
    case 0x62:
    case 0x72:
        return spe_with_payload(reader, header, SPE_EVENTS, 0);
    case 0x43:
    case 0x53:
    case 0x63:
    case 0x73:
        return spe_with_payload(reader, header, SPE_DATA_SOURCE, 0);
    case 0x48 ... 0x4b:
        return spe_with_payload(reader, 0x48, SPE_OPERATION, header & 3);
    case 0x64 ... 0x67:
        return spe_with_payload(reader, 0x64, SPE_CONTEXT, header & 3);
    case 0x71:
        return spe_with_payload(reader, 0x71, SPE_TIMESTAMP, 0);
    case 0x98 ... 0x9f:
        return spe_with_payload(reader, 0x98, SPE_COUNTER, header & 7);
    case 0xb0 ... 0xb7:
        return spe_with_payload(reader, 0xb0, SPE_ADDRESS, header & 7);
    default:
        return (struct spe_packet){SPE_BAD};
    }
}
