#include "fields/tracepoint_guard.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEADLOCK_SECONDS = 20,
    TRIAL_STACK_SIZE = 1 << 20, /* less than any thread has that repeats what the child did */
    FENCE_SIZE = 64 << 10,      /* the largest page */
};

/* Signal handlers belong to the whole process, so their state is global. */
static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
static struct sigaction earlier_actions[ARRAY_SIZE(faults)];
static _Thread_local sigjmp_buf *volatile way_out;

static void on_fault(int number, siginfo_t *info, void *interrupted)
{
    bool sent = info->si_code <= 0;
    if (way_out && !sent) {
        /* sigsetjmp() could save the mask, but only with a system call for each sample. */
        pthread_sigmask(SIG_SETMASK, &((ucontext_t *)interrupted)->uc_sigmask, NULL);
        siglongjmp(*way_out, 1);
    }
    /* Not ours. If no earlier handler wants it, a fault repeats itself on return. */
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        if (faults[i] == number && (earlier_actions[i].sa_flags & SA_SIGINFO)) {
            earlier_actions[i].sa_sigaction(number, info, interrupted);
            return;
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigaction(faults[i], &earlier_actions[i], NULL);
    if (sent)
        raise(number);
}

static void install_handlers(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigaction(faults[i], &action, &earlier_actions[i]);
}

static void catch_faults(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
}

bool guard_call(void (*work)(void *context), void *context)
{
    catch_faults();
    sigjmp_buf place;
    if (sigsetjmp(place, 0)) {
        way_out = NULL;
        return false;
    }
    way_out = &place;
    work(context);
    way_out = NULL;
    return true;
}

uint8_t *guard_map_fenced(size_t size)
{
    uint8_t *all = mmap(NULL, FENCE_SIZE + size + FENCE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || mprotect(all + FENCE_SIZE, size, PROT_READ | PROT_WRITE) != 0)
        out_of_memory();
    return all + FENCE_SIZE;
}

void guard_unmap_fenced(uint8_t *start, size_t size)
{
    munmap(start - FENCE_SIZE, FENCE_SIZE + size + FENCE_SIZE);
}

static void start_timers(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = 1}, NULL);
    alarm(DEADLOCK_SECONDS);
}

void guard_report(int fd)
{
    if (write_all(fd, "", 1))
        _exit(1);
    start_timers();
}

/* Whatever befalls the child must leave no message and no core file. */
static void become_expendable(void)
{
    static const int fatal[] = {SIGABRT, SIGPROF, SIGALRM};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        signal(fatal[i], SIG_DFL);
    catch_faults();
    memset(earlier_actions, 0, sizeof(earlier_actions));
    prctl(PR_SET_DUMPABLE, 0);
    setrlimit(RLIMIT_STACK, &(struct rlimit){TRIAL_STACK_SIZE, TRIAL_STACK_SIZE});
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    start_timers();
}

enum guard_result guard_run(void (*work)(void *context, int fd), void *context, size_t *reports)
{
    *reports = 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return GUARD_UNAVAILABLE;
    pid_t child = fork();
    if (child == 0) {
        become_expendable();
        work(context, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    char bytes[4096];
    for (ssize_t count; (count = read(ends[0], bytes, sizeof(bytes))) > 0 || (count < 0 && errno == EINTR);)
        *reports += (size_t)MAX(count, 0);
    close(ends[0]);
    if (child < 0)
        return GUARD_UNAVAILABLE;
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    bool slow = WIFSIGNALED(status) && (WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM);
    return slow ? GUARD_TIMED_OUT : GUARD_ENDED;
}
