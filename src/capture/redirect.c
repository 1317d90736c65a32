#ifdef __x86_64__
#include "capture/redirect.h"

#include "capture/proc.h"

#include <signal.h>
#include <sys/ptrace.h>

/* Only these are surely not meant for one thread. */
static bool is_for_process(const siginfo_t *info)
{
    const int signal = info->si_signo;
    if (info->si_code == SI_USER)
        return signal != SIGPIPE && signal != SIGXFSZ && signal != SIGTRAP;
    return info->si_code == SI_KERNEL && (signal == SIGALRM || signal == SIGINT || signal == SIGQUIT ||
                                          signal == SIGHUP || signal == SIGWINCH || signal == SIGTSTP);
}

bool redirect_signal(struct redirected_signals *signals, int32_t leader, int32_t tid, int signal)
{
    siginfo_t info;
    if (signal >= STANDARD_SIGNALS || ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) != 0 ||
        !is_for_process(&info) || !proc_lists_signal(leader, "SigCgt:", signal) ||
        proc_lists_signal(leader, "SigBlk:", signal) || tgkill(leader, leader, signal) != 0)
        return false;
    signals->senders[signal].is_due = true;
    signals->senders[signal].code = info.si_code;
    signals->senders[signal].pid = info.si_pid;
    signals->senders[signal].uid = info.si_uid;
    return true;
}

void redirect_arrive(struct redirected_signals *signals, int32_t leader, int signal)
{
    siginfo_t info;
    if (signal >= STANDARD_SIGNALS || !signals->senders[signal].is_due ||
        ptrace(PTRACE_GETSIGINFO, leader, NULL, &info) != 0 || info.si_code != SI_TKILL)
        return;
    signals->senders[signal].is_due = false;
    info.si_code = signals->senders[signal].code;
    info.si_pid = signals->senders[signal].pid;
    info.si_uid = signals->senders[signal].uid;
    ptrace(PTRACE_SETSIGINFO, leader, NULL, &info);
}
#endif
