/*
 * The decoder's fast path: short TNT and TIP packets, while the thread and the time stay the same and every
 * block is linked to the next. It stops before anything else, and leaves that to packets.c and walk.c.
 */
#include "decode/pt/decoder.h"

#include <endian.h>

enum {
    /* Each step has an instruction, so this also bounds the steps and the calls. */
    INSTRUCTIONS_AT_ONCE = 2048,
    TIP_HEADER = 0x0d,
};

struct fast_path {
    block_ref block;
    step_t place; /* of that block */
    uint64_t tnt, last_ip;
    int64_t budget; /* instructions */
    const uint8_t *next, *end;
    step_t *step;
    step_t *call, *call_floor; /* the top of the stack, and where its stale part ends */
    struct pt_decoder *decoder;
    const struct space *space;
    uint32_t isa;
    bool compresses_returns;
};

static bool may_run(const struct pt_decoder *decoder)
{
    const struct pt_state *state = &decoder->state;
    return decoder->step && state->reached_time == state->clock.now &&
           state->reached_mark == state->clock_mark &&
           (state->context.ticks >= state->reached_time || !decoder->trace->config.timed) &&
           state->sync == PT_SYNCED && state->context.sought && !decoder->trace->plan.counts_cycles &&
           state->has_last_ip && state->context.phase != PT_PHASE_NOT_TRACING &&
           memcmp(&state->mode, &state->next_mode, sizeof(state->mode)) == 0 && !state->cursor.item_size &&
           state->cursor.end - state->cursor.next >= PT_LONGEST_IP_PACKET;
}

static ALWAYS_INLINE step_t current_step(const struct fast_path *fast)
{
    return step_make(fast->block, fast->place);
}

/* Where one of the LINKS of ORIGIN leads, or 0. */
static ALWAYS_INLINE block_ref follow_from(const struct fast_path *fast, step_t origin,
                                           _Atomic(block_ref) *links, size_t link)
{
    block_ref successor = atomic_load_explicit(&links[link], memory_order_acquire);
    if (__builtin_expect_with_probability(!successor, 0, 0.9999) && pt_make_link(fast->decoder, origin, link))
        return atomic_load_explicit(&links[link], memory_order_acquire);
    return successor;
}

static ALWAYS_INLINE block_ref follow(const struct fast_path *fast, size_t link)
{
    return follow_from(fast, current_step(fast), ref_links(fast->block), link);
}

/* Runs the current block, unless there is no SUCCESSOR or no budget for it. */
static ALWAYS_INLINE bool advance(struct fast_path *fast, step_t taken, block_ref successor)
{
    if (UNLIKELY(!successor || fast->budget < ref_count(fast->block)))
        return false;
    fast->budget -= ref_count(fast->block);
    *fast->step++ = current_step(fast) + taken;
    fast->block = successor;
    return true;
}

/* Passes a block that needs no packet. */
static ALWAYS_INLINE bool pass_direct(struct fast_path *fast, enum block_exit exit)
{
    size_t link = exit != EXIT_FALL;
    *fast->call = current_step(fast);
    if (!advance(fast, link, follow(fast, link)))
        return false;
    fast->call += exit == EXIT_CALL;
    return true;
}

static ALWAYS_INLINE bool use_tnt(struct fast_path *fast)
{
    while (fast->tnt != PT_TNT_EMPTY) {
        enum block_exit exit = ref_exit(fast->block);
        size_t taken = fast->tnt >> 63;
        if (LIKELY(exit == EXIT_CONDITIONAL)) {
            if (!advance(fast, taken, follow(fast, taken)))
                return false;
        } else if (exit <= EXIT_CALL) {
            if (!pass_direct(fast, exit))
                return false;
            continue;
        } else {
            if (UNLIKELY(exit != EXIT_RETURN || !taken || fast->call == fast->call_floor ||
                         !fast->compresses_returns) ||
                !advance(fast, taken,
                         follow_from(fast, fast->call[-1], step_links(fast->call[-1]), LINK_NEXT)))
                return false;
            fast->place = step_place(*--fast->call);
        }
        fast->tnt <<= 1;
    }
    return true;
}

