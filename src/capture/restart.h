/*
 * Some system calls fail with EINTR at any stop of a traced thread: for a signal that it ignores, which alone
 * it would never get, or because the tracer asked. These are made again, for the time that they had left.
 */
#pragma once

#include "base/util.h"

#include <sys/user.h>

/* No header exports these. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

/* A zeroed one is that of a thread in no call. */
struct call_restart {
    uint64_t entered;        /* the time of the latest call's start, or 0 if that was not seen */
    bool is_due;             /* that call is to be made again */
    uint64_t number, ip, sp; /* that tell it */
    bool is_late;            /* its timeout has started anew, and the user is yet to hear of that */
    bool is_shortened;
    uint64_t timeout; /* the argument that the program gave */
};

/* True if the kernel will back up and repeat the system call, unless a handler runs first. */
bool call_will_restart(const struct user_regs_struct *registers);

/* For a stop on the way to signals: makes a call that has failed with EINTR start again unless one is caught.
 */
void restart_interrupted_call(struct call_restart *restart, struct user_regs_struct *registers);

/* For a stop by job control, which makes such calls fail in a thread that runs alone too. */
void restart_cancel(struct call_restart *restart, struct user_regs_struct *registers);

/* For the stops at a call's start and end. The second returns true if the thread needs a stop as above. */
void restart_enter(struct call_restart *restart, int32_t tid, struct user_regs_struct *registers);
bool restart_leave(struct call_restart *restart, struct user_regs_struct *registers);
