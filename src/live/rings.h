/* The kernel's events that sample, and the ring buffers to which they write: one for each CPU. */
#pragma once

#include "base/hashmap.h"
#include "base/warnings.h"
#include "capture/proc.h"
#include "live/events.h"
#include "perfdata/writer.h"

struct ring_options {
    live_events events; /* they are changed to what can be had */
    uint64_t frequency;
    bool call_chains;
    bool waits_for_exec;
    const thread_ids *threads; /* with those that they start; NULL for the whole machine */
    struct warnings *warnings;
};

struct ring {
    int fd;
    struct perf_event_mmap_page *page;
    size_t size; /* of all that is mapped */
};

/* A zeroed one is empty. */
struct rings {
    VEC(struct ring) list;
    VEC(int) fds;
    struct hashmap event_of; /* one more than its index, by the kernel's ID */
    bool lacks_pmu, lacks_kernel;
};

/* RINGS needs closing even if this fails. */
MUST_USE struct error *rings_open(struct rings *rings, struct ring_options *options);
void rings_close(struct rings *rings);

/* Moves the records that the kernel has written to WRITER. Their ID becomes one more than their event's
 * index. */
void rings_drain(struct rings *rings, struct writer *writer, struct text *scratch);
