/*
 * A blocked write returns a short count at any stop of a traced thread. Where that would not have happened to
 * it alone, it is made to write the rest, and gets the sum. Only for x86-64 hosts.
 */
#pragma once

#include "base/util.h"

#include <sys/user.h>

/* A zeroed one is that of a thread with nothing left to write. */
struct call_remainder {
    uint64_t done;                /* bytes, while the thread is on its way to the rest or in it; else 0 */
    struct user_regs_struct call; /* as the program made it */
    bool is_final;                /* the rest has failed, so the count stands */
};

/* For a stop on the way to SIGNAL, which may be 0. */
void remainder_at_stop(struct call_remainder *remainder, int32_t tid, struct user_regs_struct *registers,
                       int signal);

/* Lets the call return its short count after all. False if there is none. */
bool remainder_cancel(struct call_remainder *remainder, struct user_regs_struct *registers);

/* For the stops at a call's start and end. The second returns true if the thread needs a stop as above. */
void remainder_enter(struct call_remainder *remainder, int32_t tid, struct user_regs_struct *registers);
bool remainder_leave(struct call_remainder *remainder, int32_t tid, struct user_regs_struct *registers);
