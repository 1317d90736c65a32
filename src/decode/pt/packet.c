#include "decode/pt/packet.h"

#include "decode/pt/scan.h"

/* The layout of a packet that starts with 0x02. */
struct packet_layout {
    uint8_t type, size;
    uint8_t payload_at, payload_size;
    bool has_ip;
};

static const struct packet_layout extended[256] = {
    [0x03] = {PT_CBR, 4, 2, 2},
    [0x12] = {PT_PTW, 6, 2, 4},
    [0x13] = {PT_CFE, 4, 3, 1},
    [0x22] = {PT_PWRE, 4, 2, 2},
    [0x23] = {PT_PSBEND, 2},
    [0x32] = {PT_PTW, 10, 2, 8},
    [0x33] = {PT_BEP, 2},
    [0x43] = {PT_PIP, 8, 2, 6},
    [0x53] = {PT_EVD, 11, 3, 8},
    [0x62] = {PT_EXSTOP, 2},
    [0x63] = {PT_BBP, 3, 2, 1},
    [0x73] = {PT_TMA, 7, 2, 2},
    [0x82] = {PT_PSB, PT_PSB_SIZE},
    [0x83] = {PT_STOP, 2},
    [0x92] = {PT_PTW, 6, 2, 4, true},
    [0xa2] = {PT_PWRX, 7, 2, 5},
    [0xa3] = {PT_TNT, 8, 2, 6},
    [0xb2] = {PT_PTW, 10, 2, 8, true},
    [0xb3] = {PT_BEP, 2, .has_ip = true},
    [0xc2] = {PT_MWAIT, 10, 2, 8},
    [0xc3] = {PT_MNT, 11, 3, 8},
    [0xc8] = {PT_VMCS, 7, 2, 5},
    [0xe2] = {PT_EXSTOP, 2, .has_ip = true},
    [0xf3] = {PT_OVF, 2},
};

static const struct pt_packet bad_packet = {.type = PT_BAD, .size = 1};

static struct pt_packet with_layout(struct packet_layout layout, const uint8_t *start, size_t left)
{
    if (layout.type == PT_BAD || layout.size > left)
        return bad_packet;
    struct pt_packet packet = {.type = layout.type, .size = layout.size, .has_ip = layout.has_ip};
    for (unsigned i = layout.payload_size; i > 0; i--)
        packet.payload = packet.payload << 8 | start[layout.payload_at + i - 1];
    return packet;
}

/* BITS holds the outcomes below a stop bit. */
static uint64_t align_tnt(uint64_t bits)
{
    return bits ? (bits << 1 | 1) << __builtin_clzll(bits) : PT_TNT_EMPTY;
}

static struct pt_packet parse_extended(const uint8_t *start, size_t left)
{
    struct pt_packet packet = left < 2 ? bad_packet : with_layout(extended[start[1]], start, left);
    switch (packet.type) {
    case PT_TNT:
        packet.payload = align_tnt(packet.payload);
        return packet;
    case PT_PSB:
        return pt_is_psb(start) ? packet : bad_packet;
    case PT_MNT:
        return start[2] == 0x88 ? packet : bad_packet;
    case PT_TMA:
        packet.detail = (uint16_t)(start[5] | (start[6] & 1) << 8);
        return packet;
    case PT_BBP:
        packet.detail = packet.payload & 0x80 ? 4 : 8;
        packet.payload &= 0x1f;
        return packet;
    case PT_CFE:
        packet.has_ip = start[2] & 0x80;
        packet.detail = start[2] & 0x1f;
        return packet;
    case PT_EVD:
        packet.detail = start[2] & 0x3f;
        return packet;
    default:
        return packet;
    }
}

static struct pt_packet parse_cyc(const uint8_t *start, size_t left)
{
    struct pt_packet packet = {.type = PT_CYC, .size = 1, .payload = start[0] >> 3};
    for (bool more = start[0] & 4; more; more = start[packet.size++] & 1) {
        if (packet.size == MIN(left, 10))
            return bad_packet;
        packet.payload |= (uint64_t)(start[packet.size] >> 1) << (packet.size * 7 - 2);
    }
    return packet;
}

static struct pt_packet parse_ip(enum pt_type type, const uint8_t *start, size_t left)
{
    unsigned form = start[0] >> 5;
    uint8_t size = (uint8_t)pt_ip_packet_size(form);
    if (!size || size > left || type == PT_BAD)
        return bad_packet;
    struct pt_packet packet =
        with_layout((struct packet_layout){(uint8_t)type, size, 1, size - 1}, start, left);
    packet.detail = (uint16_t)form;
    return packet;
}

static struct pt_packet parse_mode(const uint8_t *start, size_t left)
{
    if (left < 2 || start[1] >> 5 > 1 || (start[1] & 3) == 3)
        return bad_packet;
    return (struct pt_packet){
        .type = start[1] >> 5 ? PT_MODE_TSX : PT_MODE_EXEC, .size = 2, .payload = start[1] & 0x1f};
}

static struct pt_packet parse(const uint8_t *start, size_t left, uint8_t item_size)
{
    uint8_t header = start[0];
    if (item_size && (header & 7) == 4) {
        struct pt_packet packet =
            with_layout((struct packet_layout){PT_BIP, item_size + 1, 1, item_size}, start, left);
        packet.detail = header >> 3;
        return packet;
    }
    switch (header) {
    case 0x00:
        return (struct pt_packet){.type = PT_PAD, .size = 1};
    case 0x02:
        return parse_extended(start, left);
    case 0x19:
        return with_layout((struct packet_layout){PT_TSC, 8, 1, 7}, start, left);
    case PT_MTC_HEADER:
        return with_layout((struct packet_layout){PT_MTC, 2, 1, 1}, start, left);
    case 0x99:
        return parse_mode(start, left);
    default:
        break;
    }
    if (!(header & 1))
        return (struct pt_packet){.type = PT_TNT, .size = 1, .payload = align_tnt(header >> 1)};
    if (header & 2)
        return parse_cyc(start, left);
    static const uint8_t ip_types[32] = {
        [0x01] = PT_TIP_PGD, [PT_TIP_HEADER] = PT_TIP, [0x11] = PT_TIP_PGE, [0x1d] = PT_FUP};
    return parse_ip(ip_types[header & PT_IP_HEADER_MASK], start, left);
}

struct pt_packet pt_read_packet(struct pt_cursor *cursor)
{
    /* Only these may come between the packets of a block (33.4.2.26). */
    const uint64_t within_block = PT_TIMING_TYPES | PT_TYPE_BIT(PT_BAD) | PT_TYPE_BIT(PT_PAD) |
                                  PT_TYPE_BIT(PT_FUP) | PT_TYPE_BIT(PT_MNT) | PT_TYPE_BIT(PT_BIP) |
                                  (PT_POWER_TYPES & ~PT_TYPE_BIT(PT_MWAIT));
    if (cursor->next == cursor->end)
        return (struct pt_packet){.type = PT_END};
    struct pt_packet packet = parse(cursor->next, (size_t)(cursor->end - cursor->next), cursor->item_size);
    cursor->next += packet.size;
    if (!(PT_TYPE_BIT(packet.type) & within_block))
        cursor->item_size = packet.type == PT_BBP ? (uint8_t)packet.detail : 0;
    return packet;
}

struct pt_packet pt_next_packet(struct pt_cursor *cursor)
{
    if (cursor->next < cursor->end && !*cursor->next)
        cursor->next = pt_skip_padding(cursor->next, cursor->end);
    return pt_read_packet(cursor);
}
