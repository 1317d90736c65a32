#include "live/sampling.h"

#include "base/file.h"
#include "capture/launch.h"
#include "live/running.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUND_MS = 100,
    PIPE_BYTES = 1 << 20,
    ROUNDS_OF_GRACE = 20, /* for a program to end when it is asked to */
};

struct sampling {
    struct rings rings;
    struct writer *writer;
    int pipe[2];
    int32_t pid, child; /* either may be 0 */
    int pidfd;          /* of the process, or -1 */
    pthread_t thread;
    bool has_thread;
};

/* Without the terminal, it also gets a process group of its own, so that its children can be ended with it.
 */
static void prepare_child(const struct sampling_options *options)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (!options->silences_program)
        return;
    setpgid(0, 0);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(null, fd);
}

/* The exit status of the program as a shell reports it, or -1 while it runs. It is left to be waited for. */
static int program_status(const struct sampling *sampling, int flags)
{
    siginfo_t child = {0};
    if (waitid(P_PID, (id_t)sampling->child, &child, WEXITED | WNOWAIT | flags) != 0)
        return 0;
    return !child.si_pid ? -1 : child.si_code == CLD_EXITED ? child.si_status : 128 + child.si_status;
}

static struct error *open_on_program(struct sampling *sampling, struct sampling_options *options, int *status)
{
    int channel[2], errnum;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
        return error_errno(errno, "cannot start %s", options->command[0]);
    pid_t child = fork();
    if (!child) {
        close(channel[0]);
        prepare_child(options);
        become_program(options->command, channel[1]);
    }
    struct error *error = child < 0 ? error_errno(errno, "cannot start %s", options->command[0]) : NULL;
    close(channel[1]);
    sampling->child = MAX(child, 0);
    struct ring_options rings = options->rings;
    rings.threads = &(thread_ids){&sampling->child, 1};
    rings.waits_for_exec = true;
    error = error ? error : rings_open(&sampling->rings, &rings);
    if (!error && !write_all(channel[0], "", 1) &&
        read(channel[0], &errnum, sizeof(errnum)) == sizeof(errnum)) {
        error = error_errno(errnum, "cannot run %s", options->command[0]);
        *status = program_status(sampling, 0);
    }
    close(channel[0]);
    return error;
}

static struct error *open_on_process(struct sampling *sampling, const struct sampling_options *options)
{
    thread_ids threads = options->pid ? running_threads(options->pid) : (thread_ids){0};
    if (options->pid && !threads.count)
        return error_new(ERROR_USAGE, "there is no process %d", options->pid);
    struct ring_options rings = options->rings;
    rings.threads = options->pid ? &threads : NULL;
    struct error *error = rings_open(&sampling->rings, &rings);
    vec_free(&threads);
    return error;
}

static void describe_stream(struct writer *writer, const live_events *events)
{
    for (uint64_t id = 1; id <= events->count; id++) {
        char *name = live_event_name(&events->items[id - 1]);
        writer_add_event(writer, &events->items[id - 1].attr, name, &id, 1);
        free(name);
    }
    struct utsname system;
    if (uname(&system) == 0) {
        put_feature_string(writer_feature(writer, FEATURE_HOSTNAME), system.nodename);
        put_feature_string(writer_feature(writer, FEATURE_OSRELEASE), system.release);
        put_feature_string(writer_feature(writer, FEATURE_ARCH), system.machine);
    }
}

/* A process that nobody has waited for yet still takes signals. */
static bool target_has_ended(const struct sampling *sampling)
{
    if (sampling->child)
        return program_status(sampling, WNOHANG) >= 0;
    return sampling->pid && (poll(&(struct pollfd){sampling->pidfd, POLLIN}, 1, 0) > 0 ||
                             (kill(sampling->pid, 0) != 0 && errno == ESRCH));
}

