/* A line on standard error that shows how far long work has come. Not thread-safe. */
#pragma once

#include "base/util.h"

struct progress {
    const char *activity; /* such as "reading" */
    bool enabled, shown;
    uint64_t start_ns, next_ns; /* when the work began, and when to draw again */
};

/* It is drawn only if standard error is a terminal and standard output is not, and not in the first 0.5 s. */
struct progress progress_start(const char *activity);

/* PROGRESS is a struct progress, so that this fits pipeline_options. FRACTION is 0 if it is not known. */
void progress_update(void *progress, double fraction);

/* Wipes the line. */
void progress_finish(struct progress *progress);
