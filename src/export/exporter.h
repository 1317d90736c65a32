/* What one worker needs to turn samples into data. */
#pragma once

#include "fields/plan.h"
#include "fields/text_cache.h"

struct exporter {
    const struct plan *plan;
    struct resolver resolver;
    struct gates gates;
    struct text_cache cache;
};

void exporter_init(struct exporter *exporter, const struct plan *plan);
void exporter_free(struct exporter *exporter);

/* One sample on its way out. */
struct exported {
    struct exporter *exporter;
    const struct layout *layout;
    const struct sample *sample;
    const struct task *task;
};

/* Sets ROW. False if the sample is not shown. */
static inline bool exporter_admit(struct exporter *exporter, const struct sample *sample,
                                  const struct task *task, struct exported *row)
{
    const struct plan *plan = exporter->plan;
    *row = (struct exported){exporter, plan_layout(plan, sample->event), sample, task};
    return filter_passes(plan->filter, sample, task) &&
           (!plan->ordered || gates_pass(&exporter->gates, sample, task)) && !row->layout->hidden;
}

/* Tells the texts in an exporter's cache apart. */
enum export_text {
    EXPORT_IP,
    EXPORT_TARGET,
    EXPORT_BRANCH_END,
    EXPORT_INSTRUCTION,
    EXPORT_FRAME,
    EXPORT_INLINE_FRAMES,
};

/* The style in the key for a text of KIND about ROW. */
static inline unsigned export_style(const struct exported *row, enum export_text kind)
{
    return kind | (unsigned)row->layout->is_branch << 7 | row->layout->kind << 8;
}

/* Appends whatever stands for FUNCTION. */
typedef void function_renderer(void *context, const struct exported *row,
                               const struct function_frame *function, struct text *out);

/*
 * Renders ROW's call chain from the innermost function on, up to any that --stop-bt names, and keeps what
 * each frame gave in the cache. A sample without one has its own address as the only frame.
 */
void export_frames(const struct exported *row, function_renderer *render, void *context, struct text *out);
