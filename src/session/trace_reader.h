/* Reads the records and the flow of a trace one by one, as true stacks need them. */
#pragma once

#include "session/gap_counts.h"

struct trace_reader {
    const struct record *record; /* the latest is a record, or else an item of this batch */
    const struct flow_batch *batch;
    const struct flow_item *item;
    const struct decoding *decoding;

    const struct session *session;
    struct cursor *cursor;
    struct cursor_entry entry;
    gap_counts gaps;
    bool has_ended;
};

/*
 * QUERY gives the threads and the progress. With `wants_runs`, only branches have exact times.
 * ASKER names the command or option in the error for a recording that has no flow. READER must be closed even
 * if this fails.
 */
MUST_USE struct error *trace_reader_open(struct trace_reader *reader, const struct session *session,
                                         const struct query *query, const char *asker);

/* False at the end. */
bool trace_reader_next(struct trace_reader *reader);

/* Goes on from CUT, as cursor_seek_cut() does. */
static inline bool trace_reader_seek(struct trace_reader *reader, const struct position *cut)
{
    reader->record = NULL;
    return cursor_seek_cut(reader->cursor, cut, &reader->entry);
}

/* If it was read to its end: sums up the gaps in the warnings, and returns why the recording ended early. */
MUST_USE struct error *trace_reader_close(struct trace_reader *reader);
