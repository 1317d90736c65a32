/* Runs a trace through profile/path_follower.h, for the formats that know functions by their names. */
#pragma once

#include "export/format.h"
#include "profile/call_tree.h"

/* The callbacks come in the order of the trace, on one thread at a time. All but `executed` may be NULL. */
struct path_listener {
    void *context;
    /*
     * The thread of ITEM ran COUNT instructions in the function at the end of PATH, whose root is the
     * thread's name. PATH is 0 if a filter hides them.
     */
    void (*executed)(void *context, const struct flow_item *item, uint32_t path, uint64_t count,
                     struct text *out);
    /* Tracing of the thread stopped, as for a system call. */
    void (*paused)(void *context, const struct task *task, int32_t cpu, uint64_t time, struct text *out);
    /* ITEM is a FLOW_GAP. */
    void (*gap)(void *context, const struct flow_item *item, struct text *out);
};

/* Runs JOB, which has a trace and was configured by format_configure(). The paths go in TREE. */
MUST_USE struct error *trace_paths_run(const struct export_job *job, struct call_tree *tree,
                                       const struct path_listener *listener);
