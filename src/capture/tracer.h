/* Follows a program's threads and children, one at a time in user space. Only for x86-64 hosts. */
#pragma once

#include "capture/recorder.h"

struct tracer;

/* Takes over PID, which is stopped at its exec event. */
struct tracer *tracer_create(const struct capture_options *options, struct recorder *recorder, int32_t pid);

/* Traces for a moment, or until a signal handler has run. Returns false when there is no more to do. */
bool tracer_advance(struct tracer *tracer);

/* Kills the tracees that are left, fills RESULT's status and gaps, and frees TRACER. */
MUST_USE struct error *tracer_finish(struct tracer *tracer, struct capture_result *result);
