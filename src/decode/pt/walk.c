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

static const char ptwrite_signature[16] = "\x0f\x0bperf,ptwrite  ";

void pt_jump(struct pt_decoder *decoder, uint64_t ip)
{
    decoder->state.ip = ip;
    decoder->block = decoder->origin = NULL;
}

static void follow_link(struct pt_decoder *decoder, const struct block *origin, size_t link)
{
    decoder->state.ip = link == LINK_TAKEN ? origin->target : block_end(origin);
    decoder->block = block_link(origin, link);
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
    decoder->state.last_ip = 0;
    decoder->state.has_last_ip = false;
}

static void fail_for_code(struct pt_decoder *decoder, enum pt_gap gap)
{
    pt_fail(decoder, gap, PT_SEEKING_IP);
    forget_addresses(decoder);
}

static void skip_missing_code(struct pt_decoder *decoder)
{
    pt_add_hidden_gap(decoder, PT_GAP_MISSING_FILE);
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

static void report_unreadable(struct pt_decoder *decoder, const struct mapping *mapping)
{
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

static bool needs_no_packet(const struct block *block)
{
    return block->exit >= EXIT_FALL && block->exit <= EXIT_CALL;
}

static size_t direct_link(const struct block *block)
{
    return block->exit == EXIT_FALL ? LINK_NEXT : LINK_TAKEN;
}

/* True if BLOCK jumps over the signature with which programs write a value as 64 TNT bits. */
static bool emulates_ptwrite(const struct block *block)
{
    uint8_t after[sizeof(ptwrite_signature)];
    return block->exit == EXIT_JUMP && block->target == block_end(block) + sizeof(after) &&
           mapping_read(block->mapping, block_end(block), after, sizeof(after)) == sizeof(after) &&
           memcmp(after, ptwrite_signature, sizeof(after)) == 0;
}

/*
 * The fast path follows links blindly, so there are none where more must be done. A link that needs no packet
 * is made only once the way from there on is known to need one: hence no endless loop is ever linked.
 */
static bool link_if_allowed(const struct block *origin, size_t link, const struct block *block)
{
    if (origin->mapping != block->mapping || origin->isa != block->isa)
        return false;
    if (needs_no_packet(origin) && link == direct_link(origin) &&
        ((needs_no_packet(block) && !block_link(block, direct_link(block))) || emulates_ptwrite(origin)))
        return false;
    block_set_link(origin, link, block);
    return true;
}

/* The thread may change there, so the fast path must not find its way to that address. */
static bool is_watched(const struct pt_decoder *decoder, uint64_t address)
{
    const struct pt_plan *plan = &decoder->trace->plan;
    return address == plan->switch_address || address == plan->switch_record_address;
}

static const struct mapping *mapping_at(const struct pt_decoder *decoder, uint64_t address)
{
    return task_mapping(decoder->state.context.task,
                        in_kernel(decoder, address) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                        address);
}

bool pt_make_link(struct pt_decoder *decoder, const struct block *origin, size_t link)
{
    const struct mapping *mapping = origin->mapping;
    uint64_t address = link == LINK_TAKEN ? origin->target : block_end(origin);
    if (address < mapping->start || address >= mapping->end || is_watched(decoder, address) ||
        (mapping->kernel && mapping_at(decoder, address) != mapping))
        return false;
    const struct block *block = block_find(decoder->trace->setup->blocks, mapping, address, origin->isa);
    return block && link_if_allowed(origin, link, block);
}

/* The block at the current address, or NULL. Sets *MAPPING if it had to look. */
static const struct block *find_block(struct pt_decoder *decoder, const struct mapping **mapping)
{
    const struct pt_state *state = &decoder->state;
    *mapping = NULL;
    if (decoder->block || state->mode.guest)
        return decoder->block;
    const struct space *space =
        in_kernel(decoder, state->ip) ? state->context.task->kernel : state->context.task->user;
    block_ref recent = pt_lookup_find(decoder->lookup, space, state->mode.isa, state->ip);
    const struct block *block = recent ? ref_block(recent) : NULL;
    if (!block) {
        *mapping = mapping_at(decoder, state->ip);
        if (!*mapping)
            return NULL;
        enum isa isa = state->mode.isa;
        if (isa == ISA_UNKNOWN)
            isa = mapping_isa(*mapping, state->ip) == ISA_X86_32 ? ISA_X86_32 : ISA_X86_64;
        block = block_find(decoder->trace->setup->blocks, *mapping, state->ip, isa);
        if (!block || is_watched(decoder, state->ip))
            return block;
        *pt_lookup_entry(decoder->lookup, state->ip) =
            (struct pt_lookup_entry){state->ip, space, block_to_ref(block), isa};
    }
    if (decoder->origin)
        link_if_allowed(decoder->origin, decoder->origin_link, block);
    return decoder->block = block;
}

/* BLOCK as far as ADDRESS, if one of its instructions starts there. */
static const struct block *cut_at(struct pt_decoder *decoder, const struct block *block, uint64_t address)
{
    uint64_t end = block->address;
    for (unsigned count = 1; count < block->count && end < address; count++) {
        end += block_lengths(block)[count - 1];
        if (end == address)
            return block_prefix(decoder->trace->setup->blocks, block, count);
    }
    return block;
}

static void push_call(struct pt_decoder *decoder, const struct block *block)
{
    if (decoder->calls.count >= MOST_CALLS)
        decoder->calls.count = decoder->stale_calls = 0;
    vec_push(&decoder->calls, block_to_ref(block));
}

/* The call that a return matches, or NULL. *STALE says if the maps have changed since. */
static const struct block *pop_call(struct pt_decoder *decoder, bool *stale)
{
    if (!decoder->calls.count)
        return NULL;
    size_t top = --decoder->calls.count;
    *stale = top < decoder->stale_calls;
    decoder->stale_calls = MIN(decoder->stale_calls, top);
    return ref_block(decoder->calls.items[top]);
}

static void track_calls(struct pt_decoder *decoder, const struct block *block)
{
    bool stale;
    if (block->exit == EXIT_INDIRECT_CALL || block->exit == EXIT_CALL)
        push_call(decoder, block);
    else if (block->exit == EXIT_RETURN)
        pop_call(decoder, &stale);
}

static struct pt_moment leaving(const struct block *block, bool taken, uint64_t target)
{
    return (struct pt_moment){
        .happenings = taken ? PT_ON_BRANCH : 0,
        .from = block_last_address(block),
        .to = taken ? target : 0,
        .block = block,
    };
}

/* Reports BLOCK up to its last instruction, and there an error. */
static void fail_at_exit(struct pt_decoder *decoder, const struct block *block, enum pt_gap gap, uint64_t ip)
{
    if (block->count > 1) {
        const struct block *last, *body = block_split(decoder->trace->setup->blocks, block, &last);
        struct pt_moment moment = leaving(body, false, 0);
        moment.ahead = true;
        pt_execute(decoder, moment);
    }
    pt_count_unshown(decoder);
    decoder->state.last_flags = (uint16_t)block_branch_flags(block);
    pt_jump(decoder, ip);
    pt_fail(decoder, gap, PT_SEEKING_IP);
}

static void mismatch(struct pt_decoder *decoder, const struct block *block)
{
    fail_at_exit(decoder, block, PT_GAP_MISMATCH, block_last_address(block));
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
 * Runs the blocks that need no packet. Returns the first that needs one, none of which has run yet; or NULL
 * at the goal, or after an error.
 */
static const struct block *walk(struct pt_decoder *decoder, struct goal goal)
{
    struct loop_check check = {0};
    while (!goal.address || decoder->state.ip != goal.address) {
        const struct mapping *mapping;
        const struct block *block = find_block(decoder, &mapping);
        if (!block) {
            report_unreadable(decoder, mapping);
            return NULL;
        }
        if (goal.address - block->address < block->size)
            block = cut_at(decoder, block, goal.address);
        bool leaves_filter = goal.ends_trace && block->exit != EXIT_FALL && needs_no_packet(block) &&
                             filters_exclude(decoder, block->target);
        if (!needs_no_packet(block) || leaves_filter)
            return block;
        if (block->exit == EXIT_CALL)
            push_call(decoder, block);
        if (block->exit != EXIT_FALL && is_endless(&check, block->target)) {
            fail_at_exit(decoder, block, PT_GAP_LOOP, block->target);
            return NULL;
        }
        struct pt_moment moment = leaving(block, block->exit != EXIT_FALL, block->target);
        moment.ahead = true;
        follow_link(decoder, block, direct_link(block));
        pt_execute(decoder, moment);
        if (goal.for_tnt && emulates_ptwrite(block))
            emit_emulated_ptwrite(decoder);
    }
    return NULL;
}

/* Runs BLOCK, whose branch went to TARGET as a TIP or TIP.PGD packet says. */
static void take_tip(struct pt_decoder *decoder, const struct block *block, uint64_t target, bool ends_trace)
{
    struct pt_moment moment = leaving(block, true, target);
    track_calls(decoder, block);
    if (ends_trace)
        moment.flags |= BRANCH_FLAG_TRACE_END;
    pt_jump(decoder, target ? target : moment.from);
    pt_change_mode(decoder, &moment);
    pt_execute(decoder, moment);
    if (ends_trace) {
        pt_set_tracing(decoder, false);
        decoder->ending = block;
    }
}

void pt_walk_tip(struct pt_decoder *decoder, uint64_t target, bool ends_trace)
{
    const struct block *block = walk(decoder, (struct goal){.ends_trace = ends_trace});
    if (!block)
        return;
    if (block->exit > EXIT_CALL)
        take_tip(decoder, block, target, ends_trace);
    else if (ends_trace && filters_exclude(decoder, block->target))
        take_tip(decoder, block, block->target, true);
    else
        mismatch(decoder, block);
}

/* A TIP packet may be held back until the TNT packet that is being filled has gone out (33.4.2.3). */
static void take_deferred_tip(struct pt_decoder *decoder, const struct block *block)
{
    struct pt_packet packet = pt_peek_packet(decoder, 0);
    if (packet.type == PT_TIP && packet.detail != PT_IP_SUPPRESSED) {
        packet = pt_take_packet(decoder);
        take_tip(decoder, block, pt_packet_ip(decoder, &packet), false);
    } else if (packet.type == PT_END || packet.type == PT_BAD) {
        decoder->state.tnt = PT_TNT_EMPTY;
    } else {
        track_calls(decoder, block);
        mismatch(decoder, block);
    }
}

static void take_compressed_return(struct pt_decoder *decoder, const struct block *block, bool taken)
{
    bool stale = false;
    const struct block *call = pop_call(decoder, &stale);
    if (!call || !taken || !decoder->trace->config.compresses_returns) {
        mismatch(decoder, block);
        return;
    }
    if (stale)
        pt_jump(decoder, block_end(call));
    else
        follow_link(decoder, call, LINK_NEXT);
    pt_execute(decoder, leaving(block, true, block_end(call)));
}

void pt_walk_tnt_bit(struct pt_decoder *decoder)
{
    const struct block *block = walk(decoder, (struct goal){.for_tnt = true});
    if (!block)
        return;
    if (block->exit > EXIT_RETURN) {
        take_deferred_tip(decoder, block);
        return;
    }
    bool taken = decoder->state.tnt >> 63;
    decoder->state.tnt <<= 1;
    if (block->exit == EXIT_RETURN) {
        take_compressed_return(decoder, block, taken);
        return;
    }
    follow_link(decoder, block, taken ? LINK_TAKEN : LINK_NEXT);
    pt_execute(decoder, leaving(block, taken, block->target));
}

bool pt_walk_to(struct pt_decoder *decoder, uint64_t ip)
{
    if (decoder->state.ip == ip)
        return true;
    const struct block *block = walk(decoder, (struct goal){.address = ip});
    if (block && decoder->trace->config.fup_after_branch && block->exit > EXIT_CALL &&
        block_end(block) == ip) {
        ip = block_last_address(block);
        block = walk(decoder, (struct goal){.address = ip});
    }
    if (block) {
        track_calls(decoder, block);
        mismatch(decoder, block);
    }
    return decoder->state.sync == PT_SYNCED;
}

void pt_walk_one(struct pt_decoder *decoder, struct pt_moment moment)
{
    const struct mapping *mapping;
    const struct block *block = find_block(decoder, &mapping);
    if (block)
        block = block_prefix(decoder->trace->setup->blocks, block, 1);
    if (!block || block->exit != EXIT_FALL ||
        !(decoder->trace->plan.every_instruction || decoder->trace->plan.period == 1)) {
        pt_emit(decoder, moment);
        return;
    }
    moment.block = block;
    pt_jump(decoder, block_end(block));
    pt_execute(decoder, moment);
}
