#include "trace/coresight/lane.h"

enum {
    TRAP = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_INTERRUPT,
    INTERRUPT = TRAP | BRANCH_FLAG_ASYNC,

    /* Exception numbers: table 7-12 of Arm IHI 0014Q for ETMv3 and PTM, table 6-12 of IHI 0064D for ETMv4. */
    ETM3_SVC = 10,
    ETM3_INTERRUPTS = 1 << 1 | 1 << 4 | 1 << 8 | 1 << 14 | 1 << 15,
    ETM3_RESERVED = 1 << 0 | 1 << 6 | 1 << 7,
    ETM4_CALL = 2,
    ETM4_INTERRUPTS = 1 << 0 | 1 << 1 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 14 | 1 << 15,
    ETM4_RESERVED = 1 << 5 | 1 << 8 | 1 << 9 | 1 << 13,
};

struct lane *lane_create(struct session *session)
{
    struct lane *lane = xcalloc(1, sizeof(*lane));
    lane->session = lane->locator.session = session;
    lane->locator.space = SPACE_NORMAL_EL1;
    builder_init(&lane->builder, session);
    return lane;
}

void lane_destroy(struct lane *lane)
{
    vec_free(&lane->clock.held);
    free(lane);
}

void lane_copy(struct lane *to, const struct lane *from)
{
    __typeof__(to->clock.held) held = to->clock.held;
    *to = *from;
    to->clock.held = held;
    to->clock.held.count = 0;
}

void lane_describe(const struct lane *lane, struct text *out)
{
    const struct locator *locator = &lane->locator;
    const struct trace_clock *clock = &lane->clock;
    DESCRIBE(out, (uintptr_t)lane->unit, (uintptr_t)locator->piece, (uintptr_t)locator->task,
             (uintptr_t)locator->mapping, locator->ordinal, locator->time, (uint32_t)locator->pid,
             (uint32_t)locator->tid, (uint32_t)locator->cpu, locator->space, locator->in_guest, clock->now,
             clock->limit, clock->instructions, clock->held.count);
    vec_for_each (element, &clock->held)
        element_describe(element, out);
    builder_describe(&lane->builder, out);
}

void lane_release(struct lane *lane)
{
    vec_for_each (element, &lane->clock.held) {
        element->time = lane->clock.now;
        builder_add(&lane->builder, element);
    }
    lane->clock.held.count = 0;
}

void lane_add_timed(struct lane *lane, struct element *element)
{
    if (clock_date(&lane->clock, element))
        builder_add(&lane->builder, element);
    else if (clock_is_ready(&lane->clock))
        lane_release(lane);
}

void lane_add_gap(struct lane *lane, enum gap_cause cause, uint64_t address)
{
    lane_add(lane, &(struct element){.kind = ELEMENT_GAP, .cause = (uint8_t)cause, .start = address});
}

void lane_lacks_code(struct lane *lane, uint64_t address)
{
    lane_add_gap(lane, locator_explain(&lane->locator, address), address);
}

static void accept_range(struct lane *lane, const ocsd_generic_trace_elem *range)
{
    static const uint8_t sets[] = {
        [ocsd_isa_arm] = ISA_A32, [ocsd_isa_thumb2] = ISA_T32, [ocsd_isa_aarch64] = ISA_A64};
    if (!range->num_instr_range || (size_t)range->isa >= ARRAY_SIZE(sets))
        return;
    bool indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT;
    bool branches = indirect || range->last_i_type == OCSD_INSTR_BR;
    uint16_t flags =
        range_flags(range->last_i_subtype == OCSD_S_INSTR_BR_LINK, indirect, range->last_instr_cond);
    locator_find(&lane->locator, range->st_addr); /* OpenCSD may have read ahead, in another task */
    lane_add(lane, &(struct element){.kind = ELEMENT_RANGE,
                                     .start = range->st_addr,
                                     .end = range->en_addr,
                                     .count = range->num_instr_range,
                                     .isa = sets[range->isa],
                                     .flags = branches ? flags : 0,
                                     .taken = branches && range->last_instr_exec});
}

