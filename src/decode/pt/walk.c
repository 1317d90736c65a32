/* Follows the code from one packet to the next, a block at a time. */
#include "decode/pt/decoder.h"

enum {
    /* Direct branches in a row, beyond which the code is taken to be an endless loop. */
    MOST_DIRECT_BRANCHES = 100000,
    /* The processor remembers 64 calls, so older ones can go. */
    MOST_CALLS = 1 << 20,
};

/* Where the walk is headed. */
struct goal {
    uint64_t address; /* stop here; or 0 */
    bool ends_trace;  /* stop at a direct branch that an address filter excludes */
    bool for_tnt;
};

/* Finds a cycle among direct branches by comparing each target with one remembered ever more rarely. */
struct loop_check {
    uint64_t branches, remembered, next_to_remember, interval;
};

void pt_jump(struct pt_decoder *decoder, uint64_t ip)
{
    decoder->state.ip = ip;
    decoder->step = decoder->origin = 0;
}

static void follow_link(struct pt_decoder *decoder, step_t origin, size_t link)
{
    decoder->state.ip = link == LINK_TAKEN ? step_target(origin) : step_end(origin);
    decoder->step = step_link(origin, link);
    decoder->origin = origin;
    decoder->origin_link = link;
}

static bool in_kernel(const struct pt_decoder *decoder, uint64_t address)
{
    return machine_is_kernel_address(decoder->trace->setup->machine, address);
}

static void forget_addresses(struct pt_decoder *decoder)
{
    pt_jump(decoder, 0);
    decoder->state.has_last_ip = false;
    if (decoder->trace->decoding->perf_habits)
        decoder->state.last_ip = 0;
}

static void fail_for_code(struct pt_decoder *decoder, enum pt_gap gap)
{
    pt_fail(decoder, gap, PT_SEEKING_IP);
    forget_addresses(decoder);
}

static void skip_missing_code(struct pt_decoder *decoder)
{
    pt_add_quiet_gap(decoder, PT_GAP_MISSING_FILE);
    decoder->state.sync = PT_SEEKING_IP;
    decoder->state.tnt = PT_TNT_EMPTY;
    decoder->state.unbound = 0;
    forget_addresses(decoder);
}

void pt_resolve_missing_code(struct pt_decoder *decoder)
{
    if (pt_missing_file_is_known(decoder, decoder->missing_image)) {
        skip_missing_code(decoder);
    } else {
        pt_count_missing_file(decoder, decoder->missing_image);
        fail_for_code(decoder, PT_GAP_MISSING_FILE);
    }
}

static void report_unreadable(struct pt_decoder *decoder)
{
    const struct mapping *mapping = pt_mapping_at(decoder, decoder->state.ip);
    uint8_t byte;
    if (decoder->state.mode.guest) {
        fail_for_code(decoder, PT_GAP_GUEST);
    } else if (!mapping && machine_is_kernel_address(decoder->trace->setup->machine, decoder->state.ip)) {
        fail_for_code(decoder, PT_GAP_UNMAPPED_KERNEL);
    } else if (!mapping) {
        fail_for_code(decoder, PT_GAP_UNMAPPED);
    } else if (mapping_read(mapping, decoder->state.ip, &byte, 1) || image_code_file(mapping->image)) {
        fail_for_code(decoder, PT_GAP_NO_INSTRUCTION);
    } else if (pt_missing_file_is_known(decoder, mapping->image)) {
        skip_missing_code(decoder);
    } else {
        /* Whether this one is shown depends on what the other streams meet first. */
        decoder->missing_image = mapping->image;
        decoder->state.sync = PT_CODE_MISSING;
    }
}

/* STEP as far as ADDRESS, if one of its instructions starts there. */
static step_t cut_at(struct pt_decoder *decoder, step_t step, uint64_t address)
{
    const struct block *block = step_block(step);
    uint64_t end = step_address(step);
    for (unsigned count = 1; count < block->count && end < address; count++) {
        end += block_lengths(block)[count - 1];
        if (end == address)
            return step_prefix(decoder->trace->setup->blocks, step, count);
    }
    return step;
}

static void push_call(struct pt_decoder *decoder, step_t step)
{
    if (decoder->calls.count >= MOST_CALLS)
        decoder->calls.count = decoder->stale_calls = 0;
    vec_push(&decoder->calls, step_plain(step));
}

/* The call that the return in STEP matches, or 0. *STALE says if the maps have changed since. */
static step_t pop_call(struct pt_decoder *decoder, step_t step, bool *stale)
{
    if (!decoder->calls.count)
        return 0;
    const struct block *call = step_block(*vec_last(&decoder->calls));
    if (decoder->state.calls_lost && call->segment->kernel != step_block(step)->segment->kernel)
        return 0;
    size_t top = --decoder->calls.count;
    *stale = top < decoder->stale_calls;
    decoder->stale_calls = MIN(decoder->stale_calls, top);
    return decoder->calls.items[top];
}

