/* Finds the next or the previous execution of some code, and decodes only the pieces that may have it. */
#pragma once

#include "view/history.h"

enum search_kind {
    SEARCH_INSTRUCTION,
    SEARCH_LINE,      /* where the flow comes to it from another line, or goes back within it */
    SEARCH_FUNCTIONS, /* their starts */
};

struct search_target {
    enum search_kind kind;
    struct place place; /* the instruction; or if it has a symbol, the function to which a line is limited */
    const char *text;   /* the end of the line's path */
    uint32_t line;
    const block_bits *functions;
    bool wants_entry; /* the instruction starts a function, and counts only when that is entered */
};

/* Sets CHOSEN to the functions that have run with the name TEXT, or if there are none, with it in their
 * names. */
void search_find_functions(const struct history *history, const char *text, block_bits *chosen);

/* Long work asks this now and then, and gives up if it says so. */
struct patience {
    bool (*has_run_out)(void *context, double fraction);
    void *context;
};

/* Moves NUMBER to the nearest match beyond it. False if there is none, or if patience ran out. */
bool search_history(const struct thread_history *thread, const struct search_target *target, bool backwards,
                    struct patience patience, uint64_t *number);

/* True if the instruction begins an execution of its line, as for SEARCH_LINE. */
bool begins_line(const struct thread_history *thread, uint64_t number);
