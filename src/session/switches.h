/* Sets up the gates for a cursor's samples, of which two may switch the others on and off. */
#pragma once

#include "resolve/gates.h"
#include "session/cursor.h"

/* The values of --switch-on, --switch-off and --show-on-off-events. */
struct switches {
    const char *on, *off;
    bool shown;
};

/* The query must have a filter. */
MUST_USE struct error *choose_gates(const struct session *session, const struct cursor *cursor,
                                    const struct switches *switches, struct gate_options *gates);
