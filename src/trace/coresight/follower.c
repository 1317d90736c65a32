#include "trace/coresight/follower.h"

#include "trace/coresight/hops.h"
#include "trace/coresight/packet.h"

enum {
    /* TRCCONFIGR: loads and stores as P0 instructions, conditional tracing, return stack, Q, data tracing. */
    UNUSUAL_SETTINGS = 3 << 1 | 7 << 8 | 1 << 12 | 3 << 13 | 3 << 16,
    RETURN_ADDRESS_IS_TARGET = 2, /* in an exception packet: its address is also that of the last branch */
    MAX_PENDING = 16,
};

enum phase {
    LOST, /* and the lane has not been told */
    SEEKING_ASYNC,
    SEEKING_TRACE_INFO,
    FOLLOWING,
};

/* A field that is added here belongs in follower_describe() too. */
struct follower {
    struct lane *lane;
    uint64_t address; /* of the next instruction */
    uint8_t isa;      /* of that */
    bool has_address, has_context, wide;
    bool waits_traced, is_ete;
    enum phase phase;
    unsync_info_t why_lost;
    bool in_exception; /* the next address is where it will return to */
    uint32_t exception_number, exception_address_kind;
    /* These stand for what OpenCSD remembers: all else is forgotten at each Trace Info packet. */
    uint64_t packets_since_info, last_timestamp;
    /* What the trace says between two P0 elements counts only once the second has come. */
    size_t pending_count;
    ocsd_generic_trace_elem pending[MAX_PENDING];
};

bool follower_supports(const struct trace_unit *unit)
{
    return unit->protocol >= PROTOCOL_ETM4 && unit->profile == profile_CortexA &&
           !unit->registers[REG_IDR8] && !(unit->registers[REG_CONFIG] & UNUSUAL_SETTINGS);
}

struct follower *follower_create(const struct trace_unit *unit, struct lane *lane)
{
    struct follower *follower = xcalloc(1, sizeof(*follower));
    follower->lane = lane;
    follower->is_ete = unit->protocol == PROTOCOL_ETE;
    /* TRCIDR2.WFXMODE, which exists from ETMv4.3 on. */
    follower->waits_traced = unit->registers[REG_IDR2] >> 31 && unit_version(unit) >= 0x43;
    return follower;
}

static void release_pending(struct follower *follower, bool only_times)
{
    for (size_t i = 0; i < follower->pending_count; i++)
        if (!only_times || follower->pending[i].elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP)
            lane_accept(follower->lane, &follower->pending[i]);
    follower->pending_count = 0;
}

static ocsd_generic_trace_elem *defer(struct follower *follower, ocsd_gen_trc_elem_t type)
{
    if (follower->pending_count == MAX_PENDING)
        release_pending(follower, false);
    ocsd_generic_trace_elem *element = &follower->pending[follower->pending_count++];
    *element = (ocsd_generic_trace_elem){.elem_type = type};
    return element;
}

static void lose(struct follower *follower, unsync_info_t why)
{
    release_pending(follower, true);
    follower->phase = LOST;
    follower->why_lost = why;
    follower->has_address = follower->has_context = follower->in_exception = false;
}

static inline const struct hop *next_hop(struct follower *follower)
{
    struct lane *lane = follower->lane;
    const struct mapping *mapping = locator_find(&lane->locator, follower->address);
    return hop_find(lane->builder.work.hops, mapping, follower->address, follower->isa,
                    follower->waits_traced);
}

static inline struct element begin_range(const struct follower *follower)
{
    return (struct element){
        .kind = ELEMENT_RANGE, .start = follower->address, .end = follower->address, .isa = follower->isa};
}

static inline void extend(struct follower *follower, struct element *range, const struct hop *hop)
{
    range->block = range->count ? NULL : hop->block;
    range->count += hop->count;
    range->end = follower->address = hop->end;
}

static void end_in_gap(struct follower *follower, struct element *range)
{
    if (range->count)
        lane_add(follower->lane, range);
    lane_lacks_code(follower->lane, follower->address);
    follower->has_address = false;
}

static inline void end_at_hop(struct follower *follower, struct element *range, const struct hop *hop,
                              bool executed)
{
    range->flags = hop->flags;
    range->taken = executed && hop->kind >= HOP_DIRECT;
    bool leaves_exception = range->taken && hop->leaves_exception;
    if (range->taken) {
        follower->address = hop->target;
        follower->isa = hop->target_isa;
        follower->has_address = hop->kind == HOP_DIRECT;
    }
    lane_add(follower->lane, range);
    /* ETMv4 has a packet for this. */
    if (UNLIKELY(leaves_exception) && follower->is_ete)
        lane_add(follower->lane, &(struct element){.kind = ELEMENT_EXCEPTION_RETURN});
}

