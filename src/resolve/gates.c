#include "resolve/gates.h"

#include "resolve/place.h"

struct gates gates_make(const struct gate_options *options)
{
    return (struct gates){options, options->switch_on};
}

void gates_free(struct gates *gates)
{
    hashmap_free(&gates->graph_depths);
}

/* perf shows what is deeper than the call of a chosen function, or than its return if that comes first. */
static bool is_in_graph(struct gates *gates, const struct sample *sample, const struct task *task)
{
    /* This is asked even inside the graph, so that the filter sees all that was called. */
    const struct symbol *function = sample_called_function(gates->options->machine, sample, task).symbol;
    bool is_chosen = function && filter_opens_graph(gates->options->graph, function);
    uintptr_t opened = (uintptr_t)hashmap_get(&gates->graph_depths, (uint32_t)sample->tid);
    if (opened) {
        if (sample->call_depth < opened)
            hashmap_remove(&gates->graph_depths, (uint32_t)sample->tid);
        return sample->call_depth >= opened;
    }
    if (!is_chosen)
        return false;
    hashmap_put(&gates->graph_depths, (uint32_t)sample->tid, (void *)((uintptr_t)sample->call_depth + 1));
    return true;
}

bool gates_pass(struct gates *gates, const struct sample *sample, const struct task *task)
{
    const struct gate_options *options = gates->options;
    if (options->graph && !is_in_graph(gates, sample, task))
        return false;
    if (sample->event != (gates->switched_off ? options->switch_on : options->switch_off))
        return !gates->switched_off || !options->switch_on;
    gates->switched_off = !gates->switched_off;
    return options->shows_switches;
}
