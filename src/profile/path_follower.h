/* Follows the runs of a trace, and tells for each stretch of instructions which calls led to it. */
#pragma once

#include "flow/flow.h"
#include "profile/call_tree.h"
#include "resolve/filter.h"

/* COUNT instructions that ran one after another in the function at the end of PATH. */
struct path_stretch {
    uint32_t path; /* 0 if a filter hides them */
    uint64_t count;
    const struct symbol *function; /* or NULL */
    size_t depth;
    bool is_at_start; /* the first is the function's first */
};

/* The callbacks come in the order of the trace. */
struct path_options {
    struct call_tree *tree;
    const struct machine *machine;
    const struct filter *filter;
    bool named_only; /* like perf, know no functions but those that have a symbol */
    void *context;
    /* The node under which ITEM's paths lie. */
    uint32_t (*root)(void *context, const struct flow_item *item);
    /* The label of the function at PLACE, which is not 0. */
    uint32_t (*label)(void *context, const struct task *task, struct place place);
    /* If set, it gives the node under PARENT for each frame, and for each instruction in no function. */
    uint32_t (*descend)(void *context, uint32_t parent, const struct task *task, uint64_t address);
    void (*executed)(void *context, const struct flow_item *item, struct path_stretch stretch,
                     struct text *out);
    bool by_instruction;  /* all instructions go through DESCEND */
    bool ignores_callers; /* all functions lie right under their root */
};

struct path_follower;

struct path_follower *path_follower_create(const struct path_options *options);
void path_follower_destroy(struct path_follower *follower);

/* RUN is cut at calls, or has no stack. The follower uses the notes of the stack's frames. */
void path_follower_run(struct path_follower *follower, const struct run *run, struct text *out);
