/*
 * The decoder's fast path: short TNT, TIP, CYC and MTC packets, while the thread stays the same and the way
 * to each block is known. It stops before anything else, and leaves that to packets.c and walk.c.
 */
#include "decode/pt/marks.h"

#include <endian.h>

enum {
    MOST_USABLE_CALLS = 16,
};

struct fast_path {
    block_ref block;
    step_t place; /* of that block */
    uint64_t tnt, last_ip;
    int64_t budget; /* instructions */
    const uint8_t *next, *end;
    step_t *step;
    step_t *call, *call_floor; /* the top of the stack, and where the part that it may use begins */
    struct pt_decoder *decoder;
    struct pt_pace *pace;
    struct pt_marks *marks;
    const struct space *space;
    uint32_t isa;
    bool compresses_returns;
    bool behind; /* pt_flow_is_behind() */
};

static bool may_run(const struct pt_decoder *decoder)
{
    const struct pt_state *state = &decoder->state;
    return decoder->step && state->tracing && state->sync == PT_SYNCED && state->has_last_ip &&
           state->context.phase != PT_PHASE_NOT_TRACING && state->frequency_shown == state->context.visible &&
           memcmp(&state->mode, &state->next_mode, sizeof(state->mode)) == 0 && !state->cursor.item_size;
}

/* The latest calls that were made with the present maps, and in the kernel or not as IN_KERNEL says. */
static step_t *usable_calls(const struct pt_decoder *decoder, bool in_kernel)
{
    step_t *calls = decoder->calls.items;
    size_t count = decoder->calls.count,
           least = MAX(decoder->stale_calls, count - MIN(count, MOST_USABLE_CALLS));
    while (count > least &&
           (!step_place(calls[count - 1]) && step_block(calls[count - 1])->segment->kernel) == in_kernel)
        count--;
    return calls + count;
}

static ALWAYS_INLINE step_t current_step(const struct fast_path *fast)
{
    return step_make(fast->block, fast->place);
}

static ALWAYS_INLINE uint64_t instructions_so_far(const struct fast_path *fast)
{
    return fast->pace->budget_ends - (uint64_t)fast->budget;
}

/* Runs the current block, unless there is no budget for it. Only TIMED steps may be taken while behind. */
static ALWAYS_INLINE bool advance(struct fast_path *fast, step_t taken, block_ref successor, bool timed,
                                  bool needs_packet)
{
    unsigned count = ref_count(fast->block);
    if (UNLIKELY(fast->budget < count))
        return false;
    if (timed) {
        fast->step = pt_pace_step(fast->pace, fast->step, current_step(fast) + taken, count,
                                  instructions_so_far(fast), needs_packet);
        fast->behind = pt_flow_is_behind(fast->decoder);
    } else {
        *fast->step++ = current_step(fast) + taken;
    }
    fast->budget -= count;
    fast->block = successor;
    return true;
}

/* Runs the current block, which leads to where one of the LINKS of ORIGIN does. */
static ALWAYS_INLINE bool follow(struct fast_path *fast, step_t origin, _Atomic(block_ref) *links,
                                 size_t link, step_t taken, bool timed, bool needs_packet)
{
    block_ref successor = atomic_load_explicit(&links[link], memory_order_acquire);
    step_t place = step_place(origin);
    if (__builtin_expect_with_probability(!successor, 0, 0.9999)) {
        struct pt_target target = pt_find_successor(fast->decoder, origin, link);
        if (!target.block)
            return false;
        successor = target.block;
        place = target.place;
    }
    if (!advance(fast, taken, successor, timed, needs_packet))
        return false;
    fast->place = place;
    return true;
}

/* Passes a block that needs no packet. */
static ALWAYS_INLINE bool pass_direct(struct fast_path *fast, enum block_exit exit, bool timed)
{
    size_t link = exit != EXIT_FALL;
    *fast->call = current_step(fast);
    if (!follow(fast, current_step(fast), ref_links(fast->block), link, link, timed, false))
        return false;
    fast->call += exit == EXIT_CALL;
    return true;
}

static ALWAYS_INLINE bool pass_all_direct(struct fast_path *fast, bool timed)
{
    for (enum block_exit exit; (exit = ref_exit(fast->block)) >= EXIT_FALL && exit <= EXIT_CALL;)
        if (!pass_direct(fast, exit, timed))
            return false;
    return true;
}

/* With TIMED, stops once the flow is no longer behind. */
static ALWAYS_INLINE bool use_tnt(struct fast_path *fast, bool timed)
{
    while (fast->tnt != PT_TNT_EMPTY && (!timed || fast->behind)) {
        enum block_exit exit = ref_exit(fast->block);
        size_t taken = fast->tnt >> 63;
        if (LIKELY(exit == EXIT_CONDITIONAL)) {
            if (!follow(fast, current_step(fast), ref_links(fast->block), taken, taken, timed, true))
                return false;
        } else if (exit <= EXIT_CALL) {
            if (!pass_direct(fast, exit, timed))
                return false;
            continue;
        } else {
            if (UNLIKELY(exit != EXIT_RETURN || !taken || fast->call == fast->call_floor ||
                         !fast->compresses_returns) ||
                !follow(fast, fast->call[-1], step_links(fast->call[-1]), LINK_NEXT, taken, timed, true))
                return false;
            fast->call--;
        }
        fast->tnt <<= 1;
    }
    return true;
}

