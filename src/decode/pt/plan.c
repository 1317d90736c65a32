#include "decode/pt/plan.h"

#include "flow/synthetic.h"

#include <elf.h>

enum {
    CHUNK_SIZE = 32 << 10, /* of trace that is turned into steps */
    RUN_IN = 512,          /* holds a few MTC packets, at the period that perf chooses */
    USUAL_MTC_SHIFT = 3,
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
    /* A run can tell of cycles for only one kind of sample. */
    plan->every_instruction = itrace_every_instruction(itrace) && !plan->ip_only &&
                              !(plan->counts_cycles && (itrace->cycles || itrace->branches));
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

/* Otherwise a thread for each stream keeps them busy, and that takes less work in all. */
static bool has_spare_threads(const struct decoding *decoding)
{
    uint64_t largest = 0;
    vec_for_each (stream, &decoding->source->streams)
        largest = MAX(largest, stream->size);
    return decoding_threads(decoding) * largest > trace_source_size(decoding->source) * 3 / 2;
}

/* With CYC packets, too many samples would decide which counts of cycles are told. */
static bool can_defer_samples(const struct pt_trace *trace)
{
    const struct pt_plan *plan = &trace->plan;
    return plan->period >= SHORTEST_PERIOD_IN_CHUNKS && !plan->period_in_ticks &&
           !trace->decoding->range_count && !(plan->counts_cycles && trace->config.has_cycles) &&
           has_spare_threads(trace->decoding);
}

/* False if the places of samples depend on the whole trace before them, or if seeks need the tally. */
static bool can_be_cut(const struct pt_trace *trace)
{
    const struct pt_plan *plan = &trace->plan;
    if (plan->ip_only || trace->decoding->itrace.cycles ||
        (plan->period > 1 && !plan->period_in_ticks && !plan->defers_samples))
        return false;
    return !trace->decoding->checkpoints || !(plan->period || plan->counts_cycles);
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
    plan->approximates_ipc = itrace->approximate_ipc;
    plan->branch_filter = itrace->branches && decoding->wants_ipc ? itrace_branch_filter(itrace) : 0;
    plan->hides = decoding->true_stacks && decoding->range_count;
    choose_period(trace);
    plan->steps =
        plan->every_instruction || decoding->wants_runs || itrace->branches || decoding->keeps_stacks;
    decoding->has_no_runs = !plan->steps;
    decoding->samples_are_events = !plan->every_instruction;
    plan->runs_have_ipc = decoding->wants_ipc && (plan->every_instruction || itrace->branches);
    plan->defers_samples = can_defer_samples(trace);
    if (can_be_cut(trace))
        decoding->chunk_size = plan->steps || plan->period ? CHUNK_SIZE : 4 * CHUNK_SIZE;
    /* Cycles tell the time anew from each MTC packet on. */
    bool rare_mtcs = trace->config.has_cycles && trace->config.mtc_shift > USUAL_MTC_SHIFT;
    decoding->run_in = rare_mtcs ? 8 * RUN_IN : RUN_IN;
    /* Once counting cycles has put the clock ahead of the time stamps, it can stay ahead. */
    decoding->remembers = trace->config.has_cycles;
    find_context_switch(trace);
    add_events(trace, decoding);
    bool only_gaps = !plan->steps && !plan->period && !itrace->transactions &&
                     !decoding->synth_events.count && !trace->pebs_event && !decoding->perf_habits;
    decoding->coarse_times = plan->coarse_times =
        (decoding->only_counts || only_gaps) && !plan->counts_cycles;
    plan->splits_blocks = plan->every_instruction && !plan->coarse_times;
    plan->marks_cycles = trace->config.has_cycles && trace->config.timed && !plan->counts_cycles &&
                         !plan->splits_blocks && !plan->period_in_ticks;
    plan->times_only_calls = decoding->shows_only_calls && !plan->coarse_times;
}
