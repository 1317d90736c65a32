/* What the packets that steer the flow mean (Intel SDM 33.4.2). */
#include "decode/pt/timing.h"

enum {
    /* How far after a PSB a TIP.PGE can come and show that the PSB's FUP was sent with tracing off. */
    PGE_WINDOW = 6,
};

uint64_t pt_packet_ip(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    struct pt_state *state = &decoder->state;
    bool whole = packet->detail == PT_IP_SIGNED_48 || packet->detail == PT_IP_FULL;
    if (packet->detail == PT_IP_SUPPRESSED)
        return 0;
    /* After missing code perf waits for a whole address. One that leads out of that code does as well. */
    if (!state->has_last_ip && !whole) {
        if (decoder->trace->decoding->perf_habits)
            return 0;
        state->last_ip = pt_expand_ip(packet->detail, packet->payload, state->last_ip);
        if (!pt_has_code(decoder, state->last_ip))
            return 0;
    }
    /*
     * After an overflow, 33.3.8 only promises that no address is compressed against a lost packet. perf keeps
     * the last one and libipt takes zero, so the maps decide.
     */
    if (state->overflowed &&
        !pt_mapping_at(decoder, pt_expand_ip(packet->detail, packet->payload, state->last_ip)))
        state->last_ip = 0;
    state->has_last_ip = true;
    return state->last_ip = pt_expand_ip(packet->detail, packet->payload, state->last_ip);
}

void pt_set_tracing(struct pt_decoder *decoder, bool tracing)
{
    decoder->state.tracing = tracing;
    if (tracing)
        pt_restart_cycles(decoder);
    else
        decoder->state.period_running = false;
}

void pt_change_mode(struct pt_decoder *decoder, struct pt_moment *moment)
{
    struct pt_state *state = &decoder->state;
    if (moment && state->mode.interruptible != state->next_mode.interruptible) {
        moment->happenings |= PT_ON_IFLAG;
        moment->flags |= decoder->trace->config.has_interrupt_flag ? BRANCH_FLAG_INTR_TOGGLE : 0;
    }
    if (state->mode.isa != state->next_mode.isa || state->mode.guest != state->next_mode.guest) {
        pt_jump(decoder, state->ip);
        decoder->stale_calls = decoder->calls.count;
    }
    state->mode = state->next_mode;
}

bool pt_absorb(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    struct pt_state *state = &decoder->state;
    if (PT_TYPE_BIT(packet->type) & PT_TIMING_TYPES) {
        pt_absorb_timing(decoder, packet, false);
    } else if (packet->type == PT_MODE_EXEC) {
        state->next_mode.isa = packet->payload & PT_MODE_CS_L   ? ISA_X86_64
                               : packet->payload & PT_MODE_CS_D ? ISA_X86_32
                                                                : ISA_X86_16;
        state->next_mode.interruptible = packet->payload & PT_MODE_IF;
    } else if (packet->type == PT_MODE_TSX) {
        state->in_transaction = packet->payload & PT_MODE_IN_TX;
        decoder->run_open = false;
    } else if (packet->type == PT_PIP) {
        state->next_mode.guest = packet->payload & 1;
    }
    return PT_TYPE_BIT(packet->type) & PT_STATUS_TYPES;
}

static void on_overflow(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    state->in_transaction = state->tracing = false;
    state->clock_mark = state->instructions;
    pt_fail(decoder, PT_GAP_OVERFLOW, PT_SYNCED);
    pt_jump(decoder, 0);
    state->overflowed = true;
}

static void on_stop(struct pt_decoder *decoder)
{
    pt_set_tracing(decoder, false);
    decoder->state.in_transaction = decoder->state.clock.aligned = decoder->run_open = false;
}

/* A PSB is a fresh start for all that is compressed (33.3.7). */
static void begin_psb(struct pt_decoder *decoder)
{
    if (decoder->state.sync != PT_SEEKING_PSB)
        decoder->state.psb_offset = pt_decoder_offset(decoder) - PT_PSB_SIZE;
    decoder->payloads.event_data_count = 0;
    memset(decoder->payloads.pebs_present, 0, sizeof(decoder->payloads.pebs_present));
    decoder->state.last_ip = 0;
    decoder->state.has_last_ip = true;
    decoder->calls.count = decoder->stale_calls = 0;
    decoder->state.calls_lost = false;
    if (decoder->state.sync == PT_SEEKING_PSB)
        decoder->state.sync = PT_SYNCED;
}

