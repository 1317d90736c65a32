/*
 * Spans cut a recording in order of time. One pass over the trace finds them, and gives each what it needs to
 * begin where the one before has ended: the decoders' states and the call stacks. They hold no pointers.
 */
#pragma once

#include "session/calls.h"
#include "session/cursor.h"

struct span {
    struct span_edges edges;
    struct checkpoints *checkpoints; /* one for each stream, before the first edge */
    struct text stacks;              /* at that edge, for call_tracker_transfer() */
    uint64_t call_count;             /* of those that have begun by its end */
    VEC(struct call_end) ends;       /* of the calls that begin in it and end later */
};

/* Gives TAKE the bytes of up to MOST spans. CURSOR is new, seekable, and keeps the stacks of any flow. */
void spans_find(const struct session *session, struct cursor *cursor, size_t most,
                void (*take)(void *context, const void *bytes, size_t size), void *context);

/* Fills in SPAN, which is zeroed and must be freed in any case. */
MUST_USE struct error *span_read(struct span *span, const struct session *session, struct bytes bytes);
void span_free(struct span *span);

/* For call_tracker_transfer() or thread_stacks_transfer(). */
static inline struct transfer span_stacks(const struct span *span)
{
    return (struct transfer){.in = reader_make(span->stacks.data, span->stacks.size, false)};
}
