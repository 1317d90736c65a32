#include "decode/pt/plan.h"

#include "flow/synthetic.h"

#include <elf.h>

enum {
    CHUNK_SIZE = 32 << 10, /* of trace that is turned into steps */
};

static void add_synth_event(struct pt_trace *trace, struct decoding *decoding, enum pt_synth kind,
                            const char *name, bool wanted)
{
    if (!wanted)
        return;
    struct event *event = arena_zalloc(&trace->arena, sizeof(*event));
    event->attr = synthetic_attr(trace->decoding->source, &trace->decoding->itrace);
    event->attr.type = PERF_TYPE_SYNTH;
    event->attr.config = kind;
    event->attr.sample_type |= PERF_SAMPLE_RAW;
    event->name = name;
    trace->synth_events[kind] = event;
    vec_push(&decoding->synth_events, event);
}

static void add_events(struct pt_trace *trace, struct decoding *decoding)
{
    const struct itrace *itrace = &trace->decoding->itrace;
    const struct pt_config *config = &trace->config;
    add_synth_event(trace, decoding, PT_SYNTH_PTWRITE, "ptwrite", itrace->ptwrites);
    add_synth_event(trace, decoding, PT_SYNTH_CBR, "cbr", itrace->power);
    add_synth_event(trace, decoding, PT_SYNTH_PSB, "psb", itrace->power);
    add_synth_event(trace, decoding, PT_SYNTH_MWAIT, "mwait", itrace->power && config->traces_power);
    add_synth_event(trace, decoding, PT_SYNTH_PWRE, "pwre", itrace->power && config->traces_power);
    add_synth_event(trace, decoding, PT_SYNTH_EXSTOP, "exstop", itrace->power && config->traces_power);
    add_synth_event(trace, decoding, PT_SYNTH_PWRX, "pwrx", itrace->power && config->traces_power);
    add_synth_event(trace, decoding, PT_SYNTH_EVENT, "evt", itrace->interrupts && config->traces_events);
    add_synth_event(trace, decoding, PT_SYNTH_IFLAG, "iflag",
                    itrace->interrupts && config->has_interrupt_flag);

    const struct recording *recording = trace->setup->recording;
    for (size_t i = 0; itrace->pebs && !trace->pebs_event && i < recording_event_count(recording); i++)
        if (recording_event(recording, i)->attr.aux_output)
            trace->pebs_event = recording_event(recording, i);
}

static void choose_period(struct pt_trace *trace)
{
    const struct itrace *itrace = &trace->decoding->itrace;
    struct pt_plan *plan = &trace->plan;
    if (!itrace->instructions && !itrace->cycles)
        return;
    uint64_t period = itrace->period;
    if (itrace->period_unit == PERIOD_NANOSECONDS)
        period = tsc_ticks_in(&trace->config.scale, period);
    plan->period_in_ticks = period && itrace->period_unit != PERIOD_INSTRUCTIONS;
    plan->period = plan->period_in_ticks ? UINT64_C(1) << (63 - __builtin_clzll(period)) : MAX(period, 1);
    plan->every_instruction = itrace_every_instruction(itrace) && !plan->counts_cycles && !plan->ip_only;
    if (plan->every_instruction)
        plan->period = 0;
}

static uint64_t kernel_function(const struct pt_trace *trace, const char *name, bool global)
{
    for (size_t i = 0; i < image_store_count(trace->setup->images); i++) {
        struct image *image = image_store_at(trace->setup->images, i);
        const struct symbol *symbol = NULL;
        while (image_kind(image) == IMAGE_KERNEL && (symbol = image_symbol_named(image, name, symbol)))
            if (!global || symbol->binding == STB_GLOBAL)
                return symbol->start;
    }
    return 0;
}

static void find_context_switch(struct pt_trace *trace)
{
    const struct pt_config *config = &trace->config;
    bool tracepoint = config->switch_records == PT_SWITCH_TRACEPOINT;
    if (!config->per_cpu || !config->timed || !config->traces_kernel || config->sampled ||
        (!tracepoint && config->switch_records != PT_SWITCH_CPU_WIDE))
        return;
    trace->plan.switch_address = kernel_function(trace, "__switch_to", true);
    trace->plan.switch_record_address =
        kernel_function(trace, tracepoint ? "perf_trace_sched_switch" : "__perf_event_task_sched_out", false);
}

void pt_make_plan(struct pt_trace *trace, struct decoding *decoding)
{
    decoding->itrace = itrace_or_default(decoding->itrace);
    decoding->true_stacks = decoding->keeps_stacks && !decoding->perf_habits;
    const struct itrace *itrace = &decoding->itrace;
    struct pt_plan *plan = &trace->plan;
    /* Without TNT packets the code cannot be followed. */
    plan->ip_only = MAX(itrace->quick, trace->config.traces_branches && !trace->config.traces_tnt ? 1U : 0U);
    plan->counts_cycles = decoding->wants_ipc || itrace->cycles;
    plan->branch_events = decoding->wants_ipc;
    plan->hides = decoding->true_stacks && decoding->range_count;
    choose_period(trace);
    plan->steps =
        plan->every_instruction || decoding->wants_runs || itrace->branches || decoding->keeps_stacks;
    decoding->samples_are_events = !plan->every_instruction;
    /* Periods and cycle counts depend on the whole trace before them, which no guess can know. */
    if (!plan->period && !plan->counts_cycles && !plan->ip_only)
        decoding->chunk_size = plan->steps ? CHUNK_SIZE : 4 * CHUNK_SIZE;
    decoding->warm_up = 1;
    /* Once counting cycles has put the clock ahead of the time stamps, it can stay ahead. */
    decoding->remembers = trace->config.has_cycles;
    find_context_switch(trace);
    add_events(trace, decoding);
}
