/*
 * Keeps from OpenCSD's ETMv4 decoder the sequences of packets on which it reads freed memory. Damage brings
 * them about. A packet monitor sees each packet just before the decoder does, and can still declare it bad.
 */
#pragma once

#include "trace/coresight/packet.h"

/* Set `max_depth` to TRCIDR8 and zero the rest. */
struct screen {
    uint32_t max_depth;
    bool in_sync;         /* clear it when the decoder reports that it is not */
    unsigned address_due; /* 1 after a packet that an address must follow; 2 if a context came between */
    uint32_t depth, room; /* how many P0 elements the decoder holds uncommitted, and can hold */
    uint64_t bare_atoms;  /* a bit for each, the newest lowest: it is an atom, and no address came after it */
};

void screen_packet(struct screen *screen, ocsd_etmv4_i_pkt *packet);
