#include "decode/spe/samples.h"

#include "decode/spe/data_source.h"
#include "flow/synthetic.h"

enum {
    /* Beside the bits of enum spe_event, which all lie lower. */
    ACCESSES_MEMORY = 1 << 16,
    IS_INSTRUCTION_SAMPLE = 1 << 17,
    KIND_COUNT = 10,
};

struct spe_plan {
    struct event events[KIND_COUNT];
    uint32_t triggers[KIND_COUNT]; /* the bit that makes a record a sample of each */
    size_t count;
    uint32_t all_triggers;
    uint64_t period; /* as it was given, where 0 means 1 */
};

static void warn_of_unused_letters(const struct decoding *decoding)
{
    const struct itrace *itrace = &decoding->itrace;
    struct warnings *warnings = decoding->source->setup->warnings;
    if (itrace->instructions && itrace->period_unit != PERIOD_INSTRUCTIONS)
        warnings_add(warnings, WARNING_OPTION, "--itrace=i1i makes a sample of every record",
                     "the records of Arm SPE cannot be sampled by time, so no instructions are shown");
    if (itrace->callchain || itrace->add_callchain || itrace->last_branches || itrace->add_last_branches)
        warnings_add(warnings, WARNING_OPTION, NULL,
                     "Arm SPE records single operations, so --itrace adds no call chains or branch stacks");
}

void spe_plan_samples(struct decoding *decoding)
{
    decoding->itrace = itrace_or_default(decoding->itrace);
    warn_of_unused_letters(decoding);
    const struct itrace asked = decoding->itrace;
    const struct {
        const char *name;
        uint32_t trigger;
        bool wanted;
    } kinds[KIND_COUNT] = {
        {"l1d-miss", SPE_L1D_REFILL, asked.first_level_cache},
        {"l1d-access", SPE_L1D_ACCESS, asked.first_level_cache},
        {"llc-miss", SPE_LLC_MISS, asked.last_level_cache},
        {"llc-access", SPE_LLC_ACCESS, asked.last_level_cache},
        {"tlb-miss", SPE_TLB_WALK, asked.tlb},
        {"tlb-access", SPE_TLB_ACCESS, asked.tlb},
        {"branch-miss", SPE_MISPREDICTED, asked.branches},
        {"remote-access", SPE_REMOTE_ACCESS, asked.remote_accesses},
        {"memory", ACCESSES_MEMORY, asked.memory},
        {"instructions", IS_INSTRUCTION_SAMPLE,
         asked.instructions && asked.period_unit == PERIOD_INSTRUCTIONS},
    };
    /* The events above take the place of those that a flow has. */
    decoding->itrace = (struct itrace){.given = true,
                                       .errors = asked.errors,
                                       .every_error = asked.every_error,
                                       .hide_lost = asked.hide_lost,
                                       .skip = asked.skip};
    struct perf_event_attr attr = synthetic_attr(decoding->source, &decoding->itrace);
    attr.sample_period = 0;
    attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT |
                        (decoding->source->traced_event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR);

    struct spe_plan *plan = decoding->state = xcalloc(1, sizeof(*plan));
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (!kinds[i].wanted)
            continue;
        struct event *event = &plan->events[plan->count];
        *event = (struct event){.name = kinds[i].name, .attr = attr};
        if (kinds[i].trigger == IS_INSTRUCTION_SAMPLE) {
            event->attr.config = PERF_COUNT_HW_INSTRUCTIONS;
            event->attr.sample_period = plan->period = asked.period;
        }
        plan->all_triggers |= plan->triggers[plan->count++] = kinds[i].trigger;
        vec_push(&decoding->synth_events, event);
    }
    decoding->itrace.hide_lost |= spe_gaps_are_quiet(decoding);
}

void spe_free_plan(struct decoding *decoding)
{
    free(decoding->state);
}

uint64_t spe_instruction_period(const struct decoding *decoding)
{
    const struct spe_plan *plan = decoding->state;
    return plan->all_triggers & IS_INSTRUCTION_SAMPLE ? MAX(plan->period, 1) : 0;
}

/* Equal times are common, and records that give no sample decide too which CPU perf then takes first. */
static void mark_time(const struct spe_sink *sink, struct flow_batch *batch)
{
    if (sink->decoding->stream_count < 2 ||
        (batch->items.count && vec_last(&batch->items)->order == sink->place.order))
        return;
    vec_push(&batch->items, sink->place);
    vec_last(&batch->items)->kind = FLOW_RUN;
}

void spe_add_samples(struct spe_sink *sink, const struct spe_record *record, struct flow_batch *batch)
{
    const struct spe_plan *plan = sink->decoding->state;
    uint32_t happened = (uint16_t)record->events | (record->loads || record->stores ? ACCESSES_MEMORY : 0U);
    if (++sink->since_instruction >= plan->period) {
        sink->since_instruction = 0;
        happened |= IS_INSTRUCTION_SAMPLE;
    }
    if (!(happened & plan->all_triggers)) {
        mark_time(sink, batch);
        return;
    }

    struct sample common =
        flow_sample(sink->decoding->source->setup->machine, NULL, &sink->place, record->pc, 0);
    common.weight = record->latency;
    uint64_t data_source = spe_data_source(record, sink->knows_data_sources);
    for (size_t i = 0; i < plan->count; i++) {
        if (!(happened & plan->triggers[i]))
            continue;
        struct sample *sample = arena_copy(&batch->arena, &common, sizeof(common));
        sample->event = &plan->events[i];
        if (plan->triggers[i] == SPE_MISPREDICTED) {
            sample->addr = record->target;
        } else {
            sample->addr = record->virtual_address;
            sample->phys_addr = record->physical_address;
            sample->data_src = data_source;
        }
        if (plan->triggers[i] == IS_INSTRUCTION_SAMPLE)
            sample->period = plan->period;
        flow_add_event(batch, sink->place, &(struct flow_event){.from = record->pc, .sample = sample});
    }
}
