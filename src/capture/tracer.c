#ifdef __x86_64__
#include "capture/tracer.h"

#include "capture/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STOPS_PER_TURN = 200,
    STOPS_PER_ADVANCE = 1000,
    SYSCALL_STOP = SIGTRAP | 0x80,
    CODE_SEGMENT_64_BIT = 0x33,
};

struct tracer {
    const struct capture_options *options;
    struct recorder *recorder;
    int32_t program;
    int status; /* the program's, once it has ended */
    uint64_t gaps;
    struct error *error;

    VEC(struct tracee *) tracees;
    struct hashmap tracees_by_tid;
    size_t turn;            /* the index of the tracee whose turn it is */
    unsigned turn_left;     /* stops */
    struct tracee *awaited; /* nothing else is resumed until this one stops */
};

static struct tracee *find_tracee(const struct tracer *tracer, int32_t tid)
{
    return hashmap_get(&tracer->tracees_by_tid, (uint64_t)tid);
}

static struct tracee *add_tracee(struct tracer *tracer, int32_t tid, enum tracee_state state)
{
    struct tracee *tracee = xmalloc(sizeof(*tracee));
    *tracee =
        (struct tracee){.thread = {.pid = tid, .tid = tid}, .recorder = tracer->recorder, .state = state};
    vec_push(&tracer->tracees, tracee);
    hashmap_put(&tracer->tracees_by_tid, (uint64_t)tid, tracee);
    return tracee;
}

static void remove_tracee(struct tracer *tracer, struct tracee *tracee)
{
    tracee_abandon(tracee);
    if (tracee->memory)
        recorder_exit(tracer->recorder, &tracee->thread);
    tracee_memory_release(tracee->memory);
    tracer->gaps += tracee->gaps;
    if (tracer->awaited == tracee)
        tracer->awaited = NULL;
    hashmap_remove(&tracer->tracees_by_tid, (uint64_t)tracee->thread.tid);
    vec_for_each (slot, &tracer->tracees)
        if (*slot == tracee)
            *slot = tracer->tracees.items[--tracer->tracees.count];
    free(tracee);
}

static void fail(struct tracer *tracer, struct error *error)
{
    tracer->error = error_first(tracer->error, error);
}

static int32_t event_tid(const struct tracee *tracee)
{
    unsigned long tid = 0;
    ptrace(PTRACE_GETEVENTMSG, tracee->thread.tid, NULL, &tid);
    return (int32_t)tid;
}

static void on_new_tracee(struct tracer *tracer, struct tracee *parent)
{
    int32_t tid = event_tid(parent);
    if (!tid)
        return;
    uint64_t flags = syscall_clone_flags(parent);
    struct tracee *child = find_tracee(tracer, tid);
    if (child)
        tracee_left_kernel(child);
    else
        child = add_tracee(tracer, tid, TRACEE_STARTING);
    child->thread.pid = flags & CLONE_THREAD ? parent->thread.pid : tid;
    child->thread.parent_pid = parent->thread.pid;
    child->thread.parent_tid = parent->thread.tid;
    recorder_fork(tracer->recorder, &parent->thread, &child->thread);
    if (flags & CLONE_VM) {
        child->memory = parent->memory;
        child->memory->users++;
    } else {
        fail(tracer, tracee_memory_fork(parent->memory, tid, &child->memory));
    }
}

static void on_exec(struct tracer *tracer, struct tracee *tracee)
{
    /* Whichever thread called exec now has the leader's ID, and neither is reported as gone. */
    struct tracee *caller = find_tracee(tracer, event_tid(tracee));
    if (caller && caller != tracee)
        remove_tracee(tracer, caller);
    tracee_abandon(tracee);
    tracee->signal = 0;
    tracee->trap_pending = false;

    tracee_left_kernel(tracee);
    if (tracee->state == TRACEE_READY && tracee->registers.cs != CODE_SEGMENT_64_BIT) {
        char name[PROC_NAME_SIZE];
        proc_thread_name(tracee->thread.tid, name);
        fail(tracer,
             error_new(ERROR_UNSUPPORTED,
                       "cannot trace %s: it is a 32-bit program, and capture follows only x86-64", name));
        return;
    }
    struct tracee_memory *memory = NULL;
    fail(tracer, tracee_memory_create(tracee->thread.tid, !tracer->options->single_step, &memory));
    if (!memory)
        return;
    tracee_memory_release(tracee->memory);
    tracee->memory = memory;
    syscall_record_exec(tracee);
    tracee_continue_in_kernel(tracee);
}

static void on_syscall_stop(struct tracer *tracer, struct tracee *tracee)
{
    if (tracee->state == TRACEE_IN_KERNEL) {
        syscall_end(tracee);
        tracee_left_kernel(tracee);
        return;
    }
    tracee_entered_kernel(tracee);
    /* At the limit the call is not part of the trace, so it must not happen. */
    if (tracee->state != TRACEE_READY || recorder_is_full(tracer->recorder))
        return;
    if (syscall_begin(tracee))
        tracer->awaited = tracee;
    tracee_continue_in_kernel(tracee);
}

