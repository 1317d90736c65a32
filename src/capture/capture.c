#include "capture/capture.h"

#ifdef __x86_64__
#include "capture/launch.h"
#include "capture/tracer.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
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
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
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
static int trace(const struct capture_options *options, struct tracer *tracer, struct recorder *recorder)
{
    sigset_t stop_signals = hold_stop_signals();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is reported like a full disk */
    set_ticking(true);
    int stop_signal = 0;
    int64_t shown = current_tick();
    for (bool more = true; more && stop_signal <= 0;) {
        more = tracer_advance(tracer);
        stop_signal = sigtimedwait(&stop_signals, NULL, &(struct timespec){0});
        if (options->progress && current_tick() != shown) {
            shown = current_tick();
            options->progress(options->progress_context, recorder_instruction_count(recorder));
        }
    }
    set_ticking(false);
    return MAX(stop_signal, 0);
}

struct error *capture_run(const struct capture_options *options, struct capture_result *result)
{
    *result = (struct capture_result){0};
    int32_t pid;
    struct error *error = launch_program(options, &pid, &result->status);
    if (error)
        return error;
    struct recorder *recorder;
    error = recorder_create(options, pid, &recorder);
    if (error) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return error;
    }

    struct tracer *tracer = tracer_create(options, recorder, pid);
    int stop_signal = trace(options, tracer, recorder);
    error = tracer_finish(tracer, result);
    result->instructions = recorder_instruction_count(recorder);
    result->reached_limit = options->limit && result->instructions == options->limit;
    result->interrupted = stop_signal != 0;
    if (stop_signal)
        result->status = 128 + stop_signal;
    return error_first(error, recorder_finish(recorder));
}
#else
struct error *capture_run(const struct capture_options *options UNUSED, struct capture_result *result)
{
    *result = (struct capture_result){0};
    return error_advise(error_new(ERROR_UNSUPPORTED, "capture works only on x86-64 machines"),
                        "record with perf here, and read the file with 'retread script'");
}
#endif