static ALWAYS_INLINE bool use_tip(struct fast_path *fast, bool timed)
{
    unsigned form = *fast->next >> 5, size = pt_ip_packet_size(form);
    if (UNLIKELY(size < 3))
        return false;
    uint64_t payload;
    memcpy(&payload, fast->next + 1, sizeof(payload));
    uint64_t address = pt_expand_ip(form, le64toh(payload), fast->last_ip);
    struct pt_target target = pt_lookup_find(fast->decoder->lookup, fast->space, fast->isa, address);

    if (!pass_all_direct(fast, timed))
        return false;
    enum block_exit exit = ref_exit(fast->block);
    *fast->call = current_step(fast);
    bool can_pop = fast->call != fast->call_floor;
    if (UNLIKELY(exit == EXIT_CONDITIONAL || exit == EXIT_OTHER ||
                 (exit == EXIT_RETURN && !can_pop && fast->call != fast->decoder->calls.items)))
        return false;
    if (UNLIKELY(!target.block))
        target = pt_find_target(fast->decoder, fast->space, address);
    if (!target.block || !advance(fast, STEP_TAKEN, target.block, timed, true))
        return false;
    fast->place = target.place;
    fast->call += (exit == EXIT_INDIRECT_CALL) - (exit == EXIT_RETURN && can_pop);
    fast->last_ip = address;
    fast->next += size;
    fast->decoder->state.after_cyc = false;
    return true;
}

/* False if the next packet is no short CYC or MTC, or if the flow cannot go on here after it. */
static ALWAYS_INLINE bool use_timing(struct fast_path *fast)
{
    struct pt_decoder *decoder = fast->decoder;
    uint64_t cycles;
    size_t size = pt_read_short_cyc(fast->next, &cycles);
    if (size) {
        fast->next += size;
        pt_absorb_cyc(decoder, cycles, instructions_so_far(fast));
    } else if (*fast->next == PT_MTC_HEADER) {
        struct pt_packet packet = {.type = PT_MTC, .payload = fast->next[1]};
        decoder->state.cursor.next = fast->next += PT_MTC_SIZE;
        decoder->state.instructions = instructions_so_far(fast);
        pt_expect_packet(decoder);
        pt_absorb_timing(decoder, &packet, false);
    } else {
        return false;
    }
    if (UNLIKELY(decoder->trace->plan.period_in_ticks)) {
        decoder->state.instructions = instructions_so_far(fast);
        fast->budget = MIN(fast->budget, (int64_t)pt_instructions_before_sample(decoder));
        fast->pace->budget_ends = decoder->state.instructions + (uint64_t)fast->budget;
    }
    fast->behind = true;
    return pt_is_calm_at(fast->pace, decoder->state.clock.now);
}

static ALWAYS_INLINE bool is_tnt(uint64_t header)
{
    return !(header & 1) & (header > 2);
}

static ALWAYS_INLINE bool is_tip(uint64_t header)
{
    return (header & PT_IP_HEADER_MASK) == PT_TIP_HEADER;
}

static ALWAYS_INLINE void take_tnt(struct fast_path *fast, uint64_t header)
{
    fast->tnt = (header | 1) << (__builtin_clzll(header) + 1);
    fast->next++;
    fast->decoder->state.after_cyc = false;
}

/* Uses packets until the flow is no longer behind. */
static ALWAYS_INLINE bool catch_up(struct fast_path *fast)
{
    while (use_tnt(fast, true)) {
        if (!fast->behind)
            return true;
        if (fast->next >= fast->end)
            return false;
        uint64_t header = *fast->next;
        if (header == 0) {
            fast->next++;
        } else if (is_tnt(header)) {
            pt_expect_packet(fast->decoder);
            take_tnt(fast, header);
        } else if (is_tip(header)) {
            pt_expect_packet(fast->decoder);
            if (!use_tip(fast, true))
                return false;
        } else if (!use_timing(fast)) {
            return false;
        }
    }
    return false;
}

/* The size of the next packet if it is a CYC that needs only a mark, before a TNT or TIP; else 0. */
static ALWAYS_INLINE size_t can_mark(const struct fast_path *fast, uint64_t *cycles)
{
    const struct pt_marks *marks = fast->marks;
    size_t size = pt_read_short_cyc(fast->next, cycles);
    *cycles += marks->cycles;
    bool fits = (*cycles < marks->limit) & (marks->next < marks->all + PT_MOST_MARKS) &
                (fast->next + size < fast->end);
    int branches = is_tnt(fast->next[size]) + is_tip(fast->next[size]);
    return fits && branches ? size : 0;
}