bool pt_read_psb(struct pt_decoder *decoder, uint64_t *ip)
{
    struct pt_state *state = &decoder->state;
    begin_psb(decoder);
    *ip = 0;
    for (;;) {
        struct pt_packet packet = pt_take_packet(decoder);
        if (packet.type == PT_PSBEND) {
            pt_change_mode(decoder, NULL);
            return true;
        }
        if (packet.type == PT_FUP) {
            state->tracing = true;
            *ip = pt_packet_ip(decoder, &packet);
        } else if (PT_TYPE_BIT(packet.type) & PT_TIMING_TYPES) {
            pt_absorb_timing(decoder, &packet, true);
        } else if (!pt_absorb(decoder, &packet)) {
            if (packet.type == PT_OVF)
                on_overflow(decoder);
            else if (packet.type != PT_END)
                pt_fail(decoder, PT_GAP_BAD_PSB, PT_SEEKING_IP);
            return false;
        }
    }
}

void pt_on_first_psb(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    pt_set_tracing(decoder, false);
    pt_jump(decoder, 0);
    state->unbound = 0;
    uint64_t ip;
    if (!pt_read_psb(decoder, &ip))
        return;
    pt_jump(decoder, ip);
    pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_PSB, .from = ip});
    if (ip && decoder->trace->plan.ip_only)
        pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_SAMPLE, .from = ip});
}

/* The address at which the PSB just read was sent, or 0 if tracing was off. */
static uint64_t psb_address(const struct pt_decoder *decoder)
{
    struct pt_cursor ahead = decoder->state.cursor;
    uint64_t ip = 0;
    struct pt_packet packet;
    while (packet = pt_next_packet(&ahead),
           packet.type == PT_FUP || (PT_TYPE_BIT(packet.type) & PT_STATUS_TYPES))
        if (packet.type == PT_FUP && packet.detail != PT_IP_SUPPRESSED)
            ip = pt_expand_ip(packet.detail, packet.payload, 0);
    if (packet.type != PT_PSBEND)
        return ip;
    /* Some processors send the FUP although tracing is only about to begin (erratum BDM70). */
    for (int i = 0; ip && i < PGE_WINDOW; i++) {
        packet = pt_next_packet(&ahead);
        if (!(PT_TYPE_BIT(packet.type) & (PT_STATUS_TYPES | PT_EVENT_TYPES)))
            return packet.type == PT_TIP_PGE ? 0 : ip;
    }
    return ip;
}

static void emit_begin(struct pt_decoder *decoder, uint64_t ip, struct pt_moment moment)
{
    pt_jump(decoder, ip);
    moment.happenings |= PT_ON_BRANCH;
    moment.flags |= BRANCH_FLAG_BRANCH | BRANCH_FLAG_TRACE_BEGIN;
    moment.from = 0;
    moment.to = ip;
    pt_emit(decoder, moment);
    decoder->ending = NULL;
    if (decoder->trace->plan.ip_only)
        pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_SAMPLE, .from = ip});
}

static void on_psb(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    uint64_t sent_at = decoder->trace->config.traces_branches ? psb_address(decoder) : 0, ip;
    bool was_tracing = state->tracing && state->ip;
    /* Even if the walk fails, nothing from before the PSB may count, as chunks are decoded without it. */
    state->last_ip = 0;
    decoder->calls.count = decoder->stale_calls = 0;
    if ((sent_at && was_tracing && !pt_walk_to(decoder, sent_at)) || !pt_read_psb(decoder, &ip))
        return;
    pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_PSB, .flags = state->last_flags, .from = ip});
    if (sent_at && !was_tracing && sent_at != state->ip)
        emit_begin(decoder, sent_at, (struct pt_moment){0});
    state->overflowed &= !sent_at;
}