static void follow_atoms(struct follower *follower, ocsd_pkt_atom atoms)
{
    if (UNLIKELY(follower->pending_count))
        release_pending(follower, false);
    for (unsigned i = 0; i < atoms.num && follower->has_address && follower->has_context; i++) {
        struct element range = begin_range(follower);
        const struct hop *hop;
        while ((hop = next_hop(follower))) {
            extend(follower, &range, hop);
            if (LIKELY(hop->kind != HOP_GOES_ON))
                break;
        }
        if (LIKELY(hop))
            end_at_hop(follower, &range, hop, atoms.En_bits >> i & 1);
        else
            end_in_gap(follower, &range);
    }
}

/*
 * Extends RANGE with the instructions that start before END, and returns the last hop; or adds a gap and
 * returns NULL. A P0 instruction on the way is a contradiction, unless PASSES_BRANCHES and it need not
 * branch.
 */
static const struct hop *run_until(struct follower *follower, struct element *range, uint64_t end,
                                   bool passes_branches)
{
    const struct hop *hop;
    while ((hop = next_hop(follower)) && hop->end < end) {
        if (hop->kind != HOP_GOES_ON && !(passes_branches && (hop->kind == HOP_MARKER || hop->conditional))) {
            lane_add_gap(follower->lane, GAP_MISMATCH, range->start);
            follower->has_address = false;
            return NULL;
        }
        extend(follower, range, hop);
    }
    if (!hop) {
        end_in_gap(follower, range);
        return NULL;
    }
    for (size_t i = 0; i < hop->count && range->end < end; i++, range->count++)
        range->end += block_lengths(hop->block)[i];
    range->block = NULL;
    follower->address = range->end;
    return hop;
}

static void set_address(struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    follower->address = packet->v_addr.val;
    follower->isa = follower->wide ? ISA_A64 : packet->v_addr_ISA ? ISA_T32 : ISA_A32;
    follower->has_address = true;
}

/* PACKET has the address to which the exception will return. All before it has run. */
static void follow_exception(struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    uint64_t resume = packet->v_addr.val;
    follower->in_exception = false;
    release_pending(follower, false);
    if (follower->exception_address_kind == RETURN_ADDRESS_IS_TARGET)
        set_address(follower, packet);
    struct element range = begin_range(follower);
    if (follower->has_address && follower->has_context && follower->address < resume &&
        run_until(follower, &range, resume, false))
        lane_add(follower->lane, &range);
    lane_accept(follower->lane, &(ocsd_generic_trace_elem){.elem_type = OCSD_GEN_TRC_ELEM_EXCEPTION,
                                                           .en_addr = resume,
                                                           .excep_ret_addr = 1,
                                                           .exception_number = follower->exception_number});
}

/* PACKET has the address of a taken branch, and stands for the atoms of any before it that were not taken. */
static void follow_source_address(struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    release_pending(follower, false);
    if (!follower->has_context)
        return;
    if (!follower->has_address || follower->address > packet->v_addr.val)
        set_address(follower, packet);
    struct element range = begin_range(follower);
    const struct hop *hop = run_until(follower, &range, packet->v_addr.val + 1, true);
    if (hop && hop->end == range.end)
        end_at_hop(follower, &range, hop, true);
    else if (hop)
        lane_add(follower->lane, &range);
}

static void take_context(struct follower *follower, const etmv4_context_t *context)
{
    if (!context->updated)
        return;
    follower->has_context = true;
    follower->wide = context->SF;
    if (follower->wide || follower->isa == ISA_A64)
        follower->isa = follower->wide ? ISA_A64 : ISA_A32;
    defer(follower, OCSD_GEN_TRC_ELEM_PE_CONTEXT)->context =
        (ocsd_pe_context){.security_level = context->NS ? ocsd_sec_nonsecure : ocsd_sec_secure,
                          .exception_level = context->EL,
                          .el_valid = 1,
                          .context_id = context->ctxtID,
                          .ctxt_id_valid = context->updated_c,
                          .vmid = context->VMID,
                          .vmid_valid = context->updated_v};
}

