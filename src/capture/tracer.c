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

    VEC(struct task *) tasks;
    struct hashmap tasks_by_tid;
    size_t turn;          /* the index of the task whose turn it is */
    unsigned turn_left;   /* stops */
    struct task *awaited; /* nothing else is resumed until this one stops */
};

static struct task *find_task(const struct tracer *tracer, int32_t tid)
{
    return hashmap_get(&tracer->tasks_by_tid, (uint64_t)tid);
}

static struct task *add_task(struct tracer *tracer, int32_t tid, enum task_state state)
{
    struct task *task = xmalloc(sizeof(*task));
    *task = (struct task){.thread = {.pid = tid, .tid = tid}, .recorder = tracer->recorder, .state = state};
    vec_push(&tracer->tasks, task);
    hashmap_put(&tracer->tasks_by_tid, (uint64_t)tid, task);
    return task;
}

static void remove_task(struct tracer *tracer, struct task *task)
{
    task_abandon(task);
    if (task->space)
        recorder_exit(tracer->recorder, &task->thread);
    space_release(task->space);
    tracer->gaps += task->gaps;
    if (tracer->awaited == task)
        tracer->awaited = NULL;
    hashmap_remove(&tracer->tasks_by_tid, (uint64_t)task->thread.tid);
    vec_for_each (slot, &tracer->tasks)
        if (*slot == task)
            *slot = tracer->tasks.items[--tracer->tasks.count];
    free(task);
}

static void fail(struct tracer *tracer, struct error *error)
{
    tracer->error = error_first(tracer->error, error);
}

static int32_t event_tid(const struct task *task)
{
    unsigned long tid = 0;
    ptrace(PTRACE_GETEVENTMSG, task->thread.tid, NULL, &tid);
    return (int32_t)tid;
}

static void on_new_task(struct tracer *tracer, struct task *parent)
{
    int32_t tid = event_tid(parent);
    if (!tid)
        return;
    uint64_t flags = syscall_clone_flags(parent);
    struct task *child = find_task(tracer, tid);
    if (child)
        task_left_kernel(child);
    else
        child = add_task(tracer, tid, TASK_STARTING);
    child->thread.pid = flags & CLONE_THREAD ? parent->thread.pid : tid;
    child->thread.parent_pid = parent->thread.pid;
    child->thread.parent_tid = parent->thread.tid;
    recorder_fork(tracer->recorder, &parent->thread, &child->thread);
    if (flags & CLONE_VM) {
        child->space = parent->space;
        child->space->users++;
    } else {
        fail(tracer, space_fork(parent->space, tid, &child->space));
    }
}

static void on_exec(struct tracer *tracer, struct task *task)
{
    /* Whichever thread called exec now has the leader's ID, and neither is reported as gone. */
    struct task *caller = find_task(tracer, event_tid(task));
    if (caller && caller != task)
        remove_task(tracer, caller);
    task_abandon(task);
    task->signal = 0;
    task->trap_pending = false;

    task_left_kernel(task);
    if (task->state == TASK_READY && task->registers.cs != CODE_SEGMENT_64_BIT) {
        char name[PROC_NAME_SIZE];
        proc_thread_name(task->thread.tid, name);
        fail(tracer,
             error_new("cannot trace %s: it is a 32-bit program, and capture follows only x86-64", name));
        return;
    }
    struct space *space = NULL;
    fail(tracer, space_create(task->thread.tid, !tracer->options->single_step, &space));
    if (!space)
        return;
    space_release(task->space);
    task->space = space;
    syscall_record_exec(task);
    task_continue_in_kernel(task);
}

static void on_syscall_stop(struct tracer *tracer, struct task *task)
{
    if (task->state == TASK_IN_KERNEL) {
        syscall_end(task);
        task_left_kernel(task);
        return;
    }
    task_entered_kernel(task);
    /* At the limit the call is not part of the trace, so it must not happen. */
    if (task->state != TASK_READY || recorder_is_full(tracer->recorder))
        return;
    if (syscall_begin(task))
        tracer->awaited = task;
    task_continue_in_kernel(task);
}

static void on_job_control(struct task *task, int signal)
{
    task_stopped_by_job_control(task);
    if (signal != SIGTRAP && task->state == TASK_READY) {
        task->state = TASK_SUSPENDED;
        ptrace(PTRACE_LISTEN, task->thread.tid, NULL, NULL);
    }
}

