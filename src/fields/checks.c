#include "fields/checks.h"

/* A field that needs a bit of attr.sample_type. */
static const struct requirement {
    enum field field;
    bool trace_supplies; /* in a recording with a trace, a demand for it is always met */
    uint64_t sample_type;
    const char *attribute; /* its name in perf's message */
    const char *hint;
} requirements[] = {
    {FIELD_IP, false, PERF_SAMPLE_IP, "IP"},
    {FIELD_ADDR, true, PERF_SAMPLE_ADDR, "ADDR"},
    {FIELD_DATA_SRC, true, PERF_SAMPLE_DATA_SRC, "DATA_SRC"},
    {FIELD_WEIGHT, true, PERF_SAMPLE_WEIGHT_TYPE, "WEIGHT"},
    {FIELD_PID, false, PERF_SAMPLE_TID, "TID"},
    {FIELD_TID, false, PERF_SAMPLE_TID, "TID"},
    {FIELD_TIME, false, PERF_SAMPLE_TIME, "TIME"},
    {FIELD_CPU, true, PERF_SAMPLE_CPU, "CPU"},
    {FIELD_IREGS, true, PERF_SAMPLE_REGS_INTR, "IREGS"},
    {FIELD_UREGS, false, PERF_SAMPLE_REGS_USER, "UREGS"},
    {FIELD_PHYS_ADDR, true, PERF_SAMPLE_PHYS_ADDR, "PHYS_ADDR"},
    {FIELD_DATA_PAGE_SIZE, false, PERF_SAMPLE_DATA_PAGE_SIZE, "DATA_PAGE_SIZE"},
    {FIELD_CODE_PAGE_SIZE, false, PERF_SAMPLE_CODE_PAGE_SIZE, "CODE_PAGE_SIZE"},
    {FIELD_INS_LAT, false, PERF_SAMPLE_WEIGHT_STRUCT, "WEIGHT_STRUCT"},
    {FIELD_CGROUP, false, PERF_SAMPLE_CGROUP, "CGROUP", "\nHint: run 'perf record --all-cgroups ...'"},
    {FIELD_RETIRE_LAT, false, PERF_SAMPLE_WEIGHT_STRUCT, "WEIGHT_STRUCT"},
};

static bool is_dummy(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

static struct error *check_requirements(struct class_fields *group, const struct event *event, bool has_trace)
{
    for (const struct requirement *need = requirements; need < requirements + ARRAY_SIZE(requirements);
         need++) {
        field_set field = (field_set)1 << need->field;
        if (!(group->shown & field) || (event->attr.sample_type & need->sample_type))
            continue;
        if (!(group->demanded & field))
            group->shown &= ~field;
        else if (!has_trace || !need->trace_supplies)
            /* BOLT looks for these very words. */
            return error_new(
                ERROR_USAGE,
                "Samples for '%s' event do not have %s attribute set. Cannot print '%s' field.%s",
                event->name, need->attribute, field_name(need->field), need->hint ? need->hint : "");
    }
    return NULL;
}

/* Checks the fields that describe an address, which need one to describe. */
static struct error *check_locations(const struct class_fields *group, const struct event *event)
{
    const field_set addresses = FIELD(IP) | FIELD(ADDR) | FIELD(CALLINDENT) | FIELD(BRSTACK) |
                                FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF) | BRANCH_CODE_FIELDS;
    field_set shown = group->shown;
    bool has_address = event->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR);
    if ((shown & FIELD(SYM)) && !has_address)
        return error_new(ERROR_USAGE, "Display of symbols requested but neither sample IP nor sample "
                                      "address\navailable. Hence, no addresses to convert to symbols.");
    if ((shown & group->demanded & FIELD(SYM)) && !(shown & addresses))
        return error_new(ERROR_USAGE,
                         "Display of symbols requested but neither sample IP nor sample address\nis "
                         "selected. Hence, no addresses to convert to symbols. Add 'ip' or 'addr'.");
    if ((shown & FIELD(SYMOFF)) && !(shown & FIELD(SYM)))
        return error_new(ERROR_USAGE, "Display of offsets requested but symbol is not selected.");
    if ((shown & FIELD(DSO)) && !has_address)
        return error_new(ERROR_USAGE, "Display of DSO requested but no address to convert.");
    if ((shown & (FIELD(SRCLINE) | FIELD(SRCCODE))) && !(shown & FIELD(IP)))
        return error_new(ERROR_USAGE, "Display of source line number requested but sample IP is "
                                      "not\nselected. Hence, no address to lookup the source line number.");
    return NULL;
}

