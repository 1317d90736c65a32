/* The inside of a recording, shared by the files that open it and deliver its records. */
#pragma once

#include "perfdata/counters.h"
#include "perfdata/deferred.h"
#include "perfdata/features.h"
#include "perfdata/layout.h"
#include "perfdata/off_cpu.h"
#include "perfdata/order.h"
#include "perfdata/scanner.h"

/* What was amiss in one pass over the records. */
struct tally {
    uint64_t samples, unknown_ids, unknown_types;
    uint64_t lost_chunks, lost_records, lost_samples;
    uint64_t map_timeouts, stat_counts;
    uint64_t aux_records, partial_aux, collided_aux;
};

/* Where one pass over the records stands. A zeroed one is at the start. */
struct pass {
    size_t file;         /* whose turn it is */
    uint64_t turn_start; /* its offset when the turn began */
    bool scanned;        /* every file has ended */
    struct order order;
    uint64_t ordinal;
    size_t build_ids_seen; /* among the records */

    struct counter_values counters;
    struct deferred_chains deferred;
    struct off_cpu off_cpu;
    struct record ahead; /* read by recording_would_block()... */
    bool has_ahead;      /* ...if this is set */
    struct tally tally;
    bool has_guests; /* an index of IDs has named virtual machines */
    struct error *error;
};

struct recording {
    char *name, *directory;
    struct warnings *warnings;
    VEC(struct scanner) files; /* the one with the header first */
    struct file_watch *watch;
    const _Atomic(bool) *changed; /* its flag */
    struct event_table events;
    struct features features;
    struct arena arena;
    size_t header_build_ids; /* how many of the features' build IDs did not come in records */
    size_t described_events; /* how many were known when their names came, which an old pipe sends first */
    bool ordered, has_aux_trace, has_off_cpu;
    bool reworks_samples;      /* some are split, amended or held back */
    bool unfinished;           /* the header was never completed */
    struct error *header_flaw; /* reported after the records, which can be read in spite of it */
    bool forked;               /* only the files' scanners and the pass are its own */
    struct pass pass;
    uint64_t scratch[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* a record that had to be aligned or swapped */
};

/* Reads the header of the first file: its events, its features and where its records are. */
MUST_USE struct error *read_file_header(struct recording *recording);

/* Reads the records before the first sample, which in pipe mode take the place of the header. */
MUST_USE struct error *read_prelude(struct recording *recording);

/* Fills in the features, and the events' names and groups, from the sections. */
MUST_USE struct error *read_features(struct recording *recording);

/* Adds the build ID that ENTRY, a record in the host's byte order unless the reader swaps, gives. */
MUST_USE bool add_build_id(struct recording *recording, struct reader entry);

/* Takes the error that ended the scan of a file, if any. */
MUST_USE struct error *take_scan_error(struct recording *recording, struct scanner *file);
