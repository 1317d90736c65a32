/* The listing of packets that perf script -D prints. */
#include "decode/pt/packet.h"

#include <inttypes.h>

enum {
    BYTE_COLUMNS = 16,
    /* Padding is shown with the packet before it, up to this many bytes in all. */
    PADDED_SIZE = 8,
};

static const char *const names[] = {
    [PT_BAD] = "Bad packet!",   [PT_PAD] = "PAD",         [PT_TNT] = "TNT",
    [PT_TIP] = "TIP",           [PT_TIP_PGE] = "TIP.PGE", [PT_TIP_PGD] = "TIP.PGD",
    [PT_FUP] = "FUP",           [PT_PSB] = "PSB",         [PT_PSBEND] = "PSBEND",
    [PT_OVF] = "OVF",           [PT_STOP] = "TraceSTOP",  [PT_MODE_EXEC] = "MODE.Exec",
    [PT_MODE_TSX] = "MODE.TSX", [PT_PIP] = "PIP",         [PT_VMCS] = "VMCS",
    [PT_MNT] = "MNT",           [PT_TSC] = "TSC",         [PT_TMA] = "TMA",
    [PT_MTC] = "MTC",           [PT_CYC] = "CYC",         [PT_CBR] = "CBR",
    [PT_PTW] = "PTWRITE",       [PT_EXSTOP] = "EXSTOP",   [PT_MWAIT] = "MWAIT",
    [PT_PWRE] = "PWRE",         [PT_PWRX] = "PWRX",       [PT_BBP] = "BBP",
    [PT_BIP] = "BIP",           [PT_BEP] = "BEP",         [PT_CFE] = "CFE",
    [PT_EVD] = "EVD",
};

static unsigned field(uint64_t value, unsigned shift, unsigned mask)
{
    return (unsigned)(value >> shift) & mask;
}

static void describe_tnt(uint64_t bits, struct text *out)
{
    int count = 0;
    text_add_char(out, ' ');
    for (; bits != PT_TNT_EMPTY; bits <<= 1, count++)
        text_add_char(out, bits >> 63 ? 'T' : 'N');
    text_printf(out, " (%d)", count);
}

static void describe_event(const struct pt_packet *packet, struct text *out)
{
    uint64_t value = packet->payload;
    switch (packet->type) {
    case PT_PTW:
        text_printf(out, " 0x%" PRIx64 " IP:%d", value, packet->has_ip);
        break;
    case PT_MWAIT:
        text_printf(out, " 0x%" PRIx64 " Hints 0x%x Extensions 0x%x", value, field(value, 0, 0xff),
                    field(value, 32, 3));
        break;
    case PT_PWRE:
        text_printf(out, " 0x%" PRIx64 " HW:%u CState:%u Sub-CState:%u", value, field(value, 7, 1),
                    field(value, 12, 15), field(value, 8, 15));
        break;
    case PT_PWRX:
        text_printf(out, " 0x%" PRIx64 " Last CState:%u Deepest CState:%u Wake Reason 0x%x", value,
                    field(value, 4, 15), field(value, 0, 15), field(value, 8, 15));
        break;
    case PT_BBP:
        text_printf(out, " SZ %u-byte Type 0x%" PRIx64, packet->detail, value);
        break;
    case PT_BIP:
        text_printf(out, " ID 0x%02x Value 0x%" PRIx64, packet->detail, value);
        break;
    case PT_CFE:
        text_printf(out, " IP:%d Type 0x%02x Vector 0x%" PRIx64, packet->has_ip, packet->detail, value);
        break;
    case PT_EVD:
        text_printf(out, " Type 0x%02x Payload 0x%" PRIx64, packet->detail, value);
        break;
    default:
        text_printf(out, " IP:%d", packet->has_ip);
    }
}

static void describe(const struct pt_packet *packet, struct text *out)
{
    uint64_t value = packet->payload, type_bit = PT_TYPE_BIT(packet->type);
    bool is_ip = packet->type >= PT_TIP && packet->type <= PT_FUP;
    text_add_string(out, names[packet->type]);
    if (packet->type == PT_TNT)
        describe_tnt(value, out);
    else if (is_ip && packet->detail == PT_IP_SUPPRESSED)
        text_add_string(out, " no ip");
    else if (packet->type == PT_TMA)
        text_printf(out, " CTC 0x%" PRIx64 " FC 0x%x", value, packet->detail);
    else if (packet->type == PT_MODE_EXEC)
        text_printf(out, " IF:%d %d", !!(value & PT_MODE_IF),
                    value & PT_MODE_CS_L   ? 64
                    : value & PT_MODE_CS_D ? 32
                                           : 16);
    else if (packet->type == PT_MODE_TSX)
        text_printf(out, " TXAbort:%u InTX:%u", field(value, 1, 1), field(value, 0, 1));
    else if (packet->type == PT_PIP)
        text_printf(out, " 0x%" PRIx64 " (NR=%u)", value >> 1, field(value, 0, 1));
    else if (type_bit & PT_EVENT_TYPES)
        describe_event(packet, out);
    else if (is_ip || (type_bit & PT_STATUS_TYPES))
        text_printf(out, " 0x%" PRIx64, value);
}

void pt_list_packets(struct bytes data, struct text *out)
{
    text_printf(out, ". ... Intel Processor Trace data: size %zu bytes\n", data.size);
    for (struct pt_cursor cursor = {data.data, data.data + data.size}; cursor.next < cursor.end;) {
        const uint8_t *start = cursor.next;
        struct pt_packet packet = pt_read_packet(&cursor);
        while (packet.type != PT_BAD && cursor.next - start < PADDED_SIZE && cursor.next < cursor.end &&
               !*cursor.next)
            cursor.next++;
        text_add_string(out, ".  ");
        text_add_zero_padded_hex(out, (uint64_t)(start - data.data), 8);
        text_add_string(out, ": ");
        for (const uint8_t *byte = start; byte < cursor.next; byte++) {
            text_add_char(out, ' ');
            text_add_zero_padded_hex(out, *byte, 2);
        }
        text_fill(out, ' ', (BYTE_COLUMNS - (cursor.next - start)) * 3 + 1);
        describe(&packet, out);
        text_add_char(out, '\n');
    }
}
