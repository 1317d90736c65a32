/* Runs library code that damaged input may crash or hang, so that the program goes on. */
#pragma once

#include "base/util.h"

enum guard_result {
    GUARD_ENDED,       /* by finishing or by crashing */
    GUARD_TIMED_OUT,   /* it used a second of processor time without a report */
    GUARD_UNAVAILABLE, /* no process could be made */
};

/* Calls WORK in a child process, and counts how often it called guard_report(), however it ended. */
enum guard_result guard_run(void (*work)(void *context, int fd), void *context, size_t *reports);
void guard_report(int fd);

/*
 * Calls WORK in this thread. If it divides by zero or reads memory that is not there, it is abandoned and the
 * result is false, so it must hold no lock at such a point.
 */
bool guard_call(void (*work)(void *context), void *context);

/* SIZE zeroed bytes, a multiple of 64 KiB. A read that runs off either end faults. */
uint8_t *guard_map_fenced(size_t size);
void guard_unmap_fenced(uint8_t *start, size_t size);
