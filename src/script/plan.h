/* The command line compiled for one recording: an immutable list of field writers for each event. */
#pragma once

#include "arch/arch.h"
#include "pipeline/pipeline.h"
#include "script/settings.h"

struct line;

/* Appends one part of LINE, with perf's spacing around it. */
typedef void field_writer(const struct line *line, struct text *out);

enum {
    LAYOUT_MAX_WRITERS = 24
};

/* How the samples of one event are printed. The lists end with NULL. */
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
    char *label;          /* the text of the event field */
    size_t label_size;

    field_writer *identity[LAYOUT_MAX_WRITERS]; /* thread, CPU and time: how other records begin, too */
    field_writer *head[LAYOUT_MAX_WRITERS];     /* the same, then period and event */
    field_writer *body[LAYOUT_MAX_WRITERS];     /* the rest, through the last newline */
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

    VEC(struct layout) layouts;                 /* by the index of the event */
    field_set fields;                           /* those of all layouts */
    const struct event *switch_on, *switch_off; /* or NULL */
    unsigned max_stack;
    unsigned stitch_depth; /* how many entries the processor's LBR has, if stacks are stitched; else 0 */
    bool ordered;          /* some line depends on those before it, so one printer must see them all */
};

/* PLAN needs plan_free() whatever the result. The other arguments must outlive it. */
MUST_USE struct error *plan_init(struct plan *plan, const struct script_settings *settings,
                                 const struct filter *filter, struct recording *recording,
                                 struct pipeline *pipeline, struct warnings *warnings);
void plan_free(struct plan *plan);

static inline const struct layout *plan_layout(const struct plan *plan, const struct event *event)
{
    return &plan->layouts.items[event->index];
}
