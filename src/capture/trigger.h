/* Decides when a thread that runs freely starts to be traced. Only for x86-64 hosts. */
#pragma once

#include "capture/process_images.h"
#include "capture/start_points.h"
#include "capture/tracee.h"

struct trigger {
    const struct capture_options *options;
    struct process_images *images;
    struct unwinder *unwinder;
    struct start_points *points; /* NULL if everything is traced */
    uint64_t reached;            /* times that a thread has come to one */
};

MUST_USE struct error *trigger_init(struct trigger *trigger, const struct capture_options *options);
void trigger_free(struct trigger *trigger);

/* How many calls have been or are being traced. */
static inline uint64_t trigger_call_count(const struct trigger *trigger)
{
    return trigger->reached - MIN(trigger->reached, trigger->options->after);
}

/* True once the last call that is to be traced has started. */
static inline bool trigger_is_spent(const struct trigger *trigger)
{
    return trigger->points && trigger_call_count(trigger) == trigger->options->count;
}

/* Puts breakpoints in the code that TRACEE has mapped now; or takes them out if the trigger is spent. While
 * a thread of its process is unseen, it only looks for their places. */
void trigger_plant(struct trigger *trigger, struct tracee *tracee);

/* Starts to trace a free TRACEE that has met BREAKPOINT, or gets it past that. */
void trigger_take_breakpoint(struct trigger *trigger, struct tracee *tracee, struct breakpoint breakpoint);

/* Starts to trace a ready TRACEE where it is, with its callers. With a BREAKPOINT, only up to its return. */
void trigger_start(struct trigger *trigger, struct tracee *tracee, const struct breakpoint *breakpoint);

/* Why no call was traced, or NULL if one was. */
MUST_USE struct error *trigger_failure(struct trigger *trigger);