static void on_end(struct tracer *tracer, int32_t tid, int status)
{
    if (tid == tracer->program) {
        tracer->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        tracer->program = 0;
    }
    struct task *task = find_task(tracer, tid);
    if (task)
        remove_task(tracer, task);
}

static void on_stop(struct tracer *tracer, struct task *task, int status)
{
    if (tracer->awaited == task)
        tracer->awaited = NULL;
    switch (status >> 16) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        on_new_task(tracer, task);
        task_continue_in_kernel(task);
        break;
    case PTRACE_EVENT_EXEC:
        on_exec(tracer, task);
        break;
    case PTRACE_EVENT_STOP:
        on_job_control(task, WSTOPSIG(status));
        break;
    default:
        if (WSTOPSIG(status) == SYSCALL_STOP)
            on_syscall_stop(tracer, task);
        else
            task_stopped_by_signal(task, WSTOPSIG(status));
    }
}

/* Takes one report from the kernel. Returns false if there was none. */
static bool take_report(struct tracer *tracer, int flags)
{
    int status;
    int32_t tid = waitpid(-1, &status, __WALL | flags);
    /* A task that was killed before its parent reported it has no end left to report. */
    while (tid < 0 && errno == ECHILD && tracer->tasks.count)
        remove_task(tracer, tracer->tasks.items[0]);
    if (tid <= 0)
        return false;
    struct task *task = find_task(tracer, tid);
    if (!WIFSTOPPED(status))
        on_end(tracer, tid, status);
    else if (task)
        on_stop(tracer, task, status);
    else
        add_task(tracer, tid, TASK_UNCLAIMED);
    return true;
}

/* The ready task whose turn it is, or NULL. */
static struct task *choose_task(struct tracer *tracer)
{
    if (tracer->turn_left && tracer->turn < tracer->tasks.count &&
        tracer->tasks.items[tracer->turn]->state == TASK_READY) {
        tracer->turn_left--;
        return tracer->tasks.items[tracer->turn];
    }
    /* waitpid() favours some tasks, so a busy one could hide for ever that another's system call is over. */
    while (tracer->tasks.count > 1 && take_report(tracer, WNOHANG))
        continue;
    tracer->turn_left = STOPS_PER_TURN;
    for (size_t i = 0; i < tracer->tasks.count && !tracer->error; i++) {
        tracer->turn = (tracer->turn + 1) % tracer->tasks.count;
        if (tracer->tasks.items[tracer->turn]->state == TASK_READY)
            return tracer->tasks.items[tracer->turn];
    }
    return NULL;
}

static bool is_done(const struct tracer *tracer)
{
    /* Only a task whose parent was killed while starting it stays unclaimed. */
    bool alive = false;
    for (size_t i = 0; i < tracer->tasks.count && !alive; i++)
        alive = tracer->tasks.items[i]->state != TASK_UNCLAIMED;
    return !alive || tracer->error || recorder_is_full(tracer->recorder);
}

bool tracer_advance(struct tracer *tracer)
{
    for (int i = 0; i < STOPS_PER_ADVANCE && !is_done(tracer); i++) {
        struct task *task = tracer->awaited ? NULL : choose_task(tracer);
        if (task) {
            task_resume(task);
            tracer->awaited = task->state == TASK_IN_KERNEL ? NULL : task;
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
    struct task *task = add_task(tracer, pid, TASK_IN_KERNEL);
    task->thread.parent_pid = task->thread.parent_tid = getpid();
    on_exec(tracer, task);
    return tracer;
}

struct error *tracer_finish(struct tracer *tracer, struct capture_result *result)
{
    result->status = tracer->status;
    vec_for_each (task, &tracer->tasks)
        kill((*task)->thread.tid, SIGKILL);
    while (tracer->tasks.count) {
        int status;
        int32_t tid = waitpid(-1, &status, __WALL);
        if (tid > 0 && WIFSTOPPED(status))
            kill(tid, SIGKILL);
        else if (tid > 0)
            on_end(tracer, tid, status);
        else if (errno != EINTR)
            remove_task(tracer, tracer->tasks.items[0]);
    }
    result->gaps = tracer->gaps;
    struct error *error = tracer->error;
    vec_free(&tracer->tasks);
    hashmap_free(&tracer->tasks_by_tid);
    free(tracer);
    return error;
}
#endif
