/* A perf.data recording in any of its forms, read as a sequence of records in the order perf uses. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

#include <linux/perf_event.h>

/* One thing that was counted or traced. */
struct event {
    struct perf_event_attr attr; /* in the host's byte order; fields the writer lacked are zero */
    const char *name;            /* as perf prints it */
    uint32_t index;              /* position among the recording's events */
};

/* One record, in the host's byte order. */
struct record {
    uint32_t type; /* PERF_RECORD_* */
    uint16_t misc;
    bool transient;            /* the bytes last only until the next record is read */
    struct bytes bytes;        /* the whole record, with its header; aligned to eight bytes */
    struct bytes payload;      /* the data that follows an AUXTRACE record; never transient */
    const struct event *event; /* NULL for records that belong to none */
    uint64_t time;             /* 0 if it has none */
    uint64_t offset;           /* where it is in the file */
    uint64_t ordinal;          /* 1 for the first record delivered, 2 for the next, and so on */
};

struct recording;

struct recording_options {
    const char *path; /* "-" is standard input */
    bool force;       /* read a file that belongs to another user */
    struct notes *notes;
};

/* Opens a recording and reads its events and features; in pipe mode, those before the first other record. */
MUST_USE struct error *recording_open(const struct recording_options *options, struct recording **recording);
void recording_close(struct recording *recording);

const char *recording_name(const struct recording *recording);
size_t recording_event_count(const struct recording *recording);
const struct event *recording_event(const struct recording *recording, size_t index);

/* Delivers the next record. Returns false at the end, or at damage after all that is whole was delivered. */
bool recording_next(struct recording *recording, struct record *record);

/* After recording_next() has returned false: why the recording ended early, or NULL. */
MUST_USE struct error *recording_take_error(struct recording *recording);

/* True if recording_next() may have to wait for a writer, so that output should be flushed first. */
bool recording_would_block(struct recording *recording);

/* True if the recording has an AUXTRACE_INFO record. Such a recording can always be rewound. */
bool recording_has_aux_trace(const struct recording *recording);

/* Starts again at the first record. Ordinals repeat. */
void recording_rewind(struct recording *recording);
