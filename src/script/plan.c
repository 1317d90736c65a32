#include "script/plan.h"

#include "perfdata/features.h"
#include "script/field_checks.h"
#include "script/writers.h"

/* WRITER is used if any of FIELDS is shown, or always if that is empty. */
struct line_part {
    field_set fields;
    field_writer *writer;
};

static void add_parts(field_writer **list, field_set shown, const struct line_part *parts, size_t count)
{
    while (*list)
        list++;
    for (size_t i = 0; i < count; i++)
        if (parts[i].writer && (!parts[i].fields || (parts[i].fields & shown)))
            *list++ = parts[i].writer;
}

static field_writer *comm_writer(const struct script_settings *settings, const struct layout *layout)
{
    if (settings->latency)
        return write_short_comm;
    return layout->has_call_chains && (layout->fields & FIELD(IP)) ? write_bare_comm : write_comm;
}

static field_writer *time_writer(const struct script_settings *settings)
{
    if (settings->time_style != TIME_ABSOLUTE)
        return write_relative_time;
    return settings->nanoseconds ? write_time_ns : write_time_us;
}

static void compile_head(struct layout *layout, const struct script_settings *settings)
{
    bool both_ids = (layout->fields & FIELD(PID)) && (layout->fields & FIELD(TID));
    const struct line_part identity[] = {
        {FIELD(BRCNTR), settings->verbose ? NULL : write_counter_legend},
        {FIELD(COMM), comm_writer(settings, layout)},
        {FIELD(PID), both_ids ? write_pid_and_tid : write_pid},
        {FIELD(TID), both_ids ? NULL : write_tid},
        {FIELD(CPU), settings->latency ? write_bare_cpu : write_cpu},
        {FIELD(MISC), write_misc},
        {FIELD(TOD), write_time_of_day},
        {FIELD(TIME), time_writer(settings)},
    };
    const struct line_part rest[] = {{FIELD(PERIOD), write_period}, {FIELD(EVENT), write_event}};
    add_parts(layout->identity, layout->fields, identity, ARRAY_SIZE(identity));
    if ((layout->fields & (FIELD(TIME) | FIELD(TOD) | FIELD(MISC))) == FIELD(TIME) &&
        settings->time_style == TIME_ABSOLUTE)
        layout->head[0] = write_identity;
    else
        add_parts(layout->head, layout->fields, identity, ARRAY_SIZE(identity));
    add_parts(layout->head, layout->fields, rest, ARRAY_SIZE(rest));
}

static void compile_branch_body(struct layout *layout)
{
    const struct line_part parts[] = {
        {FIELD(FLAGS), write_flags},
        {FIELD(CALLINDENT), write_callindent},
        {FIELD(IP), write_branch_source},
        {FIELD(ADDR), write_branch_target},
        {FIELD(IPC), write_ipc},
        {FIELD(SRCLINE), write_branch_srcline},
        {FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM), write_insn},
        {BRANCH_CODE_FIELDS, write_branch_code},
        {0, write_newline},
        {FIELD(SRCCODE), write_srccode},
        {FIELD(IP), layout->inline_lines ? write_inline_lines : NULL},
    };
    add_parts(layout->body, layout->fields, parts, ARRAY_SIZE(parts));
}

static void compile_sample_body(struct layout *layout)
{
    const struct perf_event_attr *attr = &layout->event->attr;
    bool from_bpf = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT &&
                    !layout->event->off_cpu;
    const struct line_part parts[] = {
        {FIELD(FLAGS), write_flags},
        {FIELD(TRACE), write_tracepoint},
        {FIELD(SYNTH), layout->kind == CLASS_SYNTH ? write_synth : NULL},
        {FIELD(ADDR), write_addr},
        {FIELD(DATA_SRC), write_data_source},
        {FIELD(WEIGHT), write_weight},
        {FIELD(INS_LAT), write_instruction_latency},
        {FIELD(RETIRE_LAT), write_retire_latency},
        {FIELD(CGROUP), write_cgroup},
        {FIELD(IP), write_ip},
        {FIELD(IREGS), write_interrupt_registers},
        {FIELD(UREGS), write_user_registers},
        {FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF), write_branch_stack},
        {FIELD(BPF_OUTPUT), from_bpf ? write_bpf_output : NULL},
        {FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM), write_insn},
        {BRANCH_CODE_FIELDS, write_branch_code},
        {FIELD(PHYS_ADDR), write_physical_address},
        {FIELD(DATA_PAGE_SIZE), write_data_page_size},
        {FIELD(CODE_PAGE_SIZE), write_code_page_size},
        {FIELD(IPC), write_ipc},
        {0, write_newline},
        {FIELD(SRCCODE), write_srccode},
        {FIELD(IP), layout->inline_lines ? write_inline_lines : NULL},
    };
    _Static_assert(ARRAY_SIZE(parts) < LAYOUT_MAX_WRITERS, "a list of writers needs room for its end");
    add_parts(layout->body, layout->fields, parts, ARRAY_SIZE(parts));
}

/*
 * Intel BTS and trace decoders report every branch. perf tests one bit of the configuration, so the events
 * that share it with PERF_COUNT_HW_BRANCH_INSTRUCTIONS print the same way.
 */