static ALWAYS_INLINE bool use_tip(struct fast_path *fast)
{
    unsigned form = *fast->next >> 5, size = pt_ip_packet_size(form);
    if (UNLIKELY(size < 3))
        return false;
    uint64_t payload;
    memcpy(&payload, fast->next + 1, sizeof(payload));
    uint64_t target = pt_expand_ip(form, le64toh(payload), fast->last_ip);
    const struct pt_lookup_entry *known =
        pt_lookup_find(fast->decoder->lookup, fast->space, fast->isa, target);

    enum block_exit exit;
    while ((exit = ref_exit(fast->block)) >= EXIT_FALL && exit <= EXIT_CALL)
        if (!pass_direct(fast, exit))
            return false;
    *fast->call = current_step(fast);
    bool can_pop = fast->call != fast->call_floor;
    if (UNLIKELY(!known || exit == EXIT_CONDITIONAL || exit == EXIT_OTHER ||
                 (fast->decoder->stale_calls && exit == EXIT_RETURN && !can_pop)) ||
        !advance(fast, STEP_TAKEN, known->block))
        return false;
    fast->place = known->place;
    fast->call += (exit == EXIT_INDIRECT_CALL) - (exit == EXIT_RETURN && can_pop);
    fast->last_ip = target;
    fast->next += size;
    return true;
}

static ALWAYS_INLINE void use_packets(struct fast_path *fast)
{
    while (use_tnt(fast) && fast->next < fast->end) {
        uint64_t header = *fast->next;
        if (header & 1) {
            if ((header & 0x1f) != TIP_HEADER || !use_tip(fast))
                return;
        } else if (header > 2) {
            fast->tnt = (header | 1) << (__builtin_clzll(header) + 1);
            fast->next++;
        } else if (header == 0) {
            fast->next++;
        } else {
            return;
        }
    }
}

NOINLINE void pt_decode_fast(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (!may_run(decoder))
        return;
    int64_t budget = (int64_t)MIN(pt_instructions_before_sample(decoder), INSTRUCTIONS_AT_ONCE);
    vec_reserve(&decoder->batch->steps, INSTRUCTIONS_AT_ONCE);
    vec_reserve(&decoder->calls, INSTRUCTIONS_AT_ONCE + 1);
    step_t *first = decoder->batch->steps.items + decoder->batch->steps.count;
    const struct block *block = step_block(decoder->step);
    struct fast_path fast = {
        .block = block_to_ref(block),
        .place = step_place(decoder->step),
        .tnt = state->tnt,
        .last_ip = state->last_ip,
        .budget = budget,
        .next = state->cursor.next,
        .end = state->cursor.end - (PT_LONGEST_IP_PACKET - 1),
        .step = first,
        .call = decoder->calls.items + decoder->calls.count,
        .call_floor = decoder->calls.items + decoder->stale_calls,
        .decoder = decoder,
        .space = block->segment->kernel ? state->context.task->kernel : state->context.task->user,
        .isa = block->isa,
        .compresses_returns = decoder->trace->config.compresses_returns,
    };
    use_packets(&fast);

    if (fast.tnt != PT_TNT_EMPTY || fast.step != first)
        state->after_cyc = false;
    state->tnt = fast.tnt;
    state->cursor.next = fast.next;
    if (fast.step == first)
        return;
    decoder->step = current_step(&fast);
    decoder->calls.count = (size_t)(fast.call - decoder->calls.items);
    state->last_ip = fast.last_ip;
    state->instructions += (uint64_t)(budget - fast.budget);
    state->ip = step_address(decoder->step);
    state->last_flags = (uint16_t)block_branch_flags(step_block(fast.step[-1]));
    pt_commit_steps(decoder, (size_t)(fast.step - first), state->ip);
}
