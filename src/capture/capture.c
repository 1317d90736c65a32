#include "capture/capture.h"

#ifdef __x86_64__
#include "capture/launch.h"
#include "capture/leave.h"
#include "capture/reports.h"
#include "capture/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

enum {
    TICK_MICROSECONDS = 200000
};

static void on_tick(int signal UNUSED)
{
}

/* Ticks end a long wait for the program, so that progress and requests to stop are noticed. */
static void set_ticking(bool on)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    struct timeval period = {.tv_usec = on ? TICK_MICROSECONDS : 0};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

/* Blocks the signals that end a capture, and returns them. Those that nohup or a shell ignores stay ignored.
 */
static sigset_t hold_stop_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, signals[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static int64_t current_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000 + now.tv_nsec / 1000) / TICK_MICROSECONDS;
}

/* Returns the signal that cut the trace short, or 0. */
static int trace(struct tracee_family *family, const sigset_t *stop_signals)
{
    const struct capture_options *options = family->tools.options;
    struct tracer tracer = {family};
    set_ticking(true);
    int stop_signal = 0;
    int64_t shown = current_tick();
    for (bool more = true; more && stop_signal <= 0;) {
        more = tracer_advance(&tracer);
        stop_signal = sigtimedwait(stop_signals, NULL, &(struct timespec){0});
        if (options->progress && current_tick() != shown) {
            shown = current_tick();
            options->progress(options->context, recorder_instruction_count(family->tools.recorder));
        }
    }
    set_ticking(false);
    return MAX(stop_signal, 0);
}

static void attach(struct tracee_family *family, int32_t pid)
{
    thread_ids threads = {0};
    struct error *error = seize_process(pid, &threads);
    if (threads.count)
        family_adopt_process(family, pid, &threads);
    vec_free(&threads);
    family->error = error_first(error, family->error);
    struct error *absence =
        !family->error && family->trigger->points ? start_points_absence(family->trigger->points) : NULL;
    if (absence)
        family_notice(family, "%s (%s); waiting for a library that has it, until Ctrl-C", absence->cause,
                      absence->remedy);
    error_free(absence);
}

/* PID is the program, which has been started, or the running process. */
static struct error *follow(struct trigger *trigger, struct recorder *recorder, int32_t pid,
                            struct capture_result *result)
{
    const struct capture_options *options = trigger->options;
    sigset_t stop_signals = hold_stop_signals();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is reported like a full disk */
    signal(SIGPIPE, SIG_IGN); /* which would leave breakpoints behind */
    struct tracee_family family = {{options, recorder}, trigger};
    emulator_init(&family.tools.emulator);
    if (!options->single_step && !host_cpu_open())
        family_notice(
            &family,
            "this system forbids memory that is writable and executable, so the capture is much slower");
    if (options->pid)
        attach(&family, pid);
    else
        family_adopt_program(&family, pid);
    int stop_signal = trace(&family, &stop_signals);
    result->status = stop_signal ? 128 + stop_signal : family.status;
    result->interrupted = stop_signal != 0;
    result->calls = trigger_call_count(trigger);
    if (options->pid)
        family_release(&family);
    else
        family_kill(&family);
    host_cpu_close();
    emulator_free(&family.tools.emulator);
    vec_free(&family.tracees);
    hashmap_free(&family.by_tid);
    return family.error ? family.error : trigger_failure(trigger);
}

static struct error *record(struct trigger *trigger, struct capture_result *result)
{
    const struct capture_options *options = trigger->options;
    /* Any thread's ID stands for its process. */
    int32_t pid = options->pid ? (int32_t)proc_status_number(options->pid, "Tgid:", 10) : 0;
    if (options->pid && !pid)
        return error_errno(ESRCH, "cannot attach to process %d", (int)options->pid);
    struct error *error = options->pid ? NULL : launch_program(options, &pid, &result->status);
    if (error)
        return error;
    struct recorder *recorder;
    error = recorder_create(options, pid, &recorder);
    if (error) {
        if (!options->pid)
            launch_cancel(pid);
        return error;
    }
    error = follow(trigger, recorder, pid, result);
    bool kept = !error || recorder_instruction_count(recorder);
    return error_first(error, recorder_finish(recorder, kept, result));
}

struct error *capture_run(const struct capture_options *options, struct capture_result *result)
{
    *result = (struct capture_result){0};
    struct trigger trigger;
    struct error *error = trigger_init(&trigger, options);
    if (error)
        return error;
    error = record(&trigger, result);
    trigger_free(&trigger);
    return error;
}
#else
struct error *capture_run(const struct capture_options *options UNUSED, struct capture_result *result)
{
    *result = (struct capture_result){0};
    return error_advise(error_new(ERROR_UNSUPPORTED, "capture works only on x86-64 machines"),
                        "record with perf here, and read the file with 'retread script'");
}
#endif