static ALWAYS_INLINE bool mark(struct fast_path *fast, size_t size, uint64_t cycles)
{
    struct pt_mark *mark = fast->marks->next++;
    mark->cycles = fast->marks->cycles = cycles;
    mark->instructions = instructions_so_far(fast);
    fast->next += size;
    fast->decoder->state.after_cyc = true;
    bool passed = pass_all_direct(fast, false);
    mark->step = fast->step;
    return passed;
}

/* Uses packets up to the next that may be a timing packet. False if it has to stop before that. */
static ALWAYS_INLINE bool reach_timing(struct fast_path *fast, bool marks)
{
    while (use_tnt(fast, false) && fast->next < fast->end) {
        uint64_t header = *fast->next, cycles;
        size_t size = marks ? can_mark(fast, &cycles) : 0;
        if (size) {
            if (!mark(fast, size, cycles))
                return false;
            header = *fast->next;
        }
        if (header & 1) {
            if (!is_tip(header))
                return true;
            if (!use_tip(fast, false))
                return false;
        } else if (header > 2) {
            take_tnt(fast, header);
        } else if (header == 0) {
            fast->next++;
        } else {
            return false;
        }
    }
    return false;
}

/* Uses packets up to a timing packet that gets no mark, and says whether the flow can go on after it. */
static ALWAYS_INLINE bool keep_up(struct fast_path *fast, bool marks)
{
    if (marks)
        pt_marks_begin(fast->marks, fast->pace);
    bool reached = reach_timing(fast, marks);
    if (marks && fast->marks->next != fast->marks->all)
        pt_marks_settle(fast->marks, fast->pace, fast->step);
    return reached && use_timing(fast);
}

/* MARKS may be NULL. */
static ALWAYS_INLINE void decode(struct pt_decoder *decoder, const uint8_t *end, struct pt_marks *marks)
{
    struct pt_state *state = &decoder->state;
    struct pt_pace pace = {decoder, .last_time = pt_context_last_calm_time(decoder)};
    bool behind = pt_flow_is_behind(decoder);
    if (!may_run(decoder) || (behind && !pt_is_calm_at(&pace, state->clock.now))) {
        if (state->tnt == PT_TNT_EMPTY)
            pt_pass_time(decoder, end);
        return;
    }
    if (decoder->defers_samples)
        pt_log_start(decoder);
    int64_t budget = (int64_t)MIN(pt_instructions_before_sample(decoder), PT_INSTRUCTIONS_AT_ONCE);
    vec_reserve(&decoder->batch->steps, PT_INSTRUCTIONS_AT_ONCE);
    vec_reserve(&decoder->calls, PT_INSTRUCTIONS_AT_ONCE + 1);
    step_t *first = pace.uncommitted = decoder->batch->steps.items + decoder->batch->steps.count;
    pace.budget_ends = state->instructions + (uint64_t)budget;
    const struct block *block = step_block(decoder->step);
    struct fast_path fast = {
        .block = block_to_ref(block),
        .place = step_place(decoder->step),
        .tnt = state->tnt,
        .last_ip = state->last_ip,
        .budget = budget,
        .next = state->cursor.next,
        .end = end,
        .step = first,
        .call = decoder->calls.items + decoder->calls.count,
        .call_floor = usable_calls(decoder, block->segment->kernel),
        .decoder = decoder,
        .pace = &pace,
        .marks = marks,
        .space = block->segment->kernel ? state->context.task->kernel : state->context.task->user,
        .isa = block->isa,
        .compresses_returns = decoder->trace->config.compresses_returns,
        .behind = behind,
    };
    while ((!fast.behind || catch_up(&fast)) && keep_up(&fast, marks))
        continue;

    state->tnt = fast.tnt;
    state->cursor.next = fast.next;
    if (fast.step == first)
        return;
    decoder->step = current_step(&fast);
    decoder->calls.count = (size_t)(fast.call - decoder->calls.items);
    state->last_ip = fast.last_ip;
    state->instructions = instructions_so_far(&fast);
    state->ip = step_address(decoder->step);
    state->last_flags = (uint16_t)block_branch_flags(step_block(fast.step[-1]));
    pt_pace_commit(&pace, fast.step, decoder->step);
    if (pace.retimes)
        pt_retime(decoder);
}

static NOINLINE void decode_with_marks(struct pt_decoder *decoder, const uint8_t *end)
{
    struct pt_marks marks;
    decode(decoder, end, &marks);
}

static NOINLINE void decode_without_marks(struct pt_decoder *decoder, const uint8_t *end)
{
    decode(decoder, end, NULL);
}

void pt_decode_fast(struct pt_decoder *decoder, const uint8_t *end)
{
    (decoder->trace->plan.marks_cycles ? decode_with_marks : decode_without_marks)(decoder, end);
}