static void on_job_control(struct tracee *tracee, int signal)
{
    tracee_stopped_by_job_control(tracee);
    if (signal != SIGTRAP && tracee->state == TRACEE_READY) {
        tracee->state = TRACEE_SUSPENDED;
        ptrace(PTRACE_LISTEN, tracee->thread.tid, NULL, NULL);
    }
}

static void on_end(struct tracer *tracer, int32_t tid, int status)
{
    if (tid == tracer->program) {
        tracer->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        tracer->program = 0;
    }
    struct tracee *tracee = find_tracee(tracer, tid);
    if (tracee)
        remove_tracee(tracer, tracee);
}

static void on_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    if (tracer->awaited == tracee)
        tracer->awaited = NULL;
    switch (status >> 16) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        on_new_tracee(tracer, tracee);
        tracee_continue_in_kernel(tracee);
        break;
    case PTRACE_EVENT_EXEC:
        on_exec(tracer, tracee);
        break;
    case PTRACE_EVENT_STOP:
        on_job_control(tracee, WSTOPSIG(status));
        break;
    default:
        if (WSTOPSIG(status) == SYSCALL_STOP)
            on_syscall_stop(tracer, tracee);
        else
            tracee_stopped_by_signal(tracee, WSTOPSIG(status));
    }
}

/* Takes one report from the kernel. Returns false if there was none. */
static bool take_report(struct tracer *tracer, int flags)
{
    int status;
    int32_t tid = waitpid(-1, &status, __WALL | flags);
    /* A tracee that was killed before its parent reported it has no end left to report. */
    while (tid < 0 && errno == ECHILD && tracer->tracees.count)
        remove_tracee(tracer, tracer->tracees.items[0]);
    if (tid <= 0)
        return false;
    struct tracee *tracee = find_tracee(tracer, tid);
    if (!WIFSTOPPED(status))
        on_end(tracer, tid, status);
    else if (tracee)
        on_stop(tracer, tracee, status);
    else
        add_tracee(tracer, tid, TRACEE_UNCLAIMED);
    return true;
}

/* The ready tracee whose turn it is, or NULL. */
static struct tracee *choose_tracee(struct tracer *tracer)
{
    if (tracer->turn_left && tracer->turn < tracer->tracees.count &&
        tracer->tracees.items[tracer->turn]->state == TRACEE_READY) {
        tracer->turn_left--;
        return tracer->tracees.items[tracer->turn];
    }
    /* waitpid() favours some tracees, so a busy one could hide for ever that another's system call is over.
     */
    while (tracer->tracees.count > 1 && take_report(tracer, WNOHANG))
        continue;
    tracer->turn_left = STOPS_PER_TURN;
    for (size_t i = 0; i < tracer->tracees.count && !tracer->error; i++) {
        tracer->turn = (tracer->turn + 1) % tracer->tracees.count;
        if (tracer->tracees.items[tracer->turn]->state == TRACEE_READY)
            return tracer->tracees.items[tracer->turn];
    }
    return NULL;
}

static bool is_done(const struct tracer *tracer)
{
    /* Only a tracee whose parent was killed while starting it stays unclaimed. */
    bool alive = false;
    for (size_t i = 0; i < tracer->tracees.count && !alive; i++)
        alive = tracer->tracees.items[i]->state != TRACEE_UNCLAIMED;
    return !alive || tracer->error || recorder_is_full(tracer->recorder);
}

bool tracer_advance(struct tracer *tracer)
{
    for (int i = 0; i < STOPS_PER_ADVANCE && !is_done(tracer); i++) {
        struct tracee *tracee = tracer->awaited ? NULL : choose_tracee(tracer);
        if (tracee) {
            tracee_resume(tracee);
            tracer->awaited = tracee->state == TRACEE_IN_KERNEL ? NULL : tracee;
        }
        if (is_done(tracer) || !take_report(tracer, 0))
            break;
    }
    return !is_done(tracer);
}

struct tracer *tracer_create(const struct capture_options *options, struct recorder *recorder, int32_t pid)
{
    struct tracer *tracer = xmalloc(sizeof(*tracer));
    *tracer = (struct tracer){.options = options, .recorder = recorder, .program = pid};
    struct tracee *tracee = add_tracee(tracer, pid, TRACEE_IN_KERNEL);
    tracee->thread.parent_pid = tracee->thread.parent_tid = getpid();
    on_exec(tracer, tracee);
    return tracer;
}

struct error *tracer_finish(struct tracer *tracer, struct capture_result *result)
{
    result->status = tracer->status;
    vec_for_each (tracee, &tracer->tracees)
        kill((*tracee)->thread.tid, SIGKILL);
    while (tracer->tracees.count) {
        int status;
        int32_t tid = waitpid(-1, &status, __WALL);
        if (tid > 0 && WIFSTOPPED(status))
            kill(tid, SIGKILL);
        else if (tid > 0)
            on_end(tracer, tid, status);
        else if (errno != EINTR)
            remove_tracee(tracer, tracer->tracees.items[0]);
    }
    result->gaps = tracer->gaps;
    struct error *error = tracer->error;
    vec_free(&tracer->tracees);
    hashmap_free(&tracer->tracees_by_tid);
    free(tracer);
    return error;
}
#endif
