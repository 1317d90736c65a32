#include "cli/janitor.h"

#include "base/vec.h"
#include "input/private_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct janitor {
    pid_t pid;
    int lifeline; /* it starts work when this pipe is closed */
};

/* Each holds the lifelines of those before it, so they finish from the last back. */
static VEC(struct janitor) janitors;

/* Not even SIGKILL keeps the pipe open, and a signal to the whole process group does not reach a new session.
 */
static _Noreturn void clean_up_afterwards(const char *path, const int pipe_ends[2])
{
    setsid();
    close(pipe_ends[1]);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != pipe_ends[0])
            close(fd);
    char byte;
    while (read(pipe_ends[0], &byte, 1) < 0 && errno == EINTR)
        continue;
    private_directory_remove(path);
    _exit(0);
}

int janitor_start(const char *path)
{
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t janitor = fork();
    int failure = janitor < 0 ? errno : 0;
    if (janitor == 0)
        clean_up_afterwards(path, pipe_ends);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(pipe_ends[0]);
    if (failure)
        close(pipe_ends[1]);
    else
        vec_push(&janitors, (struct janitor){janitor, pipe_ends[1]});
    return failure;
}

void janitor_dismiss(void)
{
    while (janitors.count) {
        const struct janitor *janitor = &janitors.items[--janitors.count];
        close(janitor->lifeline);
        while (waitpid(janitor->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    vec_free(&janitors);
}
