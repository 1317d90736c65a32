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
    double ticks_per_cycle; /* between two MTC packets; 0 if the clock is ahead of the second */
    bool is_measured;       /* that is known */
    uint16_t cbr;           /* the latest CBR payload; the core:bus ratio is its low byte */
};

static inline uint8_t pt_clock_ratio(const struct pt_clock *clock)
{
    return (uint8_t)clock->cbr;
}

/* BASE + COUNT * RATE, rounded after each operation on every host, so that times do not depend on it. */
static ALWAYS_INLINE uint64_t pt_add_scaled(uint64_t base, uint64_t count, double rate)
{
    volatile double product = (double)count * rate;
    double sum = (double)base + product;
    return LIKELY(sum < 0x1p63) ? (uint64_t)(int64_t)sum : sum < 0x1p64 ? (uint64_t)sum : base;
}

static inline double pt_nominal_rate(const struct pt_config *config, uint8_t ratio)
{
    return (double)config->base_ratio / ratio;
}

/* The ticks in a cycle; negative if cycles do not tell the time. */
static ALWAYS_INLINE double pt_clock_rate(const struct pt_clock *clock, const struct pt_config *config)
{
    if (!clock->cycle_base || (!clock->is_measured && !pt_clock_ratio(clock)))
        return -1;
    return clock->is_measured ? clock->ticks_per_cycle : pt_nominal_rate(config, pt_clock_ratio(clock));
}

/* Takes in a CYC packet. Returns true if that gave a reading of the time. */
static ALWAYS_INLINE bool pt_clock_count_cycles(struct pt_clock *clock, const struct pt_config *config,
                                                uint64_t cycles)
{
    clock->cycles += cycles;
    double rate = pt_clock_rate(clock, config);
    if (rate < 0)
        return false;
    uint64_t time = pt_add_scaled(clock->cycle_base, clock->cycles, rate);
    clock->now = MAX(clock->now, time);
    return true;
}

/* Passes over so many PERIODS of MTC packets, whose times are not needed. */
void pt_clock_skip_periods(struct pt_clock *clock, const struct pt_config *config, uint64_t periods);

/*
 * Takes in any other timing packet. AFTER_CYC says that a CYC packet came just before it, and AHEAD is what
 * follows. Returns true if it was a reading of the time.
 */
bool pt_clock_apply(struct pt_clock *clock, const struct pt_config *config, const struct pt_packet *packet,
                    bool after_cyc, struct pt_cursor ahead);

/* Widens the seven bytes of a TSC packet to the value nearest to REFERENCE. */
uint64_t pt_widen_tsc(uint64_t payload, uint64_t reference);
