#include "decode/pt/timing.h"

#include "decode/pt/scan.h"

void pt_restart_cycles(struct pt_decoder *decoder)
{
    if (decoder->trace->plan.counts_cycles && !decoder->state.cycles.exact)
        pt_count(decoder, PT_TALLY_RESTART, decoder->state.clock.now, 0);
}

/* Without CYC packets, cycles are counted from the time and the frequency. */
static void estimate_cycles(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (!decoder->trace->plan.counts_cycles || state->cycles.exact)
        return;
    state->cycles.fresh = true;
    state->cycles.unreached = decoder->trace->plan.approximates_ipc;
    if (state->tracing)
        pt_count(decoder, PT_TALLY_ESTIMATE, state->clock.now, pt_clock_ratio(&state->clock));
}

void pt_absorb_timing(struct pt_decoder *decoder, const struct pt_packet *packet, bool in_psb)
{
    struct pt_state *state = &decoder->state;
    if (packet->type == PT_CYC) {
        pt_absorb_cyc(decoder, packet->payload, state->instructions);
        return;
    }
    uint8_t ratio = pt_clock_ratio(&state->clock);
    bool read_time =
        pt_clock_apply(&state->clock, &decoder->trace->config, packet, state->after_cyc, state->cursor);
    state->after_cyc = false;
    if (read_time)
        state->clock_mark = state->instructions;
    bool aligns = packet->type == PT_TMA && state->clock.aligned;
    /* A TMA packet comes outside a PSB when the core has been asleep. */
    if (state->tracing && (ratio != pt_clock_ratio(&state->clock) || (aligns && !in_psb)))
        pt_restart_cycles(decoder);
    else if (aligns || (packet->type == PT_MTC && read_time))
        estimate_cycles(decoder);
}

/* Of MTC packets in a row only the last one's time matters, so the others are merely counted. */
static void pass_mtcs(struct pt_decoder *decoder, const uint8_t *end)
{
    struct pt_state *state = &decoder->state;
    struct pt_packet packet = {.type = PT_MTC, .payload = state->cursor.next[1]};
    if (state->after_cyc || state->clock.mtc_from_tma) {
        state->cursor.next += PT_MTC_SIZE;
    } else {
        uint64_t periods = pt_count_mtcs(&state->cursor.next, end, state->clock.last_mtc);
        packet.payload = (uint8_t)(state->clock.last_mtc + periods);
        pt_clock_skip_periods(&state->clock, &decoder->trace->config, periods - 1);
    }
    pt_expect_packet(decoder);
    pt_absorb_timing(decoder, &packet, false);
}

void pt_pass_time(struct pt_decoder *decoder, const uint8_t *end)
{
    struct pt_cursor *cursor = &decoder->state.cursor;
    while (cursor->next < end) {
        uint64_t cycles;
        size_t size = pt_read_short_cyc(cursor->next, &cycles);
        if (size)
            pt_absorb_cyc(decoder, cycles, decoder->state.instructions);
        else if (*cursor->next == PT_MTC_HEADER)
            pass_mtcs(decoder, end);
        else if (*cursor->next)
            return;
        else
            size = 1;
        cursor->next += size;
    }
}