static struct error *check_branch_fields(field_set shown, const struct recorded_events *events)
{
    uint64_t filters = 0;
    for (size_t i = 0; i < events->count; i++)
        filters |= events->events[i]->attr.branch_sample_type;
    if ((shown & BRANCH_CODE_FIELDS) && !events->has_trace && !(filters & PERF_SAMPLE_BRANCH_ANY))
        return error_new(ERROR_USAGE, "Display of branch stack assembler requested, but non all-branch "
                                      "filter set\nHint: run 'perf record -b ...'");
    if ((shown & FIELD(BRCNTR)) && !(filters & BRANCH_SAMPLE_COUNTERS))
        return error_new(ERROR_USAGE, "Display of branch counter requested but it's not enabled\nHint: run "
                                      "'perf record -j any,counter ...'");
    return NULL;
}

static struct error *check_event(struct class_fields *group, const struct event *event,
                                 const struct recorded_events *events)
{
    if (is_dummy(event))
        return NULL;
    struct error *error = check_requirements(group, event, events->has_trace);
    if (!error)
        error = check_locations(group, event);
    return error ? error : check_branch_fields(group->shown, events);
}

/* In a file's header, the first event of each class speaks for the class. */
static struct error *fit_header_events(struct field_choice *choice, const struct recorded_events *events)
{
    bool seen[CLASS_COUNT] = {0};
    for (size_t i = 0; i < events->recorded_count; i++) {
        const struct event *event = events->events[i];
        enum event_class index = event_class_of(event);
        if (is_dummy(event) || seen[index])
            continue;
        seen[index] = true;
        struct class_fields *group = &choice->classes[index];
        struct error *error = check_event(group, event, events);
        if (error)
            return error;
        if (group->shown & FIELD(DSOFF))
            group->shown |= FIELD(DSO);
    }
    return NULL;
}

static bool has_stacks(uint64_t sample_type)
{
    const uint64_t unwinding = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    return (sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK)) ||
           (sample_type & unwinding) == unwinding;
}

/* perf treats events that arrive as records, from a pipe or from a trace decoder, by rules of their own. */
static struct error *fit_late_events(struct field_choice *choice, const struct recorded_events *events,
                                     size_t first, bool call_chains)
{
    bool seen[CLASS_COUNT] = {[CLASS_OTHER] = true};
    uint64_t sample_types = 0;
    for (size_t i = 0; i < events->count; i++) {
        const struct event *event = events->events[i];
        enum event_class index = event_class_of(event);
        bool speaks = i >= first && !seen[index];
        seen[index] = true;
        sample_types |= event->attr.sample_type;
        if (!speaks)
            continue;
        struct class_fields *group = &choice->classes[index];
        struct error *error = event->attr.sample_type ? check_event(group, event, events) : NULL;
        if (error)
            return error;
        if (call_chains && has_stacks(sample_types))
            group->shown |= (FIELD(IP) | FIELD(SYM)) & ~group->removed;
    }
    return NULL;
}

/* True if a recorded event of CLASS, or of any if that is CLASS_COUNT, has all the bits of SAMPLE_TYPE. */
static bool any_recorded(const struct recorded_events *events, enum event_class group, uint64_t sample_type)
{
    for (size_t i = 0; i < events->recorded_count; i++) {
        const struct event *event = events->events[i];
        if ((group == CLASS_COUNT || (event_class_of(event) == group && !is_dummy(event))) &&
            (event->attr.sample_type & sample_type) == sample_type)
            return true;
    }
    return false;
}

struct error *fields_fit(struct field_choice *choice, const struct recorded_events *events, bool *call_chains)
{
    for (enum event_class group = 0; group < CLASS_SYNTH; group++)
        if (choice->classes[group].hidden && !any_recorded(events, group, 0))
            return error_new(ERROR_USAGE,
                             "%s events do not exist. Remove corresponding -F option to proceed.",
                             event_class_name(group));
    if ((field_choice_union(choice) & FIELD(TOD)) && !events->has_clock)
        return error_new(
            ERROR_USAGE,
            "Can't provide 'tod' time, missing clock data. Please record with -k/--clockid option.");

    if (!events->pipe) {
        struct error *error = fit_header_events(choice, events);
        if (error)
            return error;
        *call_chains &= any_recorded(events, CLASS_COUNT, PERF_SAMPLE_CALLCHAIN);
        struct class_fields *tracepoints = &choice->classes[CLASS_TRACEPOINT];
        if (*call_chains && !tracepoints->chosen &&
            any_recorded(events, CLASS_TRACEPOINT, PERF_SAMPLE_CALLCHAIN))
            tracepoints->shown |= FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO);
    }
    *call_chains |= events->trace_chains;
    return fit_late_events(choice, events, events->pipe ? 0 : events->recorded_count, *call_chains);
}
