#include "decode/pt/clock.h"

#include "decode/pt/scan.h"

#define TSC_WRAP (UINT64_C(1) << 56)

enum {
    /* A TSC packet may lag behind an MTC packet written just before it, by far less than this. */
    LONGEST_TSC_LAG = 0x10000,
    TMA_BITS = 16,
};

/* A measured rate this much slower than the nominal one means that the core stood still for a while. */
static const double SLOWEST_CREDIBLE_RATE = 1.25;

uint64_t pt_widen_tsc(uint64_t payload, uint64_t reference)
{
    uint64_t ahead = (payload - reference) & (TSC_WRAP - 1);
    if (ahead <= TSC_WRAP / 2)
        return reference + ahead;
    return reference >= TSC_WRAP - ahead ? reference - (TSC_WRAP - ahead) : payload;
}

static uint64_t crystal_to_tsc(const struct pt_config *config, uint64_t ticks)
{
    if (LIKELY(ticks <= UINT32_MAX))
        return ticks * config->ctc_numerator / config->ctc_denominator;
    uint64_t whole = ticks / config->ctc_denominator, rest = ticks % config->ctc_denominator;
    return whole * config->ctc_numerator + rest * config->ctc_numerator / config->ctc_denominator;
}

static void apply_tsc(struct pt_clock *clock, uint64_t payload)
{
    clock->aligned = false;
    if (!clock->now) {
        clock->now = clock->last_tsc = clock->reference ? pt_widen_tsc(payload, clock->reference) : payload;
        return;
    }
    uint64_t tsc = payload | (clock->now & ~(TSC_WRAP - 1));
    bool went_back = tsc < clock->now && clock->now - tsc >= LONGEST_TSC_LAG;
    if (went_back && tsc + TSC_WRAP < clock->reference)
        tsc += TSC_WRAP;
    clock->last_tsc = tsc;
    clock->now = MAX(clock->now, tsc);
}

static void apply_tma(struct pt_clock *clock, const struct pt_config *config, const struct pt_packet *packet)
{
    if (!config->ctc_denominator)
        return;
    uint64_t into_period = packet->payload & ((1U << config->mtc_shift) - 1);
    clock->crystal_base = clock->last_tsc - packet->detail - crystal_to_tsc(config, into_period);
    clock->crystal_ticks = 0;
    clock->last_mtc = (uint8_t)(packet->payload >> config->mtc_shift);
    clock->aligned = clock->mtc_from_tma = true;
}

/* Advances the crystal clock to an MTC packet, and returns the time that it stands for. */
static uint64_t count_mtc(struct pt_clock *clock, const struct pt_config *config, uint8_t mtc)
{
    unsigned known_bits = clock->mtc_from_tma ? MIN(TMA_BITS - (unsigned)config->mtc_shift, 8U) : 8;
    unsigned periods = ((mtc - clock->last_mtc - 1U) & ((1U << known_bits) - 1)) + 1;
    clock->crystal_ticks += (uint64_t)periods << config->mtc_shift;
    clock->last_mtc = mtc;
    clock->mtc_from_tma = false;
    return clock->crystal_base + crystal_to_tsc(config, clock->crystal_ticks);
}

void pt_clock_skip_periods(struct pt_clock *clock, const struct pt_config *config, uint64_t periods)
{
    if (!clock->aligned)
        return;
    clock->crystal_ticks += periods << config->mtc_shift;
    clock->last_mtc = (uint8_t)(clock->last_mtc + periods);
}

/* The length of a cycle from here to the next MTC packet that has a cycle count; -1 if it cannot be told. */
static double measure_rate(const struct pt_clock *clock, const struct pt_config *config,
                           struct pt_cursor ahead)
{
    const uint64_t breaks_count = PT_POWER_TYPES | PT_TYPE_BIT(PT_TSC) | PT_TYPE_BIT(PT_TMA) |
                                  PT_TYPE_BIT(PT_TIP_PGD) | PT_TYPE_BIT(PT_STOP) | PT_TYPE_BIT(PT_OVF) |
                                  PT_TYPE_BIT(PT_BAD) | PT_TYPE_BIT(PT_END);
    struct pt_clock future = *clock;
    uint64_t cycles = 0;
    uint8_t ratio = 0;
    for (bool after_cyc = true, done = false; !done;) {
        if (!ahead.item_size)
            cycles += pt_sum_cycles(&ahead.next, ahead.end, &after_cyc);
        struct pt_packet packet = pt_next_packet(&ahead);
        if (PT_TYPE_BIT(packet.type) & breaks_count)
            return -1;
        if (packet.type == PT_CYC) {
            cycles += packet.payload;
        } else if (packet.type == PT_CBR) {
            if (ratio && ratio != (uint8_t)packet.payload)
                return -1;
            ratio = (uint8_t)packet.payload;
        } else if (packet.type == PT_MTC) {
            uint64_t time = count_mtc(&future, config, (uint8_t)packet.payload);
            if (time < future.now)
                return -1;
            future.now = time;
            done = after_cyc;
        }
        after_cyc = packet.type == PT_CYC;
    }
    double rate = cycles ? (double)(future.now - clock->now) / (double)cycles : -1;
    ratio = ratio ? ratio : pt_clock_ratio(clock);
    return ratio && rate > pt_nominal_rate(config, ratio) * SLOWEST_CREDIBLE_RATE ? -1 : rate;
}

static void restart_cycles(struct pt_clock *clock)
{
    clock->cycle_base = clock->now;
    clock->cycles = 0;
}

bool pt_clock_apply(struct pt_clock *clock, const struct pt_config *config, const struct pt_packet *packet,
                    bool after_cyc, struct pt_cursor ahead)
{
    switch (packet->type) {
    case PT_TMA:
        apply_tma(clock, config, packet);
        return false;
    case PT_CBR:
        if (config->has_cycles && pt_clock_ratio(clock) != (uint8_t)packet->payload)
            restart_cycles(clock);
        clock->cbr = (uint16_t)packet->payload;
        return false;
    case PT_TSC:
        apply_tsc(clock, packet->payload);
        break;
    default: {
        if (!clock->aligned)
            return false;
        uint64_t time = count_mtc(clock, config, (uint8_t)packet->payload);
        clock->now = MAX(clock->now, time);
    }
    }
    /* A cycle count just before a reading of the time ties the two together. */
    if (after_cyc) {
        restart_cycles(clock);
        double rate = packet->type == PT_MTC ? measure_rate(clock, config, ahead) : -1;
        clock->is_measured = rate >= 0;
        clock->ticks_per_cycle = MAX(rate, 0);
    }
    return true;
}
