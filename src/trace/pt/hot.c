/*
 * The decoder's fast path: short TNT and TIP packets, while the thread and the time stay the same and every
 * block is linked to the next. It stops before anything else, and leaves that to packets.c and walk.c.
 */
#include "trace/pt/decoder.h"

#include <endian.h>

enum {
    /* Each step has an instruction, so this also bounds the steps and the calls. */
    INSTRUCTIONS_AT_ONCE = 2048,
    TIP_HEADER = 0x0d,
};

struct hot {
    block_ref block;
    uint64_t tnt, last_ip;
    int64_t budget; /* instructions */
    const uint8_t *next, *end;
    step_t *step;
    block_ref *call, *call_floor; /* the top of the stack, and where its stale part ends */
    struct pt_decoder *decoder;
    const struct space *space;
    size_t isa;
    bool compresses_returns;
};

static bool may_run(const struct pt_decoder *decoder)
{
    const struct pt_state *state = &decoder->state;
    return decoder->block && state->reached_time == state->clock.now &&
           state->reached_mark == state->clock_mark &&
           (state->view.ticks >= state->reached_time || !decoder->trace->config.timed) &&
           state->sync == PT_SYNCED && state->view.sought && !decoder->trace->plan.counts_cycles &&
           state->has_last_ip && state->view.phase != PT_PHASE_NOT_TRACING &&
           memcmp(&state->mode, &state->next_mode, sizeof(state->mode)) == 0 && !state->cursor.item_size &&
           state->cursor.end - state->cursor.next >= PT_LONGEST_IP_PACKET;
}

/* Where a link of ORIGIN leads, or 0. */
static ALWAYS_INLINE block_ref follow(const struct hot *hot, block_ref origin, size_t link)
{
    block_ref successor = ref_link(origin, link);
    if (__builtin_expect_with_probability(!successor, 0, 0.9999) &&
        pt_make_link(hot->decoder, ref_block(origin), link))
        return ref_link(origin, link);
    return successor;
}

/* Runs the current block, unless there is no SUCCESSOR or no budget for it. */
static ALWAYS_INLINE bool advance(struct hot *hot, step_t taken, block_ref successor)
{
    if (UNLIKELY(!successor || hot->budget < ref_count(hot->block)))
        return false;
    hot->budget -= ref_count(hot->block);
    *hot->step++ = (step_t)ref_block(hot->block) + taken;
    hot->block = successor;
    return true;
}

/* Passes a block that needs no packet. */
static ALWAYS_INLINE bool pass_direct(struct hot *hot, enum block_exit exit)
{
    size_t link = exit != EXIT_FALL;
    *hot->call = hot->block;
    if (!advance(hot, link, follow(hot, hot->block, link)))
        return false;
    hot->call += exit == EXIT_CALL;
    return true;
}

static ALWAYS_INLINE bool use_tnt(struct hot *hot)
{
    while (hot->tnt != PT_TNT_EMPTY) {
        enum block_exit exit = ref_exit(hot->block);
        size_t taken = hot->tnt >> 63;
        if (LIKELY(exit == EXIT_CONDITIONAL)) {
            if (!advance(hot, taken, follow(hot, hot->block, taken)))
                return false;
        } else if (exit <= EXIT_CALL) {
            if (!pass_direct(hot, exit))
                return false;
            continue;
        } else {
            if (UNLIKELY(exit != EXIT_RETURN || !taken || hot->call == hot->call_floor ||
                         !hot->compresses_returns) ||
                !advance(hot, taken, follow(hot, hot->call[-1], LINK_NEXT)))
                return false;
            hot->call--;
        }
        hot->tnt <<= 1;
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
    block_ref successor = pt_lookup_find(hot->decoder->lookup, hot->space, hot->isa, target);

    enum block_exit exit;
    while ((exit = ref_exit(hot->block)) >= EXIT_FALL && exit <= EXIT_CALL)
        if (!pass_direct(hot, exit))
            return false;
    *hot->call = hot->block;
    bool can_pop = hot->call != hot->call_floor;
    if (UNLIKELY(exit == EXIT_CONDITIONAL || exit == EXIT_OTHER ||
                 (hot->decoder->stale_calls && exit == EXIT_RETURN && !can_pop)) ||
        !advance(hot, STEP_TAKEN, successor))
        return false;
    hot->call += (exit == EXIT_INDIRECT_CALL) - (exit == EXIT_RETURN && can_pop);
    hot->last_ip = target;
    hot->next += size;
    return true;
}

static ALWAYS_INLINE void use_packets(struct hot *hot)
{
    while (use_tnt(hot) && hot->next < hot->end) {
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

NOINLINE void pt_decode_hot(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (!may_run(decoder))
        return;
    int64_t budget = (int64_t)MIN(pt_instructions_before_sample(decoder), INSTRUCTIONS_AT_ONCE);
    vec_reserve(&decoder->batch->steps, INSTRUCTIONS_AT_ONCE);
    vec_reserve(&decoder->calls, INSTRUCTIONS_AT_ONCE + 1);
    step_t *first = decoder->batch->steps.items + decoder->batch->steps.count;
    struct hot hot = {
        .block = block_to_ref(decoder->block),
        .tnt = state->tnt,
        .last_ip = state->last_ip,
        .budget = budget,
        .next = state->cursor.next,
        .end = state->cursor.end - (PT_LONGEST_IP_PACKET - 1),
        .step = first,
        .call = decoder->calls.items + decoder->calls.count,
        .call_floor = decoder->calls.items + decoder->stale_calls,
        .decoder = decoder,
        .space = decoder->block->mapping->kernel ? state->view.task->kernel : state->view.task->user,
        .isa = decoder->block->isa,
        .compresses_returns = decoder->trace->config.compresses_returns,
    };
    use_packets(&hot);

    if (hot.tnt != PT_TNT_EMPTY || hot.step != first)
        state->after_cyc = false;
    state->tnt = hot.tnt;
    state->cursor.next = hot.next;
    if (hot.step == first)
        return;
    decoder->block = ref_block(hot.block);
    decoder->calls.count = (size_t)(hot.call - decoder->calls.items);
    state->last_ip = hot.last_ip;
    state->instructions += (uint64_t)(budget - hot.budget);
    state->ip = decoder->block->address;
    state->last_flags = (uint16_t)block_branch_flags(step_block(hot.step[-1]));
    pt_commit_steps(decoder, (size_t)(hot.step - first), state->ip);
}
