/* The events and opening records that `perf record -e intel_pt//u` writes. */
#pragma once

#include "capture/pmu_model.h"

enum pt_event {
    PT_EVENT_TRACE,
    PT_EVENT_SIDE_BAND,
    PT_EVENT_COUNT,
};

/* The ID of EVENT on CPU, which is -1 in a per-thread recording. */
static inline uint64_t pt_event_id(enum pt_event event, int32_t cpu)
{
    return 1 + event + PT_EVENT_COUNT * (uint64_t)MAX(cpu, 0);
}

/* Describes a recording of the program PID. */
void pt_header_write(const struct capture_options *options, struct writer *writer, int32_t pid);
