/* The command line compiled for one recording: what is shown of each event, in any format. */
#pragma once

#include "arch/arch.h"
#include "fields/settings.h"
#include "pipeline/pipeline.h"
#include "resolve/gates.h"

/* How the samples of one event are shown. */
struct layout {
    const struct event *event;
    enum event_class kind;
    field_set fields;     /* with `addr` if a branch shows its target by default */
    bool hidden;          /* no field is shown, so its samples print nothing */
    bool from_trace;      /* its samples were made from a trace, not recorded */
    bool is_branch;       /* its samples print as FROM => TO */
    bool addr_is_code;    /* addr comes with a symbol */
    bool has_call_chains; /* and they are shown, if `ip` is */
    bool inline_lines;    /* inlined functions follow the line of a sample that has no call chain */
};

struct plan {
    const struct script_settings *settings;
    const struct filter *filter;
    struct recording *recording;
    const struct arch *arch; /* NULL if it is not known */
    struct machine *machine;
    struct block_cache *blocks;
    const struct trace_source *source; /* or NULL */
    struct warnings *warnings;

    VEC(struct layout) layouts; /* by the index of the event */
    field_set fields;           /* those of all layouts */
    struct gate_options gates;
    struct resolver_options resolver;
    bool ordered; /* some line depends on those before it, so one worker must see them all */
};

/* Fills in what QUERY must say for a cursor to supply what SETTINGS and FILTER ask for. */
void plan_configure_query(const struct script_settings *settings, const struct filter *filter,
                          struct query *query);

/* PLAN needs plan_free() whatever the result. The other arguments must outlive it. */
MUST_USE struct error *plan_init(struct plan *plan, const struct script_settings *settings,
                                 const struct filter *filter, const struct pipeline *pipeline);
void plan_free(struct plan *plan);

static inline const struct layout *plan_layout(const struct plan *plan, const struct event *event)
{
    return &plan->layouts.items[event->index];
}

/* PLACE as the views of call stacks name it: unlike perf, they know the functions of stripped programs. */
static inline struct place plan_function(const struct plan *plan, struct place place)
{
    return plan->settings->as_perf ? place : place_in_function(place);
}

/* The misc bits of the header of SAMPLE's record, which a sample from a trace does not have. */
static inline uint16_t layout_misc(const struct layout *layout, const struct sample *sample)
{
    return layout->from_trace ? 0 : sample->misc;
}

/* Makes the text of a field that is a listing in itself. Each worker creates a state of its own. */
struct field_lister {
    void *(*create)(const struct plan *plan);
    void (*destroy)(void *state);
    void (*list)(void *state, const struct sample *sample, const struct task *task, struct text *out);
};
