/* The rows of a thread's call tree. There may be billions, so each is found from the one beside it. */
#pragma once

#include "view/history.h"

enum fold {
    FOLD_SHUT,
    FOLD_CALLEES,
    FOLD_ALL, /* its instructions too */
};

/* An instruction, or the call at LEVEL that begins with it. */
struct tree_row {
    uint64_t number;
    int32_t level;
    bool is_call;
};

static inline bool rows_are_equal(struct tree_row a, struct tree_row b)
{
    return a.number == b.number && a.level == b.level && a.is_call == b.is_call;
}

struct chosen_fold {
    struct history_call call;
    enum fold fold;
    bool is_growing; /* its end has not been indexed */
};

/* Set the thread, and zero the rest. */
struct call_outline {
    const struct thread_history *thread;
    VEC(struct chosen_fold) folds; /* the user's */
    /* The innermost call that was unfolded to reveal a row. Those around it show their callees meanwhile. */
    struct chosen_fold revealed;
};

enum fold outline_fold(const struct call_outline *outline, struct history_call call);
void outline_set_fold(struct call_outline *outline, struct history_call call, enum fold fold);

/* Unfolds as much as ROW needs to be shown, and folds what the last row needed. */
void outline_reveal(struct call_outline *outline, struct tree_row row);

/* To be called when the thread has grown. */
void outline_update(struct call_outline *outline);

/* Move ROW to its neighbour. False if there is none. */
bool outline_next(const struct call_outline *outline, struct tree_row *row);
bool outline_previous(const struct call_outline *outline, struct tree_row *row);

/* The call that ROW stands for, or of which it is an instruction. */
static inline struct history_call row_call(const struct call_outline *outline, struct tree_row row)
{
    if (!row.is_call)
        return history_call(outline->thread, row.number, row.level);
    return (struct history_call){
        row.number, history_stretch_end(outline->thread, row.number, row.level, INT32_MAX), row.level};
}

/* The row of the whole section that holds NUMBER. */
static inline struct tree_row section_row(const struct thread_history *thread, uint64_t number)
{
    const struct trace_section *section = history_section(thread, number);
    return (struct tree_row){section->first, section->lowest, true};
}
