#include "decode/coresight/cpu_decoder.h"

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

struct cpu_decoder *cpu_decoder_create(struct cs_trace *trace, const cpu_decoder_list *peers)
{
    struct cpu_decoder *cpu_decoder = xcalloc(1, sizeof(*cpu_decoder));
    cpu_decoder->trace = cpu_decoder->locator.trace = trace;
    cpu_decoder->peers = peers;
    cpu_decoder->locator.space = SPACE_NORMAL_EL1;
    builder_init(&cpu_decoder->builder, trace);
    return cpu_decoder;
}

void cpu_decoder_destroy(struct cpu_decoder *cpu_decoder)
{
    vec_free(&cpu_decoder->clock.held);
    free(cpu_decoder);
}

void cpu_decoder_copy(struct cpu_decoder *to, const struct cpu_decoder *from)
{
    __typeof__(to->clock.held) held = to->clock.held;
    const cpu_decoder_list *peers = to->peers;
    *to = *from;
    to->peers = peers;
    to->clock.held = held;
    to->clock.held.count = 0;
}

void cpu_decoder_describe(const struct cpu_decoder *cpu_decoder, struct text *out)
{
    const struct locator *locator = &cpu_decoder->locator;
    const struct trace_clock *clock = &cpu_decoder->clock;
    DESCRIBE(out, (uintptr_t)cpu_decoder->etm, (uintptr_t)locator->fragment, (uintptr_t)locator->task,
             (uintptr_t)locator->mapping, locator->ordinal, locator->time, (uint32_t)locator->pid,
             (uint32_t)locator->tid, (uint32_t)locator->cpu, locator->space, locator->in_guest, clock->now,
             clock->limit, clock->instructions, clock->held.count);
    vec_for_each (element, &clock->held)
        element_describe(element, out);
    builder_describe(&cpu_decoder->builder, out);
}

void cpu_decoder_release(struct cpu_decoder *cpu_decoder)
{
    vec_for_each (element, &cpu_decoder->clock.held) {
        element->time = cpu_decoder->clock.now;
        builder_add(&cpu_decoder->builder, element);
    }
    cpu_decoder->clock.held.count = 0;
}

void cpu_decoder_add_timed(struct cpu_decoder *cpu_decoder, struct element *element)
{
    if (clock_date(&cpu_decoder->clock, element))
        builder_add(&cpu_decoder->builder, element);
    else if (clock_is_ready(&cpu_decoder->clock))
        cpu_decoder_release(cpu_decoder);
}

void cpu_decoder_add_gap(struct cpu_decoder *cpu_decoder, enum cs_gap cause, uint64_t address)
{
    cpu_decoder_add(cpu_decoder,
                    &(struct element){.kind = ELEMENT_GAP, .cause = (uint8_t)cause, .start = address});
}

void cpu_decoder_lacks_code(struct cpu_decoder *cpu_decoder, uint64_t address)
{
    cpu_decoder_add_gap(cpu_decoder, locator_explain(&cpu_decoder->locator, address), address);
}

static void accept_range(struct cpu_decoder *cpu_decoder, const ocsd_generic_trace_elem *range)
{
    static const uint8_t sets[] = {
        [ocsd_isa_arm] = ISA_A32, [ocsd_isa_thumb2] = ISA_T32, [ocsd_isa_aarch64] = ISA_A64};
    if (!range->num_instr_range || (size_t)range->isa >= ARRAY_SIZE(sets))
        return;
    bool indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT;
    bool branches = indirect || range->last_i_type == OCSD_INSTR_BR;
    uint16_t flags =
        range_flags(range->last_i_subtype == OCSD_S_INSTR_BR_LINK, indirect, range->last_instr_cond);
    locator_find(&cpu_decoder->locator, range->st_addr); /* OpenCSD may have read ahead, in another task */
    cpu_decoder_add(cpu_decoder, &(struct element){.kind = ELEMENT_RANGE,
                                                   .start = range->st_addr,
                                                   .end = range->en_addr,
                                                   .count = range->num_instr_range,
                                                   .isa = sets[range->isa],
                                                   .flags = branches ? flags : 0,
                                                   .taken = branches && range->last_instr_exec});
}

static void accept_exception(struct cpu_decoder *cpu_decoder, const ocsd_generic_trace_elem *exception)
{
    bool old = cpu_decoder->etm->protocol < PROTOCOL_ETM4;
    uint32_t number = exception->exception_number, bit = number < 16 ? 1U << number : 0;
    /* M-profile cores number theirs differently, and their own events are interrupts almost without fail. */
    bool interrupt =
        bit & (old ? ETM3_INTERRUPTS : ETM4_INTERRUPTS) || cpu_decoder->etm->profile == profile_CortexM;
    cpu_decoder_add(
        cpu_decoder,
        &(struct element){
            .kind = ELEMENT_EXCEPTION,
            .start = exception->excep_ret_addr ? exception->en_addr : 0,
            .flags = interrupt ? INTERRUPT : TRAP,
            .is_call = number == (old ? ETM3_SVC : ETM4_CALL) || cpu_decoder->etm->profile == profile_CortexM,
            .unsorted = !cpu_decoder->trace->config.snapshot && (cpu_decoder->etm->protocol == PROTOCOL_ETE ||
                                                                 bit & (old ? ETM3_RESERVED : ETM4_RESERVED)),
        });
}

