#include "capture/launch.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    /* A preloaded library or a sanitizer may start a thread after fork; if traced, it would hold up exec. */
    OPTIONS_BEFORE_EXEC = PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC,
    OPTIONS_AFTER_EXEC = OPTIONS_BEFORE_EXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
                         PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE,
};

/* Tracer and program take turns, and waking another CPU for each would cost more than the turn. */
static void stay_on_this_cpu(void)
{
    int cpu = sched_getcpu();
    if (cpu < 0 || cpu >= CPU_SETSIZE)
        return;
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

void become_program(char *const *command, int channel)
{
    char go;
    if (read(channel, &go, 1) != 1)
        _exit(STATUS_CANNOT_RUN);
    execvp(command[0], command);
    int errnum = errno;
    _exit(write_all(channel, &errnum, sizeof(errnum)) || errnum != ENOENT ? STATUS_CANNOT_RUN
                                                                          : STATUS_NOT_FOUND);
}

static struct error *await_exec(const char *program, pid_t pid, int channel, int *status)
{
    int stop = 0;
    while (waitpid(pid, &stop, 0) == pid && WIFSTOPPED(stop)) {
        if (stop >> 16 == PTRACE_EVENT_EXEC) {
            ptrace(PTRACE_SETOPTIONS, pid, NULL, (long)OPTIONS_AFTER_EXEC);
            return NULL;
        }
        ptrace(PTRACE_CONT, pid, NULL, (long)(stop >> 16 ? 0 : WSTOPSIG(stop)));
    }
    *status = WIFEXITED(stop) ? WEXITSTATUS(stop) : 128 + WTERMSIG(stop);
    int errnum;
    if (read(channel, &errnum, sizeof(errnum)) != sizeof(errnum))
        errnum = EINTR;
    return error_errno(errnum, "cannot run %s", program);
}

static struct error *attach(const char *program, pid_t pid, int channel, int *status)
{
    if (ptrace(PTRACE_SEIZE, pid, NULL, (long)OPTIONS_BEFORE_EXEC) == 0 && write_all(channel, "", 1) == 0)
        return await_exec(program, pid, channel, status);
    int errnum = errno;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return error_errno(
        errnum, "cannot trace %s (is kernel.yama.ptrace_scope above 1, or is retread itself being traced?)",
        program);
}

struct error *launch_program(const struct capture_options *options, int32_t *pid, int *status)
{
    const char *program = options->command[0];
    /* The program inherits this. Asking for every bit reads the present setting. */
    if (options->no_aslr && personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE) < 0)
        return error_errno(errno,
                           "--no-aslr cannot turn address randomisation off (containers often forbid it)");
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
        return error_errno(errno, "cannot start %s", program);
    stay_on_this_cpu();
    *pid = fork();
    if (*pid == 0) {
        close(channel[0]);
        become_program(options->command, channel[1]);
    }
    struct error *error = *pid < 0 ? error_errno(errno, "cannot start %s", program) : NULL;
    close(channel[1]);
    if (!error)
        error = attach(program, *pid, channel[0], status);
    close(channel[0]);
    return error;
}