static void accept_exception(struct lane *lane, const ocsd_generic_trace_elem *exception)
{
    bool old = lane->unit->protocol < PROTOCOL_ETM4;
    uint32_t number = exception->exception_number, bit = number < 16 ? 1U << number : 0;
    /* M-profile cores number theirs differently, and their own events are interrupts almost without fail. */
    bool interrupt =
        bit & (old ? ETM3_INTERRUPTS : ETM4_INTERRUPTS) || lane->unit->profile == profile_CortexM;
    lane_add(lane,
             &(struct element){
                 .kind = ELEMENT_EXCEPTION,
                 .start = exception->excep_ret_addr ? exception->en_addr : 0,
                 .flags = interrupt ? INTERRUPT : TRAP,
                 .is_call = number == (old ? ETM3_SVC : ETM4_CALL) || lane->unit->profile == profile_CortexM,
                 .unsorted = !lane->session->config.snapshot && (lane->unit->protocol == PROTOCOL_ETE ||
                                                                 bit & (old ? ETM3_RESERVED : ETM4_RESERVED)),
             });
}

static void accept_context(struct lane *lane, const ocsd_pe_context *context)
{
    const struct coresight_config *config = &lane->session->config;
    enum thread_register holder = config->snapshot ? THREAD_IN_CONTEXT_ID : config->thread_register;
    int32_t tid = -1;
    if (holder == THREAD_IN_CONTEXT_ID && context->ctxt_id_valid)
        tid = (int32_t)context->context_id;
    else if (holder == THREAD_IN_VMID && context->vmid_valid)
        tid = (int32_t)context->vmid;
    locator_switch(&lane->locator, tid, context->el_valid ? context->exception_level : -1,
                   context->security_level == ocsd_sec_secure);
    clock_interrupt(&lane->clock);
}

static void accept_timestamp(struct lane *lane, uint64_t timestamp)
{
    const struct session *session = lane->session;
    if (!session->timed)
        return;
    bool converts = session->shows_trace_time && session->conversion.multiplier && timestamp;
    uint64_t time = converts ? time_conv_apply(&session->conversion, timestamp) : timestamp;
    clock_set(&lane->clock, time);
    lane_release(lane);
    if (session->shows_trace_time && time)
        locator_advance(&lane->locator, time);
}

static void accept_stop(struct lane *lane, const ocsd_generic_trace_elem *stop)
{
    bool restarts = stop->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON;
    if (lane->draining && !restarts)
        return;
    if (restarts ? stop->trace_on_reason == TRACE_ON_OVERFLOW : stop->unsync_eot_info == UNSYNC_OVERFLOW)
        lane_add_gap(lane, GAP_OVERFLOW, 0);
    else if (!restarts && stop->unsync_eot_info == UNSYNC_BAD_PACKET)
        lane_add_gap(lane, GAP_DAMAGE, 0);
    lane_add(lane, &(struct element){.kind = ELEMENT_STOP});
}

void lane_accept(struct lane *lane, const ocsd_generic_trace_elem *element)
{
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        accept_range(lane, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        accept_exception(lane, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        lane_add(lane, &(struct element){.kind = ELEMENT_EXCEPTION_RETURN});
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        accept_context(lane, &element->context);
        break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        accept_timestamp(lane, element->timestamp);
        break;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        accept_stop(lane, element);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        lane_lacks_code(lane, element->st_addr);
        break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        lane_add_gap(lane, GAP_NO_PATH, element->st_addr);
        break;
    default:
        break;
    }
}

static ocsd_datapath_resp_t accept(const void *context, UNUSED const ocsd_trc_index_t index,
                                   UNUSED const uint8_t trace_id, const ocsd_generic_trace_elem *element)
{
    lane_accept((struct lane *)context, element);
    return OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
                          UNUSED const ocsd_mem_space_acc_t space, const uint32_t size, uint8_t *buffer)
{
    struct lane *lane = (struct lane *)context;
    const struct mapping *mapping = locator_find(&lane->locator, address);
    return mapping ? (uint32_t)mapping_read(mapping, address, buffer, size) : 0;
}

struct decoder_client lane_client(struct lane *lane)
{
    return (struct decoder_client){.read = read_code, .accept = accept, .context = lane};
}
