/* The time in TSC ticks, as far as the timing packets tell it (Intel SDM 33.8.3). */
#pragma once

#include "decode/pt/config.h"
#include "decode/pt/packet.h"

struct pt_clock {
    uint64_t now;       /* 0 until the first TSC packet; never goes back */
    uint64_t last_tsc;  /* what that packet said */
    uint64_t reference; /* of the current buffer: gives the eighth byte that TSC packets lack */

    uint64_t crystal_base;  /* the time of the last MTC period that began before the TMA packet */
    uint64_t crystal_ticks; /* since then */
    uint8_t last_mtc;
    bool aligned;      /* a TMA packet has tied the crystal clock to the TSC */
    bool mtc_from_tma; /* last_mtc lacks the bits that a TMA packet cannot hold */

    uint64_t cycle_base;    /* a time from which cycles are counted, or 0 */
    uint64_t cycles;        /* since then */
    double ticks_per_cycle; /* measured between two MTC packets, or 0 */
    uint16_t cbr;           /* the latest CBR payload; the core:bus ratio is its low byte */
};

static inline uint8_t pt_clock_ratio(const struct pt_clock *clock)
{
    return (uint8_t)clock->cbr;
}

/*
 * Takes in a timing packet. AFTER_CYC says that a CYC packet came just before it, and AHEAD is what follows.
 * Returns true if it was a reading of the time.
 */
bool pt_clock_apply(struct pt_clock *clock, const struct pt_config *config, const struct pt_packet *packet,
                    bool after_cyc, struct pt_cursor ahead);

/* Widens the seven bytes of a TSC packet to the value nearest to REFERENCE. */
uint64_t pt_widen_tsc(uint64_t payload, uint64_t reference);

/* Counts the core's cycles while tracing is on: from CYC packets, or else from the time and the frequency. */
struct pt_cycle_counter {
    uint64_t total;
    uint64_t base_time, base_total; /* where the estimate starts */
    bool exact;                     /* a CYC packet has been seen */
    bool fresh;                     /* the total belongs to the next instruction that a packet is bound to */
};

/* Restarts the estimate, when tracing is turned on or the frequency changes. */
void pt_cycles_restart(struct pt_cycle_counter *counter, const struct pt_clock *clock);

/* Brings the estimate up to the clock's time. */
void pt_cycles_estimate(struct pt_cycle_counter *counter, const struct pt_clock *clock,
                        const struct pt_config *config, bool tracing);
