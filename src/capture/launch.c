#include "capture/launch.h"

#include "base/file.h"
#include "capture/proc.h"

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
    OPTIONS_TO_FOLLOW = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
                        PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT,
    OPTIONS_AFTER_EXEC = OPTIONS_BEFORE_EXEC | OPTIONS_TO_FOLLOW,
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

void launch_cancel(int32_t pid)
{
    kill(pid, SIGKILL);
    for (int status; waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);)
        ptrace(PTRACE_CONT, pid, NULL, NULL);
}

static struct error *attach(const char *program, pid_t pid, int channel, int *status)
{
    if (ptrace(PTRACE_SEIZE, pid, NULL, (long)OPTIONS_BEFORE_EXEC) == 0 && write_all(channel, "", 1) == 0)
        return await_exec(program, pid, channel, status);
    int errnum = errno;
    launch_cancel(pid);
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
    if (!options->start_at)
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

static struct error *explain_refusal(int32_t pid, int32_t tid, int errnum)
{
    uint64_t other = proc_status_number(tid, "TracerPid:", 10);
    if (other)
        return error_advise(error_new(ERROR_SYSTEM, "cannot attach to process %d: process %d is tracing it",
                                      (int)pid, (int)other),
                            "detach that first");
    struct error *error = error_errno(errnum, "cannot attach to process %d", (int)pid);
    return errnum == EPERM
               ? error_advise(error, "run as root, or as its user with kernel.yama.ptrace_scope=0")
               : error;
}

static bool is_listed(const thread_ids *threads, int32_t tid)
{
    vec_for_each (each, threads)
        if (*each == tid)
            return true;
    return false;
}

struct error *seize_process(int32_t pid, thread_ids *threads)
{
    struct error *error = NULL;
    /* Those that a seized thread starts are reported, but any other may start more meanwhile. */
    for (size_t known = SIZE_MAX; !error && known != threads->count;) {
        known = threads->count;
        thread_ids present = running_threads(pid);
        for (size_t i = 0; i < present.count && !error; i++) {
            int32_t tid = present.items[i];
            if (is_listed(threads, tid))
                continue;
            int errnum = ptrace(PTRACE_SEIZE, tid, NULL, (long)OPTIONS_TO_FOLLOW) == 0 ? 0 : errno;
            /* A thread that has ended has no memory. */
            if (!errnum)
                vec_push(threads, tid);
            else if (proc_status_number(tid, "VmSize:", 10) &&
                     proc_status_number(tid, "TracerPid:", 10) != (uint64_t)getpid())
                error = explain_refusal(pid, tid, errnum);
        }
        vec_free(&present);
    }
    return error || threads->count ? error : error_errno(ESRCH, "cannot attach to process %d", (int)pid);
}
