#include "decode/spe/record.h"

enum {
    SHORTEST_OVERLAP = 16,
    CERTAIN_OVERLAP = 256,
};

/* The packets that a record has once. A second belongs to the next record, so the first was cut short. */
enum {
    HAS_PC = 1 << 0,
    HAS_OPERATION = 1 << 1,
    HAS_EVENTS = 1 << 2,
};

static const uint64_t kernel_half = UINT64_C(0xff) << 56;

static uint64_t code_address(uint64_t payload)
{
    unsigned level = spe_exception_level(payload);
    return spe_address_bits(payload) |
           (spe_is_nonsecure(payload) && (level == 1 || level == 2) ? kernel_half : 0);
}

/* A tag has replaced the top byte. The four bits below it tell an address of the kernel. */
static uint64_t data_address(uint64_t payload)
{
    return spe_address_bits(payload) | ((payload >> 52 & 15) == 15 ? kernel_half : 0);
}

/* Returns the HAS_ bit of PACKET, if it has one. */
static ALWAYS_INLINE unsigned take_packet(struct spe_record *record, struct spe_packet packet)
{
    switch (packet.kind) {
    case SPE_ADDRESS:
        if (packet.index == SPE_ADDRESS_PC)
            record->pc = code_address(packet.payload);
        else if (packet.index == SPE_ADDRESS_TARGET)
            record->target = code_address(packet.payload);
        else if (packet.index == SPE_ADDRESS_VIRTUAL)
            record->virtual_address = data_address(packet.payload);
        else if (packet.index == SPE_ADDRESS_PHYSICAL)
            record->physical_address = spe_address_bits(packet.payload);
        return packet.index == SPE_ADDRESS_PC ? HAS_PC : 0;
    case SPE_COUNTER:
        if (packet.index == SPE_LATENCY_TOTAL)
            record->latency = (uint16_t)packet.payload;
        return 0;
    case SPE_CONTEXT:
        record->context = (uint32_t)packet.payload;
        record->has_context = true;
        return 0;
    case SPE_OPERATION:
        record->loads = packet.index == SPE_OPERATION_MEMORY && !(packet.payload & SPE_STORE);
        record->stores = packet.index == SPE_OPERATION_MEMORY && (packet.payload & SPE_STORE);
        return HAS_OPERATION;
    case SPE_EVENTS:
        record->events = packet.payload;
        return HAS_EVENTS;
    case SPE_DATA_SOURCE:
        record->data_source = (uint16_t)packet.payload;
        return 0;
    default:
        return 0;
    }
}

/* Returns the size of the record at OFFSET, or 0 if it is not whole or lacks a packet that is REQUIRED. */
static size_t read_record(struct bytes buffer, size_t offset, unsigned required, struct spe_record *record)
{
    const uint8_t *first = buffer.data + offset;
    struct reader reader = spe_reader((struct bytes){first, MIN(buffer.size - offset, SPE_LONGEST_RECORD)});
    *record = (struct spe_record){0};
    for (unsigned seen = 0;;) {
        struct spe_packet packet = spe_read_packet(&reader, buffer.data);
        if (packet.kind == SPE_PADDING)
            continue;
        if (packet.kind == SPE_END || packet.kind == SPE_TIMESTAMP) {
            record->timestamp = packet.payload;
            return (seen & required) == required ? (size_t)(reader.next - first) : 0;
        }
        unsigned once = take_packet(record, packet);
        if (packet.kind == SPE_BAD || (seen & once))
            return 0;
        seen |= once;
    }
}

static size_t skip_padding(struct bytes buffer, size_t offset)
{
    struct reader reader = spe_reader(buffer);
    read_bytes(&reader, offset);
    while (spe_read_packet(&reader, buffer.data).kind == SPE_PADDING)
        offset = (size_t)(reader.next - buffer.data);
    return offset;
}

/* Bits 52 to 55 of an address repeat those above them. */
static bool is_canonical(uint64_t address)
{
    return (address >> 52 & 15) == address >> 60;
}

bool spe_starts_record(struct bytes buffer, size_t offset)
{
    struct spe_record record;
    return buffer.data[offset] == SPE_HEADER_PC &&
           read_record(buffer, offset, HAS_PC | HAS_OPERATION | HAS_EVENTS, &record) &&
           is_canonical(record.pc);
}

size_t spe_find_record(struct bytes buffer, size_t offset)
{
    while (offset < buffer.size && !spe_starts_record(buffer, offset))
        offset++;
    return offset;
}

enum spe_result spe_next_record(struct bytes buffer, size_t *offset, struct spe_record *record)
{
    size_t start = *offset;
    if ((*offset = skip_padding(buffer, start)) > start)
        return SPE_NOTHING;
    size_t size = read_record(buffer, start, HAS_PC, record);
    *offset = size ? start + size : spe_find_record(buffer, start + 1);
    return size ? SPE_RECORD : SPE_DAMAGE;
}

bool spe_trim_overlap(UNUSED const void *context, struct bytes previous, struct bytes *next)
{
    struct bytes rest = *next;
    while (previous.size && !previous.data[previous.size - 1])
        previous.size--;
    while (rest.size && !rest.data[0])
        rest = (struct bytes){rest.data + 1, rest.size - 1};
    for (size_t size = MIN(previous.size, rest.size); size >= SHORTEST_OVERLAP; size--) {
        const uint8_t *start = previous.data + previous.size - size;
        if (memcmp(start, rest.data, MIN(size, CERTAIN_OVERLAP)) != 0)
            continue;
        if (memcmp(start, rest.data, size) != 0)
            return false;
        *next = (struct bytes){rest.data + size, rest.size - size};
        return true;
    }
    return false;
}
