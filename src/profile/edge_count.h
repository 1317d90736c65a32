/* Adds a recording's trace, or else its branch stacks, to an edge profile. */
#pragma once

#include "profile/edges.h"
#include "session/cursor.h"

/* Makes QUERY, which has the filter, ask for what the counting needs. */
void edge_count_configure(struct query *query);

/* True if samples of EVENT have a stack of all the latest branches, and not only of some kinds. */
bool event_has_whole_branch_stack(const struct event *event);

/* Reads all of CURSOR, which was opened on SESSION with such a query. Warns if counts may be too low. */
MUST_USE struct error *edge_count_recording(struct edge_profile *profile, const struct session *session,
                                            struct cursor *cursor);
