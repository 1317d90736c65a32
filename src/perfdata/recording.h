/* A perf.data recording in any of its forms, read as a sequence of records in the order perf uses. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"
#include "perfdata/format.h"

/* One thing that was counted or traced. */
struct event {
    struct perf_event_attr attr; /* in the host's byte order; fields the writer lacked are zero */
    const char *name;            /* as perf prints it */
    uint32_t index;              /* position among the recording's events */
    uint32_t group_size;         /* how many events the group has that this one leads; else 0 */
    const char *group_name;      /* of that group; NULL if it has none */
    const struct event *leader;  /* of its group; NULL if it is in none, or leads it */
    const uint64_t *ids;         /* by which records refer to it */
    size_t id_count;
    uint64_t offset;        /* in pipe mode, of the record that announced it; else 0 */
    bool branch_counters;   /* its branch stacks are followed by counts of events */
    bool swapped;           /* the writer had the other byte order, which raw data and stacks still have */
    bool defers_callchains; /* see deferred.h */
    bool off_cpu;           /* see off_cpu.h */
    bool pauses_trace;      /* each of its samples does: aux-action=pause */
    uint64_t
        unwritten_fields; /* bits that were added to attr.sample_type, for what samples are amended with */
};

/* The name that perf makes up for an event without one, such as "branches:u". The caller frees it. */
ALLOCATOR char *event_default_name(const struct perf_event_attr *attr);

/*
 * A sample with PERF_SAMPLE_READ is delivered once for each counter that moved, as a sample of that counter's
 * event. sample_parse() takes care of it.
 */
struct counter_reading {
    const struct event *sampled; /* the event that took the sample; NULL in all other records */
    uint64_t id, period;
    bool repeat; /* the same bytes were delivered before: for another counter, or as an empty sample */
};

/* One record, in the host's byte order. */
struct record {
    uint32_t type; /* PERF_RECORD_* */
    uint16_t misc;
    bool transient;            /* the bytes last only until the next record is read */
    bool amended;              /* they are a sample's, and more follows them; see amendment.h */
    struct bytes bytes;        /* the whole record, with its header; aligned to eight bytes */
    struct bytes payload;      /* what follows an AUXTRACE or TRACING_DATA record; never transient */
    const struct event *event; /* NULL for records that belong to none */
    uint64_t time;             /* 0 if it has none */
    uint64_t offset;           /* where it is in the file */
    uint64_t ordinal;          /* 1 for the first record delivered, 2 for the next, and so on */
    const char *file;          /* the name of that file */
    struct counter_reading counter;
};

struct recording;

struct recording_options {
    const char *path;    /* a file, a directory, or "-" for standard input */
    struct bytes memory; /* if it has data: the recording itself, which outlives it; PATH only names it */
    const char *name;    /* what to call it, if not PATH */
    bool force;          /* read a file that belongs to another user */
    bool unordered;      /* deliver records as they lie in the file */
    bool copy;           /* read a private copy, which no change to the file can reach */
    struct warnings *warnings;
};

/* Opens a recording and reads its events and features; in pipe mode, those before the first other record. */
MUST_USE struct error *recording_open(const struct recording_options *options, struct recording **recording);
void recording_close(struct recording *recording);

const char *recording_name(const struct recording *recording);

/* The directory that holds the recording's files and perhaps kcore_dir/, or NULL if it is a single file. */
const char *recording_directory(const struct recording *recording);

/* Events never move, and none is added after recording_open(). */
size_t recording_event_count(const struct recording *recording);
const struct event *recording_event(const struct recording *recording, size_t index);

/* The event that has this ID, or NULL. */
const struct event *recording_event_by_id(const struct recording *recording, uint64_t id);

/* Delivers the next record. Returns false at the end, or at damage after all that is whole was delivered. */
bool recording_next(struct recording *recording, struct record *record);

/* After recording_next() has returned false: why the recording ended early, or NULL. */
MUST_USE struct error *recording_take_error(struct recording *recording);

/* For callers that read no records: why the features are incomplete, or NULL. */
MUST_USE struct error *recording_header_error(const struct recording *recording);

/*
 * True if recording_next() has to wait for a writer, so that output should be flushed first. To find out it
 * reads ahead, which ends the life of a transient record.
 */
bool recording_would_block(struct recording *recording);

/* What to poll while that is true. */
int recording_descriptor(const struct recording *recording);

/* True if the recording has an AUXTRACE_INFO record. Such a recording can always be rewound. */
bool recording_has_aux_trace(const struct recording *recording);

/* How much of the input has been read, from 0 to 1; 0 for a stream. */
double recording_progress(const struct recording *recording);

/* Says that part of a payload is not needed for now, so that its pages leave memory. Thread-safe. */
void recording_release(const struct recording *recording, struct bytes payload);

/*
 * True if the file has been cut or overwritten. Ask after waiting for the user, and before anything more of
 * the recording is used: that could raise SIGBUS. If it is true, all bytes read as zeros and no more records
 * come. Most times it takes no system call. Thread-safe.
 */
bool recording_has_changed(const struct recording *recording);

/* The same as an error, or NULL. It takes a system call, and so sees the very latest change. */
MUST_USE struct error *recording_change_error(const struct recording *recording);

/* True if PATH still leads to the file with RECORDING's header, which has at most grown. */
bool recording_is_at(const struct recording *recording, const char *path);

/*
 * For a handler of SIGBUS. If ADDRESS lies in the file of any recording, that has now changed, and the
 * access can be repeated.
 */
bool recording_take_fault(const void *address);

/* False for a stream without a trace. */
bool recording_can_rewind(const struct recording *recording);

/*
 * Another reader of RECORDING, at its first record, which any one thread may use. RECORDING must have been
 * read to its end once, and must outlive it. Close it with recording_close().
 */
struct recording *recording_fork(const struct recording *recording);

/* Starts again at the first record. Ordinals repeat. */
void recording_rewind(struct recording *recording);
