/*
 * Linux gives a signal for a whole process to its first thread, unless that blocks it. Under ptrace the
 * thread may be stopped just then, so that another takes the signal, and the first one's call is never
 * interrupted. Such a signal is passed on. Only for x86-64 hosts.
 */
#pragma once

#include "base/util.h"

enum {
    STANDARD_SIGNALS = 32, /* the others are queued, with data that cannot be passed on */
};

/* Who sent the signals that are on their way to a thread, by their numbers. */
struct redirected_signals {
    struct {
        bool is_due;
        int32_t code, pid;
        uint32_t uid;
    } senders[STANDARD_SIGNALS];
};

/* TID is stopped on the way to SIGNAL. True if that has been sent to LEADER, who has SIGNALS, in its place.
 */
bool redirect_signal(struct redirected_signals *signals, int32_t leader, int32_t tid, int signal);

/* LEADER is stopped on the way to SIGNAL. Gives that its true sender, if it was passed on. */
void redirect_arrive(struct redirected_signals *signals, int32_t leader, int signal);
