/* Intel PT packets (Intel SDM volume 3, 33.4.2). */
#pragma once

#include "base/text.h"

enum pt_type {
    PT_BAD, /* not a packet, or cut short */
    PT_PAD,
    PT_TNT,
    PT_TIP,
    PT_TIP_PGE,
    PT_TIP_PGD,
    PT_FUP,
    PT_PSB,
    PT_PSBEND,
    PT_OVF,
    PT_STOP,
    PT_MODE_EXEC,
    PT_MODE_TSX,
    PT_PIP,
    PT_VMCS,
    PT_MNT,
    PT_TSC,
    PT_TMA,
    PT_MTC,
    PT_CYC,
    PT_CBR,
    PT_PTW,
    PT_EXSTOP,
    PT_MWAIT,
    PT_PWRE,
    PT_PWRX,
    PT_BBP,
    PT_BIP,
    PT_BEP,
    PT_CFE,
    PT_EVD,
    PT_END, /* not a packet: there is no more data */
};

#define PT_TYPE_BIT(type) (UINT64_C(1) << (type))
#define PT_TIMING_TYPES                                                                                      \
    (PT_TYPE_BIT(PT_TSC) | PT_TYPE_BIT(PT_TMA) | PT_TYPE_BIT(PT_MTC) | PT_TYPE_BIT(PT_CYC) |                 \
     PT_TYPE_BIT(PT_CBR))
#define PT_POWER_TYPES                                                                                       \
    (PT_TYPE_BIT(PT_EXSTOP) | PT_TYPE_BIT(PT_MWAIT) | PT_TYPE_BIT(PT_PWRE) | PT_TYPE_BIT(PT_PWRX))
/* Packets that tell of the processor's state, and are bound to no instruction. */
#define PT_STATUS_TYPES                                                                                      \
    (PT_TIMING_TYPES | PT_TYPE_BIT(PT_MODE_EXEC) | PT_TYPE_BIT(PT_MODE_TSX) | PT_TYPE_BIT(PT_PIP) |          \
     PT_TYPE_BIT(PT_VMCS) | PT_TYPE_BIT(PT_MNT))
/* Packets that report something other than the flow. */
#define PT_EVENT_TYPES                                                                                       \
    (PT_POWER_TYPES | PT_TYPE_BIT(PT_PTW) | PT_TYPE_BIT(PT_BBP) | PT_TYPE_BIT(PT_BIP) |                      \
     PT_TYPE_BIT(PT_BEP) | PT_TYPE_BIT(PT_CFE) | PT_TYPE_BIT(PT_EVD))

enum {
    PT_PSB_SIZE = 16,
    PT_MTC_SIZE = 2,
    PT_LONGEST_IP_PACKET = 9,
    PT_MTC_HEADER = 0x59,
    PT_TIP_HEADER = 0x0d,
    PT_IP_HEADER_MASK = 0x1f, /* the rest is an enum pt_ip_form */
    /* The bits of a MODE packet's payload. */
    PT_MODE_CS_L = 1,
    PT_MODE_CS_D = 2,
    PT_MODE_IF = 4,
    PT_MODE_IN_TX = 1,
    PT_MODE_TX_ABORT = 2,
};

/* How much of an address a packet holds (table 33-18). */
enum pt_ip_form {
    PT_IP_SUPPRESSED = 0,
    PT_IP_LOW_16 = 1,
    PT_IP_LOW_32 = 2,
    PT_IP_SIGNED_48 = 3,
    PT_IP_LOW_48 = 4,
    PT_IP_FULL = 6,
};

struct pt_packet {
    /* In TNT the bits from the top down, oldest first, followed by a 1 that marks their end. */
    uint64_t payload;
    /* The enum pt_ip_form; TMA's fast counter; the size of BBP's items; the ID or type of BIP, CFE and EVD.
     */
    uint16_t detail;
    uint8_t type;
    uint8_t size;
    bool has_ip; /* of PTW, EXSTOP, BEP and CFE: a FUP follows with the address */
};

/* A TNT payload with no bits left. */
#define PT_TNT_EMPTY (UINT64_C(1) << 63)

/* A place in a buffer of packets. */
struct pt_cursor {
    const uint8_t *next, *end;
    uint8_t item_size; /* inside a block of BIP packets the size of their payloads; else 0 */
};

/* Steps over one packet, or over one byte of a bad one. */
struct pt_packet pt_read_packet(struct pt_cursor *cursor);

/* Like pt_read_packet(), but passes over padding. */
struct pt_packet pt_next_packet(struct pt_cursor *cursor);

/* The size of the CYC packet at START, if it is one of at most two bytes; else 0. Reads two bytes. */
static ALWAYS_INLINE size_t pt_read_short_cyc(const uint8_t *start, uint64_t *cycles)
{
    uint64_t first = start[0], is_long = first >> 2 & 1, second = start[1] & -is_long;
    *cycles = first >> 3 | second << 4;
    return (first & 3) == 3 && !(second & 1) ? 1 + is_long : 0;
}

/* The address in an IP packet of the given FORM, which must not be suppressed. */
static inline uint64_t pt_expand_ip(unsigned form, uint64_t payload, uint64_t last_ip)
{
    static const uint64_t kept[8] = {
        [PT_IP_LOW_16] = ~UINT64_C(0xffff),
        [PT_IP_LOW_32] = ~UINT64_C(0xffffffff),
        [PT_IP_SIGNED_48] = ~UINT64_C(0xffffffffffff),
        [PT_IP_LOW_48] = ~UINT64_C(0xffffffffffff),
    };
    uint64_t upper = form == PT_IP_SIGNED_48 ? -(payload >> 47 & 1) : last_ip;
    return (upper & kept[form]) | (payload & ~kept[form]);
}

/* The size of an IP packet of the given FORM, or 0 if the form is reserved. */
static inline unsigned pt_ip_packet_size(unsigned form)
{
    return 0x09077531U >> (form * 4) & 15;
}

/* Appends perf script -D's listing of the packets in DATA. */
void pt_list_packets(struct bytes data, struct text *out);