/* Even a round without records is written, as the reader holds back those of the last two. */
static void *copy_rounds(void *context)
{
    struct sampling *sampling = context;
    struct writer *writer = sampling->writer;
    write_running_kernel(writer);
    if (!sampling->child)
        write_running_processes(writer, sampling->pid);
    VEC(struct pollfd) watched = {0};
    vec_for_each (ring, &sampling->rings.list)
        vec_push(&watched, (struct pollfd){ring->fd, POLLIN});
    CLEANUP(text_free) struct text scratch = {0};
    for (bool has_ended = false; !has_ended && !writer_has_failed(writer);) {
        has_ended = target_has_ended(sampling);
        rings_drain(&sampling->rings, writer, &scratch);
        writer_record(writer, PERF_RECORD_FINISHED_ROUND, 0, NULL, 0, NULL);
        writer_flush(writer);
        poll(watched.items, watched.count, has_ended ? 0 : ROUND_MS);
        vec_for_each (ring, &watched)
            ring->fd = ring->revents & POLLHUP ? -1 : ring->fd;
    }
    vec_free(&watched);
    /* It can only have failed because its reader has gone. */
    error_free(writer_finish(writer));
    close(sampling->pipe[1]);
    return NULL;
}

static struct error *start_thread(struct sampling *sampling, const live_events *events)
{
    if (pipe2(sampling->pipe, O_CLOEXEC) != 0)
        return error_errno(errno, "cannot make a pipe for the samples");
    fcntl(sampling->pipe[1], F_SETPIPE_SZ, PIPE_BYTES);
    sampling->writer = writer_create_stream(sampling->pipe[1], "the samples");
    describe_stream(sampling->writer, events);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&sampling->thread, NULL, copy_rounds, sampling);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sampling->has_thread = !failure;
    return failure ? error_errno(failure, "cannot start a thread for the samples") : NULL;
}

struct error *sampling_start(struct sampling_options *options, struct sampling **result, int *status)
{
    struct sampling *sampling = *result = xcalloc(1, sizeof(*sampling));
    sampling->pid = options->pid;
    sampling->pidfd = options->pid ? (int)syscall(SYS_pidfd_open, options->pid, 0) : -1;
    struct error *error =
        options->command ? open_on_program(sampling, options, status) : open_on_process(sampling, options);
    if (error || (error = start_thread(sampling, &options->rings.events))) {
        sampling_stop(sampling);
        *result = NULL;
        return error;
    }
    if (sampling->rings.lacks_pmu)
        warnings_add(options->rings.warnings, WARNING_UNSUPPORTED, NULL,
                     "this machine has no PMU that can count cycles, so cpu-clock is sampled");
    if (sampling->rings.lacks_kernel)
        warnings_add(options->rings.warnings, WARNING_LEFT_OUT,
                     "run 'sudo sysctl kernel.perf_event_paranoid=1' for the kernel too",
                     "only user space is sampled");
    return NULL;
}

int sampling_stream(const struct sampling *sampling)
{
    return sampling->pipe[0];
}

void sampling_describe(const struct sampling *sampling, struct text *out)
{
    const struct rings *rings = &sampling->rings;
    if (rings->lacks_pmu || rings->lacks_kernel)
        text_printf(out, " (%s%s%s)", rings->lacks_pmu ? "no PMU" : "",
                    rings->lacks_pmu && rings->lacks_kernel ? ", " : "",
                    rings->lacks_kernel ? "user space only" : "");
}

void sampling_describe_end(const struct sampling *sampling, struct text *out)
{
    int status = sampling && sampling->child ? program_status(sampling, WNOHANG) : 0;
    text_printf(out, status > 0 ? "Ended with status %d" : "Ended", status);
}

static int end_program(const struct sampling *sampling)
{
    int status = program_status(sampling, WNOHANG);
    pid_t target = getpgid(sampling->child) == sampling->child ? -sampling->child : sampling->child;
    kill(target, SIGTERM);
    if (status < 0) {
        for (int i = 0; i < ROUNDS_OF_GRACE * 10 && !target_has_ended(sampling); i++)
            poll(NULL, 0, ROUND_MS / 10);
        kill(sampling->child, SIGKILL);
    }
    while (waitpid(sampling->child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return MAX(status, 0);
}

int sampling_stop(struct sampling *sampling)
{
    if (!sampling)
        return 0;
    if (sampling->has_thread) {
        close(sampling->pipe[0]);
        pthread_join(sampling->thread, NULL);
    }
    rings_close(&sampling->rings);
    if (sampling->pidfd >= 0)
        close(sampling->pidfd);
    int status = sampling->child ? end_program(sampling) : 0;
    free(sampling);
    return status;
}
