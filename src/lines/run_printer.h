/*
 * The fast way to print a trace: the text of each block is rendered once, and runs are printed by copying.
 * It gives the same bytes as printing each sample, for the fields that depend on nothing but the block.
 */
#pragma once

#include "fields/plan.h"

struct run_worker;
typedef void lines_printer(struct run_worker *worker, const struct run *run, struct text *out);

/* How a format writes its lines. STATE is what run_printer_add_worker() was given. */
struct run_format {
    /* What lines with the same thread, CPU and time begin with. */
    void (*head)(void *state, const struct sample *sample, const struct task *task, struct text *out);
    bool has_long_lines;

    /* The rest of an instruction's line, but for its IPC; and that, put into the line from START on. */
    void (*instruction)(void *state, const struct sample *sample, const struct task *task,
                        const struct mapping *mapping, struct text *out);
    void (*insert_ipc)(struct text *out, size_t start, struct flow_ipc ipc);

    /* Both NULL if it has no such way for branches. The second is a step_renderer for a struct run_worker. */
    lines_printer *(*choose_branch_printer)(const struct layout *layout);
    void (*render_branch)(void *worker, step_t step, struct text *out);
};

struct run_printer;

/* NULL if PLAN's lines for the trace cannot be printed this way. */
struct run_printer *run_printer_create(const struct plan *plan, const struct pipeline *pipeline,
                                       const struct run_format *format);
void run_printer_destroy(struct run_printer *shared);

/* For the members of struct consumer with these names. */
bool run_printer_takes_only_plain_runs(const struct run_printer *shared);
bool run_printer_crowded(const struct run_printer *shared);
void run_printer_tidy(struct run_printer *shared);

/* One thread's part, which belongs to SHARED. */
struct run_worker *run_printer_add_worker(struct run_printer *shared, void *state);

void run_print(struct run_worker *worker, const struct run *run, struct text *out);
