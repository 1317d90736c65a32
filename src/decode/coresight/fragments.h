/*
 * Cuts the recorded buffers into fragments of continuous trace. The hardware starts afresh whenever the
 * kernel turns it on, and each such stretch has an AUX record; perf's AUXTRACE records hold any number of
 * them.
 */
#pragma once

#include "base/vec.h"
#include "perfdata/records.h"

enum {
    AUX_FLAG_RAW = 0x100, /* PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW, which older headers lack */
};

struct aux_fragment {
    struct bytes data;
    uint64_t offset;       /* in its buffer's stream */
    uint64_t position;     /* the size of the queue's fragments before it */
    uint64_t container;    /* file offset of the AUXTRACE record that holds it */
    uint64_t began, ended; /* ordinals of the records between which it was traced */
    int32_t cpu, pid, tid; /* whose event wrote it; each may be -1 */
    bool raw;              /* the trace of one CPU, without the formatter's frames */
    bool lost_before;      /* the buffer wrapped, so that its oldest trace was overwritten */
    bool lost_after;       /* the buffer was full, and tracing stopped */
};

/* The fragments from one of perf's AUX buffers, in order. */
struct fragment_queue {
    uint32_t index;
    int32_t cpu, tid; /* the CPU is -1 if the buffer follows a thread */
    uint64_t size;    /* of all fragments */
    VEC(struct aux_fragment) fragments;
};

/* A zeroed one is empty. */
struct fragment_table {
    VEC(struct fragment_queue) queues; /* in order of index; made by fragments_arrange() */
    VEC(struct container) containers;
    VEC(struct announcement) aux_records;
    size_t unmatched; /* AUX records whose trace is not in the file */
};

/* Takes in an AUX or AUXTRACE record. */
void fragments_observe(struct fragment_table *table, const struct record *record);

/* Makes the queues, once all records have been seen. */
void fragments_arrange(struct fragment_table *table);
void fragments_free(struct fragment_table *table);
