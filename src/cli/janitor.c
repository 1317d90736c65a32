#include "cli/janitor.h"

#include "input/private_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t janitor; /* not positive if there is none */
static int lifeline;  /* it starts work when this pipe is closed */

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
    janitor = fork();
    int failure = janitor < 0 ? errno : 0;
    if (janitor == 0)
        clean_up_afterwards(path, pipe_ends);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(pipe_ends[0]);
    lifeline = pipe_ends[1];
    if (failure)
        close(pipe_ends[1]);
    return failure;
}

void janitor_dismiss(void)
{
    if (janitor <= 0)
        return;
    close(lifeline);
    while (waitpid(janitor, NULL, 0) < 0 && errno == EINTR)
        continue;
    janitor = 0;
}
