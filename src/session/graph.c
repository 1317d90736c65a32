#include "session/graph.h"

enum graph_place {
    GRAPH_UNKNOWN,
    GRAPH_OUTSIDE,
    GRAPH_INSIDE,
    GRAPH_AT_START,
};

void graph_free(struct graph *graph)
{
    vec_free(&graph->blocks);
}

static enum graph_place find_place(const struct graph *graph, const struct mapping *mapping, uint64_t address)
{
    uint64_t offset;
    const struct symbol *function = mapping ? mapping_function(mapping, address, &offset) : NULL;
    if (!function)
        return GRAPH_OUTSIDE;
    if (!function_has_name(mapping->image, function, graph->filter->graph_functions))
        return GRAPH_OUTSIDE;
    return offset ? GRAPH_INSIDE : GRAPH_AT_START;
}

static enum graph_place place_of(struct graph *graph, step_t step)
{
    const struct block *block = step_block(step);
    vec_reach(&graph->blocks, step_block_id(step));
    uint8_t *place = &graph->blocks.items[step_block_id(step)];
    if (UNLIKELY(*place == GRAPH_UNKNOWN))
        *place = (uint8_t)find_place(graph, block->segment, block->start);
    return *place;
}

bool graph_holds(struct graph *graph, step_t step)
{
    return place_of(graph, step) != GRAPH_OUTSIDE;
}

bool graph_starts_at(struct graph *graph, const struct task *task, uint64_t address, step_t step)
{
    return (step ? place_of(graph, step)
                 : find_place(graph, machine_mapping(graph->machine, task, address), address)) ==
           GRAPH_AT_START;
}