/*
 * Thread TID now runs on another CPU, so it has left FORMER. What that still holds of it, while it waits for
 * a timestamp or for the end of a range, must come first.
 */
static void hand_over(struct cpu_decoder *former, int32_t tid)
{
    const struct builder *builder = &former->builder;
    bool holds = builder_is_open(builder) && builder->range.task->tid == tid;
    vec_for_each (element, &former->clock.held)
        holds |= element->kind == ELEMENT_RANGE && element->task->tid == tid;
    if (!holds)
        return;
    if (former->locator.tid == tid)
        cpu_decoder_add(former, &(struct element){.kind = ELEMENT_STOP});
    cpu_decoder_release(former);
}

static void accept_context(struct cpu_decoder *cpu_decoder, const ocsd_pe_context *context)
{
    const struct coresight_config *config = &cpu_decoder->trace->config;
    enum thread_register holder = config->snapshot ? THREAD_IN_CONTEXT_ID : config->thread_register;
    int32_t tid = -1;
    if (holder == THREAD_IN_CONTEXT_ID && context->ctxt_id_valid)
        tid = (int32_t)context->context_id;
    else if (holder == THREAD_IN_VMID && context->vmid_valid)
        tid = (int32_t)context->vmid;
    locator_switch(&cpu_decoder->locator, tid, context->el_valid ? context->exception_level : -1,
                   context->security_level == ocsd_sec_secure);
    clock_interrupt(&cpu_decoder->clock);
    if (tid <= 0 || config->snapshot || cpu_decoder->trace->decoding->perf_habits)
        return;
    vec_for_each (peer, cpu_decoder->peers)
        if (*peer != cpu_decoder)
            hand_over(*peer, cpu_decoder->locator.tid);
}

static void accept_timestamp(struct cpu_decoder *cpu_decoder, uint64_t timestamp)
{
    const struct cs_trace *trace = cpu_decoder->trace;
    if (!trace->timed)
        return;
    bool converts = trace->shows_trace_time && trace->conversion.multiplier && timestamp;
    uint64_t time = converts ? time_conv_apply(&trace->conversion, timestamp) : timestamp;
    clock_set(&cpu_decoder->clock, time);
    cpu_decoder_release(cpu_decoder);
    if (trace->shows_trace_time && time)
        locator_advance(&cpu_decoder->locator, time);
}

static void accept_stop(struct cpu_decoder *cpu_decoder, const ocsd_generic_trace_elem *stop)
{
    bool restarts = stop->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON;
    if (cpu_decoder->draining && !restarts)
        return;
    if (restarts ? stop->trace_on_reason == TRACE_ON_OVERFLOW : stop->unsync_eot_info == UNSYNC_OVERFLOW)
        cpu_decoder_add_gap(cpu_decoder, CS_GAP_OVERFLOW, 0);
    else if (!restarts && stop->unsync_eot_info == UNSYNC_BAD_PACKET)
        cpu_decoder_add_gap(cpu_decoder, CS_GAP_DAMAGE, 0);
    cpu_decoder_add(cpu_decoder, &(struct element){.kind = ELEMENT_STOP});
}

void cpu_decoder_accept(struct cpu_decoder *cpu_decoder, const ocsd_generic_trace_elem *element)
{
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        accept_range(cpu_decoder, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        accept_exception(cpu_decoder, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        cpu_decoder_add(cpu_decoder, &(struct element){.kind = ELEMENT_EXCEPTION_RETURN});
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        accept_context(cpu_decoder, &element->context);
        break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        accept_timestamp(cpu_decoder, element->timestamp);
        break;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        accept_stop(cpu_decoder, element);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        cpu_decoder_lacks_code(cpu_decoder, element->st_addr);
        break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        cpu_decoder_add_gap(cpu_decoder, CS_GAP_NO_PATH, element->st_addr);
        break;
    default:
        break;
    }
}

static ocsd_datapath_resp_t accept(const void *context, UNUSED const ocsd_trc_index_t index,
                                   UNUSED const uint8_t trace_id, const ocsd_generic_trace_elem *element)
{
    cpu_decoder_accept((struct cpu_decoder *)context, element);
    return OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
                          UNUSED const ocsd_mem_space_acc_t space, const uint32_t size, uint8_t *buffer)
{
    struct cpu_decoder *cpu_decoder = (struct cpu_decoder *)context;
    const struct mapping *mapping = locator_find(&cpu_decoder->locator, address);
    return mapping ? (uint32_t)mapping_read(mapping, address, buffer, size) : 0;
}

struct decoder_client cpu_decoder_client(struct cpu_decoder *cpu_decoder)
{
    return (struct decoder_client){.read = read_code, .accept = accept, .context = cpu_decoder};
}
