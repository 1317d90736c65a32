/*
 * A recording with all that is known of it: its threads and maps, its code, and its trace. After the first
 * pass a session does not change, and any number of cursors on any threads may share it.
 */
#pragma once

#include "flow/source.h"

/* All that they point to outlives the session. */
struct session_options {
    struct recording *recording;
    struct image_store *images;
    struct warnings *warnings;
    bool ignores_trace;
    bool timeless, trace_time; /* as in struct itrace */
    /* It will have one cursor, which does not seek. If there is no trace, that makes the first pass as it
     * goes. */
    bool single_use;
};

struct session {
    struct trace_setup setup;
    struct trace_source *source; /* NULL if there is no trace, or it cannot be decoded */
    struct error *trace_error;   /* why it cannot */
    bool scanned;                /* the machine has seen every record */
    uint64_t record_count;       /* if it has */
};

/* Unless it is for single use, the recording must be one that can be rewound. */
struct session *session_create(const struct session_options *options);
void session_destroy(struct session *session);

/* The thread that RECORD is about, just after it was applied. */
const struct task *session_record_task(const struct session *session, const struct record *record);