static void on_enable(struct pt_decoder *decoder, const struct pt_packet *packet, struct pt_moment moment)
{
    uint64_t ip = pt_packet_ip(decoder, packet);
    pt_set_tracing(decoder, true);
    decoder->state.overflowed = false;
    pt_change_mode(decoder, &moment);
    if (ip)
        emit_begin(decoder, ip, moment);
}

/* Reads where an interrupt, an exception or an aborted transaction went. */
static void finish_async(struct pt_decoder *decoder, struct pt_moment moment, bool aborted)
{
    struct pt_state *state = &decoder->state;
    struct pt_cursor before;
    struct pt_packet packet;
    do {
        before = state->cursor;
        packet = pt_take_packet(decoder);
    } while (pt_absorb(decoder, &packet));
    if (packet.type == PT_END)
        return;
    if (packet.type == PT_OVF) {
        on_overflow(decoder);
        return;
    }
    if (packet.type < PT_TIP || packet.type > PT_TIP_PGD) {
        if (before.end == state->cursor.end)
            state->cursor = before;
        pt_fail(decoder, PT_GAP_NO_DESTINATION, PT_SEEKING_IP);
        return;
    }

    bool leaves_guest = state->mode.guest && !state->next_mode.guest;
    if (packet.type == PT_TIP_PGE) {
        moment.flags |= BRANCH_FLAG_CALL | BRANCH_FLAG_ASYNC | BRANCH_FLAG_INTERRUPT;
        on_enable(decoder, &packet, moment);
        return;
    }
    moment.to = pt_packet_ip(decoder, &packet);
    moment.happenings |= PT_ON_BRANCH;
    moment.flags = BRANCH_FLAG_BRANCH | (aborted ? BRANCH_FLAG_TX_ABORT : BRANCH_FLAG_ASYNC);
    if (!aborted && moment.to)
        moment.flags |= BRANCH_FLAG_CALL | (leaves_guest ? BRANCH_FLAG_VM_EXIT : BRANCH_FLAG_INTERRUPT);
    if (packet.type == PT_TIP_PGD || (!aborted && !moment.to))
        moment.flags |= BRANCH_FLAG_TRACE_END;
    if (packet.type == PT_TIP_PGD)
        pt_set_tracing(decoder, false);
    else
        pt_change_mode(decoder, &moment);
    if (moment.to)
        pt_jump(decoder, moment.to);
    pt_emit(decoder, moment);
    if (moment.to && decoder->trace->plan.ip_only)
        pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_SAMPLE, .from = moment.to});
}

void pt_bind_fup(struct pt_decoder *decoder, struct pt_moment moment)
{
    struct pt_state *state = &decoder->state;
    uint32_t bound = state->unbound;
    bool follows_flow = state->tracing && decoder->trace->config.traces_branches;
    bool alone = !follows_flow || (bound && decoder->payloads.fup_is_alone), aborted = false;
    bool resumes = state->overflowed && !state->tracing && !(bound & ~(uint32_t)PT_ON_IFLAG);
    state->unbound = 0;
    state->overflowed = false;
    if (resumes) {
        state->tracing = true;
        pt_change_mode(decoder, NULL);
        emit_begin(decoder, state->ip, (struct pt_moment){0});
        return;
    }

    moment.happenings |= bound;
    moment.from = state->ip;
    moment.exact_ip = true;
    state->last_flags = 0;
    if (bound & PT_ON_TRANSACTION) {
        state->in_transaction = decoder->payloads.tsx & PT_MODE_IN_TX;
        aborted = decoder->payloads.tsx & PT_MODE_TX_ABORT;
        decoder->run_open = false;
    }
    if (!alone) {
        finish_async(decoder, moment, aborted);
        return;
    }
    if (follows_flow && state->in_transaction)
        moment.flags |= BRANCH_FLAG_IN_TX;
    if (bound & PT_ON_IFLAG)
        pt_change_mode(decoder, &moment);
    if ((bound & PT_ON_IFLAG) && follows_flow && !decoder->trace->plan.ip_only)
        pt_walk_one(decoder, moment);
    else if (moment.happenings)
        pt_emit(decoder, moment);
}

