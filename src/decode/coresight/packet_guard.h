/*
 * Keeps from OpenCSD's ETMv4 decoder the sequences of packets on which it reads freed memory. Damage brings
 * them about. A packet monitor sees each packet just before the decoder does, and can still declare it bad.
 */
#pragma once

#include "decode/coresight/packet.h"

/* A zeroed one has seen no packet. */
struct packet_guard {
    unsigned address_due; /* 1 after a packet that an address must follow; 2 if a context came between */
    uint64_t bare_atoms;  /* a bit for each P0 element, the newest lowest: an atom with no address after it */
};

void packet_guard_admit(struct packet_guard *guard, ocsd_etmv4_i_pkt *packet);