static void track_calls(struct pt_decoder *decoder, step_t step)
{
    enum block_exit exit = step_block(step)->exit;
    bool stale;
    if (exit == EXIT_INDIRECT_CALL || exit == EXIT_CALL)
        push_call(decoder, step);
    else if (exit == EXIT_RETURN)
        pop_call(decoder, step, &stale);
}

static struct pt_moment leaving(step_t step, bool taken, uint64_t target)
{
    return (struct pt_moment){
        .happenings = taken ? PT_ON_BRANCH : 0,
        .from = step_last_address(step),
        .to = taken ? target : 0,
        .step = step,
    };
}

/* Reports STEP up to its last instruction, and there an error. */
static void fail_at_exit(struct pt_decoder *decoder, step_t step, enum pt_gap gap, uint64_t ip)
{
    const struct block *block = step_block(step);
    if (block->count > 1) {
        const struct block *last, *body = block_split(decoder->trace->setup->blocks, block, &last);
        struct pt_moment moment = leaving(step_beside(step, body), false, 0);
        moment.ahead = true;
        pt_execute(decoder, moment);
    }
    pt_count_unshown(decoder);
    decoder->state.last_flags = (uint16_t)block_branch_flags(block);
    pt_jump(decoder, ip);
    pt_fail(decoder, gap, PT_SEEKING_IP);
}

static void mismatch(struct pt_decoder *decoder, step_t step)
{
    fail_at_exit(decoder, step, PT_GAP_MISMATCH, step_last_address(step));
}

static bool is_endless(struct loop_check *check, uint64_t target)
{
    if (++check->branches > MOST_DIRECT_BRANCHES || (check->interval && target == check->remembered))
        return true;
    if (check->branches >= MAX(check->next_to_remember, 2)) {
        check->remembered = target;
        check->next_to_remember = check->branches + ++check->interval;
    }
    return false;
}

static bool filters_exclude(const struct pt_decoder *decoder, uint64_t target)
{
    const struct pt_config *config = &decoder->trace->config;
    return config->filters.count &&
           pt_filters_exclude(config, decoder->state.context.task, target, in_kernel(decoder, target));
}

static void emit_emulated_ptwrite(struct pt_decoder *decoder)
{
    struct pt_cursor ahead = decoder->state.cursor;
    uint64_t bits = decoder->state.tnt, value = 0;
    for (int count = 0; count < 64; count++, bits <<= 1) {
        while (bits == PT_TNT_EMPTY) {
            struct pt_packet packet = pt_next_packet(&ahead);
            if (packet.type == PT_TNT) {
                bits = packet.payload;
            } else if (packet.type != PT_FUP && packet.type != PT_PSB && packet.type != PT_PSBEND &&
                       !(PT_TYPE_BIT(packet.type) & (PT_STATUS_TYPES | PT_EVENT_TYPES))) {
                uint64_t pending = decoder->state.tnt;
                pt_fail(decoder, PT_GAP_PTWRITE, PT_SYNCED);
                decoder->state.tnt = pending;
                return;
            }
        }
        value = value << 1 | bits >> 63;
    }
    decoder->payloads.ptwrite = value;
    pt_emit(decoder,
            (struct pt_moment){PT_ON_PTWRITE, decoder->state.last_flags, decoder->state.ip, .ahead = true});
}

/*
 * Runs the blocks that need no packet. Returns the first that needs one, none of which has run yet; or 0 at
 * the goal, or after an error.
 */
static step_t walk(struct pt_decoder *decoder, struct goal goal)
{
    struct loop_check check = {0};
    while (!goal.address || decoder->state.ip != goal.address) {
        step_t step = pt_find_step(decoder);
        if (!step) {
            pt_count_nothing(decoder);
            report_unreadable(decoder);
            return 0;
        }
        if (goal.address - decoder->state.ip < step_block(step)->size)
            step = cut_at(decoder, step, goal.address);
        const struct block *block = step_block(step);
        if (!pt_needs_no_packet(block))
            return step;
        bool branches = block->exit != EXIT_FALL;
        uint64_t target = step_target(step);
        if (goal.ends_trace && branches && filters_exclude(decoder, target))
            return step;
        if (block->exit == EXIT_CALL)
            push_call(decoder, step);
        if (branches && is_endless(&check, target)) {
            fail_at_exit(decoder, step, PT_GAP_LOOP, target);
            return 0;
        }
        struct pt_moment moment = leaving(step, branches, target);
        moment.ahead = true;
        follow_link(decoder, step, pt_direct_link(block));
        pt_execute(decoder, moment);
        if (goal.for_tnt && pt_emulates_ptwrite(block))
            emit_emulated_ptwrite(decoder);
    }
    decoder->distance_left = 0;
    return 0;
}

