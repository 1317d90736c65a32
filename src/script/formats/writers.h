/* The formats behind format_run(). Each leaves a failure to write in OUTPUT. */
#pragma once

#include "script/printer.h"

MUST_USE struct error *write_jsonl(const struct plan *plan, struct pipeline *pipeline, struct output *output);
MUST_USE struct error *write_folded(const struct plan *plan, struct pipeline *pipeline,
                                    struct output *output);
MUST_USE struct error *write_perfetto(const struct plan *plan, struct pipeline *pipeline,
                                      struct output *output);

/* True if the text format would print LINE. */
static inline bool line_is_shown(const struct line *line)
{
    const struct plan *plan = line->printer->plan;
    return filter_passes(plan->filter, line->sample, line->task) &&
           (!plan->ordered || line_passes_gates(line)) && !line->layout->hidden;
}
