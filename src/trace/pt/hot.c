/*
 * The decoder's fast path: short TNT and TIP packets, while the thread and the time stay the same and every
 * block is linked to the next. It stops before anything else, and leaves that to packets.c and walk.c.
 */
#include "trace/pt/decoder.h"

#include <endian.h>

enum {
    STEPS_AT_ONCE = 1024,
    /* One more packet's bits are used after the limit is reached. */
    STEPS_SLACK = 64,
    TIP_HEADER = 0x0d,
};

struct hot {
    const struct block *block;
    uint64_t tnt, last_ip, instructions;
    const uint8_t *next, *end;
    step_t *step, *step_end;
    const struct block **call, **call_floor; /* the top of the stack, and where its stale part ends */
    struct pt_lookup *lookup;
    const struct space *space;
    bool compresses_returns, has_stale_calls;
};

static bool may_run(const struct pt_decoder *decoder)
{
    const struct pt_state *state = &decoder->state;
    const struct pt_plan *plan = &decoder->trace->plan;
    return decoder->block && state->reached_time == state->clock.now &&
           state->reached_mark == state->clock_mark &&
           (state->view.ticks >= state->reached_time || !decoder->trace->config.timed) &&
           state->sync == PT_SYNCED && state->view.sought && !plan->period && !plan->counts_cycles &&
           state->has_last_ip && state->view.phase != PT_PHASE_NOT_TRACING &&
           memcmp(&state->mode, &state->next_mode, sizeof(state->mode)) == 0;
}

static ALWAYS_INLINE void advance(struct hot *hot, const struct block *successor, step_t taken)
{
    *hot->step++ = (step_t)hot->block | taken;
    hot->instructions += hot->block->count;
    hot->block = successor;
}

/* Passes a block that needs no packet. */
static ALWAYS_INLINE bool pass_direct(struct hot *hot, unsigned exit)
{
    size_t link = exit != EXIT_FALL;
    const struct block *successor = block_link(hot->block, link);
    if (UNLIKELY(!successor || hot->step >= hot->step_end))
        return false;
    *hot->call = hot->block;
    hot->call += exit == EXIT_CALL;
    advance(hot, successor, link);
    return true;
}

static ALWAYS_INLINE bool use_tnt(struct hot *hot)
{
    while (hot->tnt != PT_TNT_EMPTY) {
        unsigned exit = hot->block->exit;
        size_t taken = hot->tnt >> 63;
        const struct block *successor;
        if (LIKELY(exit == EXIT_CONDITIONAL)) {
            successor = block_link(hot->block, taken);
            if (UNLIKELY(!successor))
                return false;
        } else if (exit <= EXIT_CALL) {
            if (!pass_direct(hot, exit))
                return false;
            continue;
        } else {
            if (UNLIKELY(exit != EXIT_RETURN || !taken || hot->call == hot->call_floor ||
                         !hot->compresses_returns))
                return false;
            successor = block_link(hot->call[-1], LINK_NEXT);
            if (UNLIKELY(!successor))
                return false;
            hot->call--;
        }
        hot->tnt <<= 1;
        advance(hot, successor, taken);
    }
    return true;
}

static ALWAYS_INLINE bool use_tip(struct hot *hot)
{
    unsigned form = *hot->next >> 5, size = pt_ip_packet_size(form);
    if (UNLIKELY(size < 3))
        return false;
    uint64_t payload;
    memcpy(&payload, hot->next + 1, sizeof(payload));
    uint64_t target = pt_expand_ip(form, le64toh(payload), hot->last_ip);
    const struct pt_lookup_entry *recent = pt_lookup_entry(hot->lookup, target);

    unsigned exit;
    while ((exit = hot->block->exit) - EXIT_FALL <= EXIT_CALL - EXIT_FALL)
        if (!pass_direct(hot, exit))
            return false;
    if (UNLIKELY(exit == EXIT_CONDITIONAL || exit == EXIT_OTHER || recent->space != hot->space ||
                 recent->block->address != target || recent->block->isa != hot->block->isa))
        return false;
    bool can_pop = hot->call != hot->call_floor;
    if (UNLIKELY(hot->has_stale_calls && exit == EXIT_RETURN && !can_pop))
        return false;
    *hot->call = hot->block;
    hot->call += (exit == EXIT_INDIRECT_CALL) - (exit == EXIT_RETURN && can_pop);
    hot->last_ip = target;
    hot->next += size;
    advance(hot, recent->block, STEP_TAKEN);
    return true;
}

static ALWAYS_INLINE void use_packets(struct hot *hot)
{
    while (use_tnt(hot) && hot->next < hot->end && hot->step < hot->step_end) {
        uint64_t header = *hot->next;
        if (header & 1) {
            if ((header & 0x1f) != TIP_HEADER || !use_tip(hot))
                return;
        } else if (header > 2) {
            hot->tnt = (header | 1) << (__builtin_clzll(header) + 1);
            hot->next++;
        } else if (header == 0) {
            hot->next++;
        } else {
            return;
        }
    }
}

void pt_decode_hot(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (!may_run(decoder) || state->cursor.item_size ||
        state->cursor.end - state->cursor.next < PT_LONGEST_IP_PACKET)
        return;
    vec_reserve(&decoder->batch->steps, STEPS_AT_ONCE + STEPS_SLACK);
    vec_reserve(&decoder->calls, STEPS_AT_ONCE + STEPS_SLACK);
    step_t *first = decoder->batch->steps.items + decoder->batch->steps.count;
    struct hot hot = {
        .block = decoder->block,
        .tnt = state->tnt,
        .last_ip = state->last_ip,
        .instructions = state->instructions,
        .next = state->cursor.next,
        .end = state->cursor.end - (PT_LONGEST_IP_PACKET - 1),
        .step = first,
        .step_end = first + STEPS_AT_ONCE,
        .call = decoder->calls.items + decoder->calls.count,
        .call_floor = decoder->calls.items + decoder->stale_calls,
        .lookup = decoder->lookup,
        .space = decoder->block->mapping->kernel ? state->view.task->kernel : state->view.task->user,
        .compresses_returns = decoder->trace->config.compresses_returns,
        .has_stale_calls = decoder->stale_calls,
    };
    use_packets(&hot);

    if (hot.tnt != PT_TNT_EMPTY || hot.step != first)
        state->after_cyc = false;
    state->tnt = hot.tnt;
    state->cursor.next = hot.next;
    if (hot.step == first)
        return;
    state->last_ip = hot.last_ip;
    state->instructions = hot.instructions;
    state->ip = hot.block->address;
    state->last_flags = (uint16_t)block_branch_flags(step_block(hot.step[-1]));
    decoder->block = hot.block;
    decoder->calls.count = (size_t)(hot.call - decoder->calls.items);
    pt_commit_steps(decoder, (size_t)(hot.step - first), state->ip);
}