/* Runs STEP, whose branch went to TARGET as a TIP or TIP.PGD packet says. */
static void take_tip(struct pt_decoder *decoder, step_t step, uint64_t target, bool ends_trace)
{
    struct pt_moment moment = leaving(step, true, target);
    track_calls(decoder, step);
    if (ends_trace)
        moment.flags |= BRANCH_FLAG_TRACE_END;
    pt_jump(decoder, target ? target : moment.from);
    pt_change_mode(decoder, &moment);
    pt_execute(decoder, moment);
    if (ends_trace) {
        pt_set_tracing(decoder, false);
        decoder->ending = step_block(step);
    }
}

void pt_walk_tip(struct pt_decoder *decoder, uint64_t target, bool ends_trace)
{
    step_t step = walk(decoder, (struct goal){.ends_trace = ends_trace});
    if (!step)
        return;
    if (step_block(step)->exit > EXIT_CALL)
        take_tip(decoder, step, target, ends_trace);
    else if (ends_trace && filters_exclude(decoder, step_target(step)))
        take_tip(decoder, step, step_target(step), true);
    else
        mismatch(decoder, step);
}

/* A TIP packet may be held back until the TNT packet that is being filled has gone out (33.4.2.3). */
static void take_deferred_tip(struct pt_decoder *decoder, step_t step)
{
    struct pt_packet packet = pt_peek_packet(decoder, 0);
    if (packet.type == PT_TIP && packet.detail != PT_IP_SUPPRESSED) {
        packet = pt_take_packet(decoder);
        take_tip(decoder, step, pt_packet_ip(decoder, &packet), false);
    } else if (packet.type == PT_END || packet.type == PT_BAD) {
        decoder->distance_left = 0;
        decoder->state.tnt = PT_TNT_EMPTY;
    } else {
        track_calls(decoder, step);
        mismatch(decoder, step);
    }
}

static void take_compressed_return(struct pt_decoder *decoder, step_t step, bool taken)
{
    bool stale = false;
    step_t call = pop_call(decoder, step, &stale);
    if (!taken || !decoder->trace->config.compresses_returns || (!call && !decoder->state.calls_lost)) {
        mismatch(decoder, step);
        return;
    }
    if (!call) {
        fail_at_exit(decoder, step, PT_GAP_LOST_CALL, step_last_address(step));
        return;
    }
    if (stale)
        pt_jump(decoder, step_end(call));
    else
        follow_link(decoder, call, LINK_NEXT);
    pt_execute(decoder, leaving(step, true, step_end(call)));
}

void pt_walk_tnt_bit(struct pt_decoder *decoder)
{
    step_t step = walk(decoder, (struct goal){.for_tnt = true});
    if (!step)
        return;
    enum block_exit exit = step_block(step)->exit;
    if (exit > EXIT_RETURN) {
        take_deferred_tip(decoder, step);
        return;
    }
    bool taken = decoder->state.tnt >> 63;
    decoder->state.tnt <<= 1;
    if (exit == EXIT_RETURN) {
        take_compressed_return(decoder, step, taken);
        return;
    }
    follow_link(decoder, step, taken ? LINK_TAKEN : LINK_NEXT);
    pt_execute(decoder, leaving(step, taken, decoder->state.ip));
}

bool pt_walk_to(struct pt_decoder *decoder, uint64_t ip)
{
    if (decoder->state.ip == ip)
        return true;
    step_t step = walk(decoder, (struct goal){.address = ip});
    if (step && decoder->trace->config.fup_after_branch && step_block(step)->exit > EXIT_CALL &&
        step_end(step) == ip)
        step = walk(decoder, (struct goal){.address = step_last_address(step)});
    if (step) {
        track_calls(decoder, step);
        mismatch(decoder, step);
    }
    return decoder->state.sync == PT_SYNCED;
}

void pt_walk_one(struct pt_decoder *decoder, struct pt_moment moment)
{
    step_t step = pt_find_step(decoder);
    if (step)
        step = step_prefix(decoder->trace->setup->blocks, step, 1);
    if (!step || step_block(step)->exit != EXIT_FALL ||
        !(decoder->trace->plan.every_instruction || decoder->trace->plan.period == 1)) {
        pt_emit(decoder, moment);
        return;
    }
    moment.step = step;
    pt_jump(decoder, step_end(step));
    pt_execute(decoder, moment);
}
