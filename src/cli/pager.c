#include "cli/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_chosen, is_refused;

void pager_choose(bool wanted)
{
    is_refused = is_chosen ? is_refused : !wanted;
    is_chosen = true;
}

static const char *pager_command(void)
{
    const char *command = getenv("PERF_PAGER");
    if (!command)
        command = getenv("PAGER");
    if (command)
        return *command && strcmp(command, "cat") != 0 ? command : NULL;
    if (access("/usr/bin/less", X_OK) == 0)
        return "/usr/bin/less";
    return access("/usr/bin/pager", X_OK) == 0 ? "/usr/bin/pager" : NULL;
}

static volatile int terminal; /* what standard output was */

/* Closes the pager's input. */
static void end_output(void)
{
    dup2(terminal, STDOUT_FILENO);
}

static volatile pid_t awaited_pager; /* for the signal handler */

/* Ctrl-C reaches the pager too, which survives it. The shell must not get the terminal back before it ends.
 */
static void leave_after_pager(int signal_number)
{
    end_output();
    waitpid(awaited_pager, NULL, 0);
    _exit(128 + signal_number);
}

static pid_t spawn_reader(const char *command, int input)
{
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    pid_t pager;
    int failure = posix_spawn(&pager, "/bin/sh", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? 0 : pager;
}

pid_t pager_start(void)
{
    const char *command = !is_refused && isatty(STDOUT_FILENO) ? pager_command() : NULL;
    int ends[2];
    if (!command || pipe2(ends, O_CLOEXEC) != 0)
        return 0;
    /* Quit if one screen is enough, keep colours, cut long lines, and leave the text on the screen. */
    setenv("LESS", "FRSX", 0);
    pid_t pager = spawn_reader(command, ends[0]);
    if (pager) {
        int copy = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        terminal = copy < 0 ? STDERR_FILENO : copy;
        dup2(ends[1], STDOUT_FILENO);
        awaited_pager = pager;
        signal(SIGINT, leave_after_pager);
    }
    close(ends[0]);
    close(ends[1]);
    return pager;
}

void pager_finish(pid_t pager)
{
    if (!pager)
        return;
    fflush(stdout);
    end_output();
    while (waitpid(pager, NULL, 0) < 0 && errno == EINTR)
        continue;
    signal(SIGINT, SIG_DFL);
}
