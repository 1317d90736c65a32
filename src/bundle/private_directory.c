#include "bundle/private_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OPEN_DIRECTORIES = 16
};

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    remove(path);
    return 0;
}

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
    nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    _exit(0);
}

static int start_janitor(struct private_directory *directory, const char *path)
{
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    directory->janitor = fork();
    int failure = directory->janitor < 0 ? errno : 0;
    if (directory->janitor == 0)
        clean_up_afterwards(path, pipe_ends);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(pipe_ends[0]);
    directory->lifeline = pipe_ends[1];
    if (failure)
        close(pipe_ends[1]);
    return failure;
}

struct error *private_directory_create(struct private_directory *directory)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *path = xasprintf("%s/retread.XXXXXX", parent);
    int failure = mkdtemp(path) ? 0 : errno;
    if (!failure && (failure = start_janitor(directory, path)))
        rmdir(path);
    if (failure) {
        free(path);
        return error_errno(failure, "cannot make a temporary directory in %s (set TMPDIR to another place)",
                           parent);
    }
    directory->path = path;
    return NULL;
}

void private_directory_remove(struct private_directory *directory)
{
    if (!directory->path)
        return;
    close(directory->lifeline);
    while (waitpid(directory->janitor, NULL, 0) < 0 && errno == EINTR)
        continue;
    free(directory->path);
    directory->path = NULL;
}
