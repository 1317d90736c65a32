#include "script/tracepoint_guard.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEADLOCK_SECONDS = 20
};

static void start_timers(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = 1}, NULL);
    alarm(DEADLOCK_SECONDS);
}

void guard_report(int fd, const void *data, size_t size)
{
    if (write_all(fd, data, size))
        _exit(1);
    start_timers();
}

/* Whatever befalls the child must leave no message and no core file. */
static void become_expendable(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPROF, SIGALRM};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        signal(fatal[i], SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    start_timers();
}

enum guard_result guard_run(void (*work)(void *context, int fd), void *context, struct text *reports)
{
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
    for (ssize_t count; (count = read(ends[0], text_reserve(reports, 4096), 4096)) != 0;) {
        if (count < 0 && errno != EINTR)
            break;
        reports->size += (size_t)MAX(count, 0);
    }
    close(ends[0]);
    if (child < 0)
        return GUARD_UNAVAILABLE;
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM))
        return GUARD_TIMED_OUT;
    return status == 0 ? GUARD_FINISHED : GUARD_CRASHED;
}