static void on_fup(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    uint64_t ip = pt_packet_ip(decoder, packet);
    if (!ip)
        return;
    if (!decoder->state.tracing || !decoder->trace->config.traces_branches) {
        pt_jump(decoder, ip);
        decoder->run_open = false;
    } else if (ip == decoder->state.ip) {
        pt_count_nothing(decoder);
    } else if (!pt_walk_to(decoder, ip)) {
        return;
    }
    pt_bind_fup(decoder, (struct pt_moment){0});
}

static void emit_new_frequency(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (pt_clock_ratio(&state->clock) != state->reported_ratio)
        pt_emit(decoder, (struct pt_moment){.from = state->ip, .flags = state->last_flags});
}

void pt_on_packet(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    struct pt_state *state = &decoder->state;
    switch (packet->type) {
    case PT_TNT:
        state->tnt = packet->payload;
        break;
    case PT_TIP:
    case PT_TIP_PGD:
        pt_walk_tip(decoder, pt_packet_ip(decoder, packet), packet->type == PT_TIP_PGD);
        break;
    case PT_TIP_PGE:
        on_enable(decoder, packet, (struct pt_moment){0});
        break;
    case PT_FUP:
        on_fup(decoder, packet);
        break;
    case PT_PSB:
        on_psb(decoder);
        break;
    case PT_OVF:
        on_overflow(decoder);
        break;
    case PT_STOP:
        on_stop(decoder);
        break;
    case PT_CBR:
        pt_absorb(decoder, packet);
        emit_new_frequency(decoder);
        break;
    case PT_MODE_EXEC:
        pt_absorb(decoder, packet);
        pt_await_fup(decoder, PT_ON_IFLAG);
        break;
    case PT_MODE_TSX:
        decoder->payloads.tsx = (uint8_t)packet->payload;
        if (!state->tracing || !pt_await_fup(decoder, PT_ON_TRANSACTION))
            pt_absorb(decoder, packet);
        else if (packet->payload & PT_MODE_TX_ABORT)
            decoder->payloads.fup_is_alone = false;
        break;
    default:
        if (!pt_absorb(decoder, packet))
            pt_on_event_packet(decoder, packet);
    }
}

static void resume_at_psb(struct pt_decoder *decoder)
{
    uint64_t ip;
    if (!pt_read_psb(decoder, &ip))
        return;
    pt_jump(decoder, ip);
    decoder->state.sync = ip ? PT_SYNCED : PT_SEEKING_IP;
    pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_PSB, .to = ip});
    if (ip && decoder->trace->plan.ip_only)
        pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_SAMPLE, .from = ip});
}

/*
 * True if the flow goes on at the address in PACKET. A FUP tells where it is only inside a PSB: elsewhere it
 * is about to be interrupted there, and the TIP that follows says where to.
 */
static bool resumes_flow(const struct pt_decoder *decoder, const struct pt_packet *packet)
{
    if (packet->type == PT_FUP)
        return pt_peek_packet(decoder, PT_STATUS_TYPES).type == PT_PSBEND;
    return packet->type != PT_TIP_PGD;
}

void pt_on_packet_while_lost(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    struct pt_state *state = &decoder->state;
    if (pt_absorb(decoder, packet))
        return;
    if (packet->type == PT_PSB)
        resume_at_psb(decoder);
    else if (packet->type == PT_OVF)
        on_overflow(decoder);
    else if (packet->type == PT_STOP)
        on_stop(decoder);
    if (packet->type < PT_TIP || packet->type > PT_FUP)
        return;

    if (packet->type == PT_TIP)
        state->tracing = true;
    else if (packet->type != PT_FUP)
        pt_set_tracing(decoder, packet->type == PT_TIP_PGE);
    uint64_t ip = pt_packet_ip(decoder, packet);
    if (decoder->trace->decoding->perf_habits ? !ip && !state->ip : !ip || !resumes_flow(decoder, packet))
        return;
    state->sync = PT_SYNCED;
    pt_change_mode(decoder, NULL);
    emit_begin(decoder, ip ? ip : state->ip,
               (struct pt_moment){.flags = packet->type == PT_TIP_PGD ? BRANCH_FLAG_TRACE_END : 0});
}
