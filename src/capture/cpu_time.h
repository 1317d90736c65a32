/*
 * The CPU time of the instructions that the tracer does for a thread is the tracer's. A process that waits
 * for its own to pass is therefore stepped for about half of the time. Only for x86-64 hosts.
 */
#pragma once

#include "base/util.h"

#include <sys/user.h>

/* A zeroed one is that of a new process. */
struct cpu_time_need {
    bool has_timer; /* or a limit */
    bool is_known;  /* that has been looked for */
    uint64_t readings;
    uint64_t watched; /* instructions for which the readings so far count */
    uint64_t unpaid;  /* instructions for which steps are yet to be made */
};

/* Takes note of the system CALL that is being entered. */
void cpu_time_see_call(struct cpu_time_need *need, const struct user_regs_struct *call);

/* Takes note of COUNT instructions that were done for TID, some of whose system calls may have gone UNSEEN.
 */
void cpu_time_see_work(struct cpu_time_need *need, int32_t tid, uint64_t count, bool unseen);

/* True if the thread is to do its next instruction itself. */
bool cpu_time_takes_step(struct cpu_time_need *need);
