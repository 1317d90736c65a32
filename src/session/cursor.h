/* Gives out the records of a session and the flow of its trace, in order. One thread at a time uses a cursor.
 */
#pragma once

#include "flow/synthetic.h"
#include "session/batches.h"
#include "session/query.h"
#include "session/session.h"

/* A record, or the items of BATCH from FIRST up to END. It lasts until the cursor is next used. */
struct cursor_entry {
    const struct record *record;
    struct shared_batch *batch; /* to keep it longer, count as one of its users */
    size_t first, end;
    bool hidden;              /* the record lies outside the slice; items tell for themselves */
    struct position position; /* of the record or the first item, if the query is seekable */
};

struct cursor;

/* How many threads a cursor of QUERY has. */
unsigned query_jobs(const struct query *query);

/* Fails if the query needs the trace and that cannot be decoded. SESSION and the filter outlive the cursor.
 */
MUST_USE struct error *cursor_open(const struct session *session, const struct query *query,
                                   struct cursor **cursor);
void cursor_close(struct cursor *cursor);

/* Asks the threads that decode ahead for flow/call_pairs.h, if stacks can use it. Before the first entry. */
void cursor_pair_calls(struct cursor *cursor);

const struct query *cursor_query(const struct cursor *cursor);

/* NULL if no trace is being decoded. */
const struct decoding *cursor_decoding(const struct cursor *cursor);

/* The events of samples made from the trace. Their indexes follow those of the recording's events. */
const struct synthetic_events *cursor_events(const struct cursor *cursor);

/* The event with this INDEX, of the recording or of those; or NULL. */
const struct event *cursor_event(const struct cursor *cursor, size_t index);

/* The threads that decode ahead, which the caller may give other work too; NULL if there is only one. */
struct pool *cursor_pool(const struct cursor *cursor);

/* False at the end. */
bool cursor_next(struct cursor *cursor, struct cursor_entry *entry);

/* Makes a new cursor of a span give what lies around it too: each stream from its last cut, and on to the
 * end. */
void cursor_ignore_edges(struct cursor *cursor);

/* True once about that FRACTION of the trace has been given out. */
bool cursor_has_given(const struct cursor *cursor, double fraction);

/* True if cursor_next() has to wait for the writer of a pipe. Ends the life of the last entry. */
bool cursor_would_block(struct cursor *cursor);

/* After the end: why the recording ended early, or why its trace was left out; or NULL. */
MUST_USE struct error *cursor_take_error(struct cursor *cursor);

/* Whoever keeps call stacks has to see all that comes before a position. The callback may be NULL. */
struct replay {
    void (*pass)(void *context, const struct cursor_entry *entry);
    void *context;
};

/*
 * Goes back or on to POSITION, and sets ENTRY to what is there; its first item holds the position. False,
 * with the cursor anywhere, if there is no such position.
 */
bool cursor_seek(struct cursor *cursor, const struct position *position, const struct replay *replay,
                 struct cursor_entry *entry);

/*
 * Goes to the stream and the offset of CUT, and sets ENTRY to what is there. What follows is that stream's
 * alone, so nothing else is read; for POSITION_IN_RECORDS it is everything. False as for cursor_seek().
 */
bool cursor_seek_cut(struct cursor *cursor, const struct position *cut, struct cursor_entry *entry);
