/* The control-flow graph of a unit's code, with the counts of an edge profile. */
#pragma once

#include "debuginfo/outline.h"
#include "profile/edges.h"

struct graph_instruction {
    uint64_t address;
    uint64_t target; /* of a direct jump, or 0 */
    uint64_t count;
    uint32_t span; /* of the outline */
    uint32_t block;
    uint8_t length;
    uint8_t kind; /* enum insn_kind */
    bool conditional;
    bool starts_block, ends_block;
};

/* As in gcov, a call ends a block if it may not return. */
struct graph_block {
    uint64_t count;
    uint32_t first_edge, edge_count; /* of those that leave it */

    /* For unit_graph_passes(). */
    uint32_t next_edge;
    uint8_t mark;
};

/* A jump or a fall-through, but no call or return. */
struct graph_edge {
    uint64_t count;
    uint64_t left; /* for unit_graph_passes() */
    uint32_t to;
};

/* Set the first two members of a zeroed one. It can be used for one unit of that file after another. */
struct unit_graph {
    const struct edge_file *file;
    const count_levels *levels;                 /* of that file */
    VEC(struct graph_instruction) instructions; /* in order */
    VEC(struct graph_block) blocks;
    VEC(struct graph_edge) edges;
    VEC(uint32_t) path;
};

void unit_graph_build(struct unit_graph *graph, const struct unit_outline *unit);
void unit_graph_free(struct unit_graph *graph);

/* The instruction at ADDRESS, or NULL. */
struct graph_instruction *unit_graph_find(const struct unit_graph *graph, uint64_t address);

/* The branches from INSTRUCTION: sets *COUNT to their number, and returns the first. */
const struct edge_branch *unit_graph_branches(const struct unit_graph *graph,
                                              const struct graph_instruction *instruction, size_t *count);

/* How often the flow came into the COUNT BLOCKS from others, or went round a loop that has only them. */
uint64_t unit_graph_passes(struct unit_graph *graph, const uint32_t *blocks, size_t count);
