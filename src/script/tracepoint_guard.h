/* Runs code that damaged input may crash or hang in a child process, so that the program goes on. */
#pragma once

#include "base/text.h"

enum guard_result {
    GUARD_FINISHED,
    GUARD_CRASHED,
    GUARD_TIMED_OUT,   /* it used a second of processor time without a report */
    GUARD_UNAVAILABLE, /* no process could be made */
};

/* Calls WORK in a child, and appends to REPORTS all that it passed to guard_report(), however it ended. */
enum guard_result guard_run(void (*work)(void *context, int fd), void *context, struct text *reports);
void guard_report(int fd, const void *data, size_t size);
