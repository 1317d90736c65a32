#include "flow/synthetic.h"

struct perf_event_attr synthetic_attr(const struct trace_source *source, const struct itrace *itrace)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof(attr),
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | source->sample_type,
    };
    if (source->traced_event) {
        const struct perf_event_attr *traced = &source->traced_event->attr;
        attr.sample_type |=
            traced->sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER);
        attr.read_format = traced->read_format;
        attr.exclude_user = traced->exclude_user;
        attr.exclude_kernel = traced->exclude_kernel;
        attr.exclude_hv = traced->exclude_hv;
        attr.exclude_host = traced->exclude_host;
        attr.exclude_guest = traced->exclude_guest;
        attr.sample_id_all = traced->sample_id_all;
    }
    if (itrace->callchain)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (itrace->last_branches) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
    }
    return attr;
}

/* Adds a hardware event. NAME may be NULL for the one that its attributes imply. */
static const struct event *add(struct synthetic_events *events, struct perf_event_attr attr, uint64_t config,
                               const char *name)
{
    struct event *event = arena_zalloc(&events->arena, sizeof(*event));
    event->attr = attr;
    event->attr.config = config;
    char *standard = name ? NULL : event_default_name(&event->attr);
    event->name = name ? name : arena_strdup(&events->arena, standard);
    free(standard);
    vec_push(&events->all, event);
    return event;
}

void synthetic_events_init(struct synthetic_events *events, const struct decoding *decoding,
                           uint32_t first_index)
{
    const struct trace_source *source = decoding->source;
    const struct itrace *itrace = &decoding->itrace;
    *events = (struct synthetic_events){0};
    if (itrace->branches) {
        struct perf_event_attr attr = synthetic_attr(source, &(struct itrace){0});
        attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR;
        events->branches = add(events, attr, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, NULL);
    }
    struct perf_event_attr periodic = synthetic_attr(source, itrace);
    periodic.sample_type |= PERF_SAMPLE_PERIOD;
    periodic.sample_period = itrace->period;
    if (itrace->instructions)
        events->instructions = add(events, periodic, PERF_COUNT_HW_INSTRUCTIONS, NULL);
    if (itrace->cycles)
        events->cycles = add(events, periodic, PERF_COUNT_HW_CPU_CYCLES, NULL);
    if (itrace->transactions)
        events->transactions =
            add(events, synthetic_attr(source, itrace), PERF_COUNT_HW_INSTRUCTIONS, "transactions");
    vec_for_each (event, &decoding->synth_events)
        vec_push(&events->all, *event);
    vec_for_each (event, &events->all)
        (*event)->index = first_index++;
}

void synthetic_events_free(struct synthetic_events *events)
{
    vec_free(&events->all);
    arena_free(&events->arena);
}
