#ifdef __x86_64__
#include "capture/leave.h"

#include "capture/reports.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

void family_kill(struct tracee_family *family)
{
    family->is_leaving = true;
    if (family->program)
        kill(family->program, SIGKILL);
    /* One that is stopped on its way out takes no more signals. */
    vec_for_each (tracee, &family->tracees)
        kill((*tracee)->tid, SIGKILL);
    vec_for_each (tracee, &family->tracees)
        ptrace(PTRACE_CONT, (*tracee)->tid, NULL, NULL);
    while (family->tracees.count || family->program) {
        int status;
        int32_t tid = waitpid(-1, &status, __WALL);
        if (tid > 0 && WIFSTOPPED(status)) {
            kill(tid, SIGKILL);
            ptrace(PTRACE_CONT, tid, NULL, NULL);
        } else if (tid > 0) {
            family_take_end(family, tid, status);
        } else if (errno != EINTR) {
            family_take_report(family, WNOHANG);
        }
    }
}

/* True if a trap of the tracer's is yet to be reported, which would kill a thread that is not traced. */
static bool has_trap_to_take(const struct tracee *tracee)
{
    return tracee->trap_pending ||
           (tracee->memory->breakpoints.count && proc_lists_signal(tracee->tid, "SigPnd:", SIGTRAP) &&
            !proc_lists_signal(tracee->tid, "SigBlk:", SIGTRAP));
}

/* Detaches the tracees that are ready for it. False once no other will stop any more. */
static bool release_some(struct tracee_family *family)
{
    bool more = false;
    for (size_t i = family->tracees.count; i--;) {
        struct tracee *tracee = family->tracees.items[i];
        if (tracee->state == TRACEE_READY) {
            tracee_set_mode(tracee, MODE_FREE);
            if (!tracee->needs_pause && !has_trap_to_take(tracee)) {
                family_detach(family, tracee);
                continue;
            }
            tracee_let_run(tracee);
        } else if (tracee->state == TRACEE_IN_KERNEL && !tracee->is_awaited) {
            ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
            family_await(family, tracee);
        }
        more |= tracee->state != TRACEE_EXITING && tracee->state != TRACEE_UNCLAIMED;
    }
    return more;
}

void family_release(struct tracee_family *family)
{
    family->is_leaving = true;
    family_unplant(family);
    vec_for_each (tracee, &family->tracees)
        if ((*tracee)->state == TRACEE_RUNNING || (*tracee)->state == TRACEE_SUSPENDED)
            ptrace(PTRACE_INTERRUPT, (*tracee)->tid, NULL, NULL);
    while (release_some(family))
        family_take_report(family, 0);
    while (family->tracees.count) {
        struct tracee *tracee = family->tracees.items[0];
        ptrace(PTRACE_DETACH, tracee->tid, NULL, NULL);
        family_remove(family, tracee, true);
    }
}
#endif