static bool reports_every_branch(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE && (attr->config & PERF_COUNT_HW_BRANCH_INSTRUCTIONS) &&
           attr->sample_period == 1;
}

static bool counts_page_faults(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_PAGE_FAULTS || attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static struct layout compile_layout(const struct plan *plan, const struct event *event,
                                    const struct field_choice *choice, bool call_chains, int label_width)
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
        .is_branch = reports_every_branch(&event->attr),
        .addr_is_code = reports_every_branch(&event->attr) || counts_page_faults(&event->attr),
        .has_call_chains = call_chains && ((event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
                                           (recorded && settings->itrace.add_callchain)),
    };
    layout.inline_lines = !recorded && !layout.has_call_chains && settings->inlines == INLINES_IN_TRACES_TOO;
    if (layout.is_branch && !group->chosen && (event->attr.sample_type & PERF_SAMPLE_ADDR))
        layout.fields |= FIELD(ADDR);

    struct text label = {0};
    text_add_name(&label, event->name, label_width);
    text_add_string(&label, ": ");
    layout.label_size = label.size;
    layout.label = text_take(&label);

    compile_head(&layout, settings);
    if (layout.is_branch)
        compile_branch_body(&layout);
    else
        compile_sample_body(&layout);
    return layout;
}

static struct error *compile_layouts(struct plan *plan, const struct pipeline *pipeline)
{
    const struct features *features = recording_features(plan->recording);
    const struct itrace *itrace = &plan->settings->itrace;
    size_t recorded_count = recording_event_count(plan->recording);
    size_t count = recorded_count + pipeline->events->all.count;
    const struct event **list = xcalloc(count + 1, sizeof(*list));
    int label_width = 0;
    for (size_t i = 0; i < count; i++) {
        list[i] = i < recorded_count ? recording_event(plan->recording, i)
                                     : pipeline->events->all.items[i - recorded_count];
        label_width = MAX(label_width, (int)strlen(list[i]->name));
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
        vec_push(&plan->layouts, compile_layout(plan, list[i], &choice, call_chains, label_width));
    free(list);
    return error;
}

static struct error *find_switch(const struct plan *plan, const char *option, const char *name,
                                 const struct event **event)
{
    if (!name)
        return NULL;
    CLEANUP(text_free) struct text names = {0};
    vec_for_each (layout, &plan->layouts) {
        if (strcmp(layout->event->name, name) == 0) {
            *event = layout->event;
            return NULL;
        }
        text_printf(&names, "%s%s", names.size ? ", " : "", layout->event->name);
    }
    return error_advise(error_new(ERROR_USAGE, "%s event not found (%s)", option, name), "%s has %s",
                        recording_name(plan->recording), text_string(&names));
}

static unsigned find_stitch_depth(const struct plan *plan)
{
    if (!plan->settings->stitch_lbr)
        return 0;
    const char *depth = features_capability(recording_features(plan->recording), NULL, "branches");
    vec_for_each (layout, &plan->layouts) {
        const uint64_t needed = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_HW_INDEX;
        if (depth && (layout->event->attr.branch_sample_type & needed) == needed)
            return (uint16_t)strtoul(depth, NULL, 10);
    }
    warnings_add(plan->warnings, WARNING_OPTION, NULL,
                 "Can't find LBR callchain, so --stitch-lbr has no effect. It needs a recording made with "
                 "--call-graph lbr by perf 5.8 or later");
    return 0;
}

static bool carries_state(const struct plan *plan)
{
    const struct script_settings *settings = plan->settings;
    vec_for_each (layout, &plan->layouts)
        if (layout->is_branch && (layout->fields & FIELD(CALLINDENT)))
            return true;
    return (plan->fields & (FIELD(SRCCODE) | FIELD(DATA_SRC) | FIELD(CGROUP) | FIELD(BRSTACKOFF))) ||
           ((plan->fields & BRANCH_CODE_FIELDS) && settings->verbose) ||
           settings->time_style != TIME_ABSOLUTE || plan->switch_on || plan->switch_off ||
           plan->filter->graph_functions.count || plan->stitch_depth || settings->per_event_files ||
           settings->dlfilter;
}

struct error *plan_init(struct plan *plan, const struct script_settings *settings,
                        const struct filter *filter, struct recording *recording, struct pipeline *pipeline,
                        struct warnings *warnings)
{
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
        .max_stack =
            MAX(settings->max_stack, itrace->callchain || itrace->add_callchain ? itrace->callchain_size : 0),
    };
    struct error *error = compile_layouts(plan, pipeline);
    if (error)
        return error;
    vec_for_each (layout, &plan->layouts)
        plan->fields |= layout->fields;
    error = error_first(find_switch(plan, "switch-on", settings->switch_on, &plan->switch_on),
                        find_switch(plan, "switch-off", settings->switch_off, &plan->switch_off));
    if (plan->switch_off && !plan->switch_on)
        warnings_add(warnings, WARNING_OPTION, NULL,
                     "as in perf, --switch-off without --switch-on drops only the first sample of its event");
    plan->stitch_depth = find_stitch_depth(plan);
    plan->ordered = carries_state(plan);
    return error;
}

void plan_free(struct plan *plan)
{
    vec_for_each (layout, &plan->layouts)
        free(layout->label);
    vec_free(&plan->layouts);
}
