#ifdef __x86_64__
#include "capture/cpu_time.h"

#include "capture/proc.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

enum {
    INSTRUCTIONS_PER_STEP = 100, /* which take about as long */
    /* Many programs read the clock a few times without waiting for it, so each reading counts for more. */
    INSTRUCTIONS_PER_READING = 10000,
    MOST_WATCHED = 10000000,
};

static bool is_cpu_clock(uint64_t argument)
{
    /* Those of a given process or thread are negative. */
    int32_t clock = (int32_t)argument;
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

static void see_reading(struct cpu_time_need *need)
{
    need->readings++;
    need->watched = MIN(need->readings * INSTRUCTIONS_PER_READING, (uint64_t)MOST_WATCHED);
}

void cpu_time_see_call(struct cpu_time_need *need, const struct user_regs_struct *call)
{
    uint64_t number = call->orig_rax;
    if (number == SYS_setitimer)
        need->has_timer |= (int32_t)call->rdi != ITIMER_REAL;
    else if (number == SYS_timer_create || number == SYS_clock_nanosleep)
        need->has_timer |= is_cpu_clock(call->rdi);
    else if (number == SYS_setrlimit || number == SYS_prlimit64)
        need->is_known = false;
    else if (number == SYS_times || number == SYS_getrusage ||
             (number == SYS_clock_gettime && is_cpu_clock(call->rdi)))
        see_reading(need);
}

static bool may_have_timer(int32_t tid, bool unseen)
{
    struct rlimit limit;
    if (prlimit(tid, RLIMIT_CPU, NULL, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return true;
    /* Only the handlers tell of an interval timer. */
    return unseen && (proc_has_cpu_timer(tid) || proc_lists_signal(tid, "SigCgt:", SIGVTALRM) ||
                      proc_lists_signal(tid, "SigCgt:", SIGPROF));
}

void cpu_time_see_work(struct cpu_time_need *need, int32_t tid, uint64_t count, bool unseen)
{
    if (!need->is_known)
        need->has_timer |= may_have_timer(tid, unseen);
    need->is_known = true;
    need->unpaid += need->has_timer ? count : MIN(count, need->watched);
    need->watched -= MIN(count, need->watched);
}

bool cpu_time_takes_step(struct cpu_time_need *need)
{
    if (need->unpaid < INSTRUCTIONS_PER_STEP)
        return false;
    need->unpaid -= INSTRUCTIONS_PER_STEP;
    return true;
}
#endif
