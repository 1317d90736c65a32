#include "fields/plan.h"

#include "fields/checks.h"
#include "perfdata/features.h"
#include "session/switches.h"

void plan_configure_query(const struct script_settings *settings, const struct filter *filter,
                          struct query *query)
{
    field_set fields = field_choice_union(&settings->fields);
    query->itrace = settings->itrace;
    query->ignores_trace = settings->dump;
    query->wants_ipc = (fields & FIELD(IPC)) || settings->dlfilter;
    query->wants_stacks = (fields & FIELD(CALLINDENT)) || filter->graph_functions;
    query->perf_habits = settings->as_perf;
    query->filter = filter;
}

static struct layout compile_layout(const struct plan *plan, const struct event *event,
                                    const struct field_choice *choice, bool call_chains)
{
    const struct script_settings *settings = plan->settings;
    const struct class_fields *group = &choice->classes[event_class_of(event)];
    bool recorded = event->index < recording_event_count(plan->recording);
    struct layout layout = {
        .event = event,
        .kind = event_class_of(event),
        .fields = group->shown | (choice->flags ? FIELD(FLAGS) : 0),
        .hidden = !group->shown,
        .from_trace = !recorded,
        .is_branch = event_reports_every_branch(event),
        .addr_is_code = event_addr_is_code(event),
        .has_call_chains = call_chains && ((event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
                                           (recorded && settings->itrace.add_callchain)),
    };
    layout.inline_lines = !recorded && !layout.has_call_chains && settings->inlines == INLINES_IN_TRACES_TOO;
    if (layout.is_branch && !group->chosen && (event->attr.sample_type & PERF_SAMPLE_ADDR))
        layout.fields |= FIELD(ADDR);
    /* These fields mean something for only one kind of event. */
    if (layout.kind != CLASS_SYNTH)
        layout.fields &= ~FIELD(SYNTH);
    if (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_BPF_OUTPUT ||
        event->off_cpu)
        layout.fields &= ~FIELD(BPF_OUTPUT);
    if (layout.is_branch)
        layout.fields &= ~(FIELD(TRACE) | FIELD(CGROUP));
    return layout;
}

static struct error *compile_layouts(struct plan *plan, const struct pipeline *pipeline)
{
    const struct features *features = recording_features(plan->recording);
    const struct itrace *itrace = &plan->settings->itrace;
    size_t recorded_count = recording_event_count(plan->recording);
    size_t count = recorded_count + pipeline->events->all.count;
    const struct event **list = xcalloc(count + 1, sizeof(*list));
    for (size_t i = 0; i < count; i++) {
        list[i] = i < recorded_count ? recording_event(plan->recording, i)
                                     : pipeline->events->all.items[i - recorded_count];
    }
    struct recorded_events events = {
        .events = list,
        .recorded_count = recorded_count,
        .count = count,
        .pipe = features->pipe,
        .has_trace = features_has(features, FEATURE_AUXTRACE) || recording_has_aux_trace(plan->recording),
        .has_clock = features->clock.present,
        .trace_chains = plan->source && (itrace->callchain || itrace->add_callchain),
    };
    struct field_choice choice = plan->settings->fields;
    bool call_chains = !plan->settings->hide_call_chains;
    struct error *error = fields_fit(&choice, &events, &call_chains);
    for (size_t i = 0; !error && i < count; i++)
        vec_push(&plan->layouts, compile_layout(plan, list[i], &choice, call_chains));
    free(list);
    return error;
}

static bool carries_state(const struct plan *plan)
{
    const struct script_settings *settings = plan->settings;
    return (plan->fields & (FIELD(SRCCODE) | FIELD(DATA_SRC) | FIELD(CGROUP) | FIELD(BRSTACKOFF))) ||
           ((plan->fields & BRANCH_CODE_FIELDS) && settings->verbose) ||
           settings->time_style != TIME_ABSOLUTE || gates_are_needed(&plan->gates) ||
           plan->resolver.stitch_depth || settings->per_event_files || settings->dlfilter;
}

struct error *plan_init(struct plan *plan, const struct script_settings *settings,
                        const struct filter *filter, const struct pipeline *pipeline)
{
    struct recording *recording = pipeline->session->setup.recording;
    struct warnings *warnings = pipeline->session->setup.warnings;
    const char *arch = recording_features(recording)->arch;
    const struct itrace *itrace = &settings->itrace;
    *plan = (struct plan){
        .settings = settings,
        .filter = filter,
        .recording = recording,
        .arch = arch ? arch_find(arch) : arch_host(),
        .machine = pipeline->session->setup.machine,
        .blocks = pipeline->session->setup.blocks,
        .source = pipeline->decoding || settings->dump ? pipeline->session->source : NULL,
        .warnings = warnings,
        .resolver = {.recording = recording,
                     .max_stack = itrace_max_stack(itrace, settings->max_stack),
                     .inlines = settings->inlines,
                     .mangled_names = settings->mangled_names},
    };
    struct error *error = compile_layouts(plan, pipeline);
    if (error)
        return error;
    vec_for_each (layout, &plan->layouts)
        plan->fields |= layout->fields;
    error = choose_gates(
        pipeline->session, pipeline->cursor,
        &(struct switches){settings->switch_on, settings->switch_off, settings->show_switches}, &plan->gates);
    plan->resolver.stitch_depth = settings->stitch_lbr ? find_stitch_depth(recording, warnings) : 0;
    plan->ordered = carries_state(plan);
    return error;
}

void plan_free(struct plan *plan)
{
    vec_free(&plan->layouts);
}
