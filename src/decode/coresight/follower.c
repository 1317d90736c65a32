#include "decode/coresight/follower.h"

#include "decode/coresight/history.h"
#include "decode/coresight/packet.h"
#include "decode/coresight/waypoints.h"

enum {
    /* TRCCONFIGR: loads and stores as P0 instructions, conditional tracing, return stack, Q, data tracing. */
    UNUSUAL_SETTINGS = 3 << 1 | 7 << 8 | 1 << 12 | 3 << 13 | 3 << 16,
    RETURN_ADDRESS_IS_TARGET = 2, /* in an exception packet: its address is also that of the last branch */
    MAX_PENDING = 16,
};

enum phase {
    LOST, /* and the CPU decoder has not been told */
    SEEKING_ASYNC,
    SEEKING_TRACE_INFO,
    FOLLOWING,
};

/* A field that is added here belongs in follower_describe() too. */
struct follower {
    struct cpu_decoder *cpu_decoder;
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

bool follower_supports(const struct etm_config *etm)
{
    return etm->protocol >= PROTOCOL_ETM4 && etm->profile == profile_CortexA && !etm->registers[REG_IDR8] &&
           !(etm->registers[REG_CONFIG] & UNUSUAL_SETTINGS);
}

struct follower *follower_create(const struct etm_config *etm, struct cpu_decoder *cpu_decoder)
{
    struct follower *follower = xcalloc(1, sizeof(*follower));
    follower->cpu_decoder = cpu_decoder;
    follower->is_ete = etm->protocol == PROTOCOL_ETE;
    /* TRCIDR2.WFXMODE, which exists from ETMv4.3 on. */
    follower->waits_traced = etm->registers[REG_IDR2] >> 31 && etm_version(etm) >= 0x43;
    return follower;
}

static void release_pending(struct follower *follower, bool only_times)
{
    for (size_t i = 0; i < follower->pending_count; i++)
        if (!only_times || follower->pending[i].elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP)
            cpu_decoder_accept(follower->cpu_decoder, &follower->pending[i]);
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

static inline const struct waypoint *next_waypoint(struct follower *follower)
{
    struct cpu_decoder *cpu_decoder = follower->cpu_decoder;
    const struct mapping *mapping = locator_find(&cpu_decoder->locator, follower->address);
    return waypoint_find(cpu_decoder->builder.work.waypoints, mapping, follower->address, follower->isa,
                         follower->waits_traced);
}

static inline struct element begin_range(const struct follower *follower)
{
    return (struct element){
        .kind = ELEMENT_RANGE, .start = follower->address, .end = follower->address, .isa = follower->isa};
}

static inline void extend(struct follower *follower, struct element *range, const struct waypoint *waypoint)
{
    range->step = range->count ? 0 : waypoint->step;
    range->count += waypoint->count;
    range->end = follower->address = waypoint->end;
}

static void end_in_gap(struct follower *follower, struct element *range)
{
    if (range->count)
        cpu_decoder_add(follower->cpu_decoder, range);
    cpu_decoder_lacks_code(follower->cpu_decoder, follower->address);
    follower->has_address = false;
}

static inline void end_at_waypoint(struct follower *follower, struct element *range,
                                   const struct waypoint *waypoint, bool executed)
{
    range->flags = waypoint->flags;
    range->taken = executed && waypoint->kind >= WAYPOINT_DIRECT;
    bool leaves_exception = range->taken && waypoint->leaves_exception;
    if (range->taken) {
        follower->address = waypoint->target;
        follower->isa = waypoint->target_isa;
        follower->has_address = waypoint->kind == WAYPOINT_DIRECT;
    }
    cpu_decoder_add(follower->cpu_decoder, range);
    /* ETMv4 has a packet for this. */
    if (UNLIKELY(leaves_exception) && follower->is_ete)
        cpu_decoder_add(follower->cpu_decoder, &(struct element){.kind = ELEMENT_EXCEPTION_RETURN});
}

static void follow_atoms(struct follower *follower, ocsd_pkt_atom atoms)
{
    if (UNLIKELY(follower->pending_count))
        release_pending(follower, false);
    for (unsigned i = 0; i < atoms.num && follower->has_address && follower->has_context; i++) {
        struct element range = begin_range(follower);
        const struct waypoint *waypoint;
        while ((waypoint = next_waypoint(follower))) {
            extend(follower, &range, waypoint);
            if (LIKELY(waypoint->kind != WAYPOINT_GOES_ON))
                break;
        }
        if (LIKELY(waypoint))
            end_at_waypoint(follower, &range, waypoint, atoms.En_bits >> i & 1);
        else
            end_in_gap(follower, &range);
    }
}

/*
 * Extends RANGE with the instructions that start before END, and returns the last waypoint; or adds a gap and
 * returns NULL. A P0 instruction on the way is a contradiction, unless PASSES_BRANCHES and it need not
 * branch.
 */
static const struct waypoint *run_until(struct follower *follower, struct element *range, uint64_t end,
                                        bool passes_branches)
{
    const struct waypoint *waypoint;
    while ((waypoint = next_waypoint(follower)) && waypoint->end < end) {
        if (waypoint->kind != WAYPOINT_GOES_ON &&
            !(passes_branches && (waypoint->kind == WAYPOINT_MARKER || waypoint->conditional))) {
            cpu_decoder_add_gap(follower->cpu_decoder, CS_GAP_MISMATCH, range->start);
            follower->has_address = false;
            return NULL;
        }
        extend(follower, range, waypoint);
    }
    if (!waypoint) {
        end_in_gap(follower, range);
        return NULL;
    }
    for (size_t i = 0; i < waypoint->count && range->end < end; i++, range->count++)
        range->end += block_lengths(step_block(waypoint->step))[i];
    range->step = 0;
    follower->address = range->end;
    return waypoint;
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
        cpu_decoder_add(follower->cpu_decoder, &range);
    cpu_decoder_accept(follower->cpu_decoder,
                       &(ocsd_generic_trace_elem){.elem_type = OCSD_GEN_TRC_ELEM_EXCEPTION,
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
    const struct waypoint *waypoint = run_until(follower, &range, packet->v_addr.val + 1, true);
    if (waypoint && waypoint->end == range.end)
        end_at_waypoint(follower, &range, waypoint, true);
    else if (waypoint)
        cpu_decoder_add(follower->cpu_decoder, &range);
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
        cpu_decoder_accept(follower->cpu_decoder,
                           &(ocsd_generic_trace_elem){.elem_type = OCSD_GEN_TRC_ELEM_NO_SYNC,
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
        if (operation == OCSD_OP_RESET) {
            follower->last_timestamp = 0;
            follower->wide = false;
            follower->isa = ISA_UNKNOWN;
        }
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

bool follower_describe(const struct follower *follower, struct text *out)
{
    DESCRIBE(out, follower->phase, follower->isa, follower->wide, follower->has_context,
             follower->has_address, follower->has_address ? follower->address : 0, follower->in_exception,
             follower->pending_count);
    if (follower->phase != FOLLOWING)
        return false;
    DESCRIBE(out, follower->packets_since_info,
             follower->cpu_decoder->trace->timed ? follower->last_timestamp : 0);
    if (follower->in_exception)
        DESCRIBE(out, follower->exception_number, follower->exception_address_kind);
    for (size_t i = 0; i < follower->pending_count; i++) {
        const ocsd_generic_trace_elem *element = &follower->pending[i];
        DESCRIBE(out, element->elem_type, element->timestamp);
        context_describe(&element->context, out);
    }
    return true;
}