static void follow_rare_packet(struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    switch (packet->type) {
    case ETM4_PKT_I_EXCEPT:
        follower->in_exception = true;
        follower->exception_number = packet->exception_info.exceptionType;
        follower->exception_address_kind = packet->exception_info.addr_interp;
        break;
    case ETM4_PKT_I_EXCEPT_RTN:
        defer(follower, OCSD_GEN_TRC_ELEM_EXCEPTION_RET);
        break;
    case ETM4_PKT_I_TRACE_ON:
        defer(follower, OCSD_GEN_TRC_ELEM_TRACE_ON);
        break;
    case ETM4_PKT_I_TIMESTAMP:
        defer(follower, OCSD_GEN_TRC_ELEM_TIMESTAMP)->timestamp = packet->ts.timestamp;
        follower->last_timestamp = packet->ts.timestamp;
        break;
    case ETM4_PKT_I_TRACE_INFO:
        follower->packets_since_info = 0;
        break;
    case ETM4_PKT_I_OVERFLOW:
    case ETM4_PKT_I_DISCARD:
        lose(follower, packet->type == ETM4_PKT_I_OVERFLOW ? UNSYNC_OVERFLOW : UNSYNC_DISCARD);
        break;
    case ETE_PKT_I_PE_RESET:
    case ETE_PKT_I_TRANS_FAIL:
        follower->has_address = false;
        break;
    case ETE_PKT_I_SRC_ADDR_MATCH ... ETE_PKT_I_SRC_ADDR_L_64IS1:
        follow_source_address(follower, packet);
        break;
    case ETM4_PKT_I_CTXT:
    case ETM4_PKT_I_ASYNC:
    case ETM4_PKT_I_IGNORE:
    case ETM4_PKT_I_EVENT:
    case ETM4_PKT_I_CCNT_F1:
    case ETM4_PKT_I_CCNT_F2:
    case ETM4_PKT_I_CCNT_F3:
    case ETM4_PKT_I_INCOMPLETE_EOT:
    case ETE_PKT_I_TS_MARKER:
    case ETE_PKT_I_TRANS_ST:
    case ETE_PKT_I_TRANS_COMMIT:
        break;
    default:
        if (packet->type != ETE_INSTRUMENTATION)
            lose(follower, UNSYNC_BAD_PACKET);
    }
}

static void follow_packet(struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    follower->packets_since_info++;
    if (packet_has_atoms(packet) && !follower->in_exception) {
        follow_atoms(follower, packet->atom);
        return;
    }
    if (packet_has_context(packet))
        take_context(follower, &packet->context);
    if (packet_has_address(packet) && follower->in_exception)
        follow_exception(follower, packet);
    else if (packet_has_address(packet))
        set_address(follower, packet);
    else
        follow_rare_packet(follower, packet);
}

static void seek(struct follower *follower, const ocsd_etmv4_i_pkt *packet)
{
    if (follower->phase == LOST) {
        lane_accept(follower->lane, &(ocsd_generic_trace_elem){.elem_type = OCSD_GEN_TRC_ELEM_NO_SYNC,
                                                               .unsync_eot_info = follower->why_lost});
        follower->phase = SEEKING_ASYNC;
    }
    follower->packets_since_info = 0;
    if (packet->type == ETM4_PKT_I_TIMESTAMP)
        follower->last_timestamp = packet->ts.timestamp;
    else if (packet->type == ETM4_PKT_I_ASYNC)
        follower->phase = SEEKING_TRACE_INFO;
    else if (packet->type == ETM4_PKT_I_TRACE_INFO && follower->phase == SEEKING_TRACE_INFO)
        follower->phase = FOLLOWING;
}

static ocsd_datapath_resp_t take_packet(const void *context, const ocsd_datapath_op_t operation,
                                        UNUSED const ocsd_trc_index_t index, const void *packet)
{
    struct follower *follower = (struct follower *)context;
    if (UNLIKELY(operation != OCSD_OP_DATA)) {
        if (operation != OCSD_OP_FLUSH)
            lose(follower, UNSYNC_RESET_DECODER);
        if (operation == OCSD_OP_RESET)
            follower->last_timestamp = 0;
        return OCSD_RESP_CONT;
    }
    if (LIKELY(follower->phase == FOLLOWING))
        follow_packet(follower, packet);
    if (UNLIKELY(follower->phase != FOLLOWING))
        seek(follower, packet);
    return OCSD_RESP_CONT;
}

struct decoder_client follower_client(struct follower *follower)
{
    return (struct decoder_client){.take_packet = take_packet, .context = follower};
}

void follower_restart_like(struct follower *follower, const struct follower *model)
{
    follower->wide = model->wide;
    follower->isa = model->isa;
}

bool follower_describe(const struct follower *follower, struct text *out)
{
    DESCRIBE(out, follower->phase, follower->isa, follower->wide, follower->has_context,
             follower->has_address, follower->has_address ? follower->address : 0, follower->in_exception,
             follower->pending_count);
    if (follower->phase != FOLLOWING)
        return false;
    DESCRIBE(out, follower->packets_since_info,
             follower->lane->session->timed ? follower->last_timestamp : 0);
    if (follower->in_exception)
        DESCRIBE(out, follower->exception_number, follower->exception_address_kind);
    for (size_t i = 0; i < follower->pending_count; i++) {
        const ocsd_generic_trace_elem *element = &follower->pending[i];
        const ocsd_pe_context *context = &element->context;
        DESCRIBE(out, element->elem_type, element->timestamp, context->security_level,
                 (uint64_t)context->exception_level, context->ctxt_id_valid,
                 context->ctxt_id_valid ? context->context_id : 0, context->vmid_valid,
                 context->vmid_valid ? context->vmid : 0);
    }
    return true;
}
