#ifdef __x86_64__
#include "capture/reports.h"

#include "capture/side_band.h"
#include "capture/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CODE_SEGMENT_64_BIT = 0x33,
    SHARER_TRIES = 50,
    SHARER_PAUSE_MICROSECONDS = 10000,
};

static void give_up(struct tracee_family *family, struct tracee *tracee)
{
    char name[PROC_NAME_SIZE];
    int errnum = errno;
    proc_thread_name(tracee->tid, name);
    if (errnum != ENOENT && errnum != ESRCH)
        family_notice(family, "%s (process %d) runs untraced, as its memory cannot be read: %s%s", name,
                      (int)tracee->pid, strerror(errnum),
                      errnum == EACCES ? "; capture as root to trace it" : "");
    family_detach(family, tracee);
}

static unsigned long event_message(const struct tracee *tracee)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &message);
    return message;
}

static void plant(struct tracee_family *family, struct tracee *tracee)
{
    if (family->is_leaving)
        tracee_memory_unplant(tracee->memory, tracee->tid);
    else
        trigger_plant(family->trigger, tracee);
}

/* The new tracee TID at its first stop, or NULL if it has been killed. */
static struct tracee *claim(struct tracee_family *family, int32_t tid)
{
    struct tracee *child = family_find(family, tid);
    int status = 0;
    while (!child && waitpid(tid, &status, __WALL) < 0 && errno == EINTR)
        continue;
    if (!child && WIFSTOPPED(status))
        (child = family_add(family, tid, TRACEE_UNCLAIMED))->first_status = status;
    if (child)
        tracee_load(child);
    return child;
}

static void on_stop(struct tracee_family *family, struct tracee *tracee, int status);

static void on_new_tracee(struct tracee_family *family, struct tracee *parent)
{
    int32_t tid = (int32_t)event_message(parent);
    struct tracee *child = tid && tracee_load(parent) ? claim(family, tid) : NULL;
    if (!child)
        return;
    uint64_t flags = syscall_clone_flags(parent);
    child->pid = flags & CLONE_THREAD ? parent->pid : tid;
    child->parent_pid = parent->pid;
    child->parent_tid = parent->tid;
    if (flags & CLONE_VM) {
        child->memory = parent->memory;
        child->memory->users++;
    } else if ((child->memory = syscall_open_child(child, parent->memory->breakpoints.count))) {
        tracee_memory_inherit(child->memory, parent->memory);
        if (family->is_leaving || trigger_is_spent(family->trigger))
            plant(family, child);
    } else {
        give_up(family, child);
        return;
    }
    if (parent->mode == MODE_TRACED && !family->trigger->points) {
        side_band_fork(parent, child);
        tracee_set_mode(child, MODE_TRACED);
    }
    on_stop(family, child, child->first_status);
}

static bool is_64_bit(struct tracee_family *family, const struct tracee *tracee)
{
    if (tracee->state != TRACEE_READY || tracee->registers.cs == CODE_SEGMENT_64_BIT)
        return true;
    char name[PROC_NAME_SIZE];
    proc_thread_name(tracee->tid, name);
    family->error = error_first(
        family->error,
        error_new(ERROR_UNSUPPORTED,
                  "cannot trace %s: it is a 32-bit program, and capture follows only x86-64", name));
    return false;
}

static void on_exec(struct tracee_family *family, struct tracee *tracee)
{
    /* Whichever thread called exec now has the leader's ID, and neither is reported as gone. */
    struct tracee *caller = family_find(family, (int32_t)event_message(tracee));
    if (caller && caller != tracee)
        family_remove(family, caller, true);
    /* Interval timers outlast an exec. */
    bool has_timer = tracee->memory && tracee->memory->cpu_time.has_timer;
    bool has_unseen_calls = tracee->memory && tracee->memory->has_unseen_calls;
    tracee_leave_memory(tracee);
    tracee->signal = 0;
    tracee->trap_pending = tracee->needs_pause = false;
    tracee->rseq = UINT64_MAX;
    tracee->frame = (struct traced_frame){0};
    tracee->restart = (struct call_restart){0};
    tracee->remainder = (struct call_remainder){0};
    tracee_load(tracee);
    if (!(tracee->memory = tracee_memory_create(tracee->tid))) {
        give_up(family, tracee);
        return;
    }
    tracee->memory->cpu_time.has_timer = has_timer;
    tracee->memory->has_unseen_calls = has_unseen_calls;
    if (!is_64_bit(family, tracee))
        return;
    if (family->trigger->points) {
        plant(family, tracee);
    } else {
        tracee_set_mode(tracee, MODE_TRACED);
        side_band_introduce(tracee);
    }
    tracee_continue_in_kernel(tracee);
}

static void tell_of_timeout(struct tracee_family *family, struct tracee *tracee)
{
    if (tracee->restart.is_late && !family->has_told_of_timeout)
        family_notice(family,
                      "thread %d was woken from a wait whose start was not seen, so its timeout starts anew",
                      (int)tracee->tid);
    family->has_told_of_timeout |= tracee->restart.is_late;
    tracee->restart.is_late = false;
}

static void on_syscall_stop(struct tracee_family *family, struct tracee *tracee)
{
    if (tracee->state == TRACEE_IN_KERNEL) {
        syscall_end(tracee);
        tracee->needs_pause |= family->is_leaving; /* at which a call that was interrupted is made again */
        return;
    }
    tracee_entered_kernel(tracee);
    tell_of_timeout(family, tracee);
    /* At the limit the call is not part of the trace, so it must not happen. */
    if (tracee->state != TRACEE_READY || family->is_leaving || recorder_is_full(family->tools.recorder))
        return;
    if (syscall_begin(tracee))
        family_await(family, tracee);
    tracee_continue_in_kernel(tracee);
}

static void on_job_control(struct tracee_family *family, struct tracee *tracee, int signal)
{
    tracee_stopped_by_job_control(tracee);
    if (signal == SIGTRAP || tracee->state != TRACEE_READY)
        return;
    restart_cancel(&tracee->restart, &tracee->registers);
    remainder_cancel(&tracee->remainder, &tracee->registers);
    tracee_store(tracee);
    if (!family->is_leaving && ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL) == 0)
        tracee->state = TRACEE_SUSPENDED;
}

static void tell_of_death(struct tracee_family *family, struct tracee *tracee,
                          const struct given_signal *given)
{
    side_band_death(tracee, given);
    const struct fatal_signal *signal = &given->signal;
    bool is_program = tracee->pid == family->program || tracee->pid == family->tools.options->pid;
    bool has_crashed = signal->number == SIGSEGV || signal->number == SIGBUS || signal->number == SIGILL ||
                       signal->number == SIGFPE || signal->number == SIGABRT;
    family->has_told_of_death |= is_program;
    /* Children often end by a signal, and Ctrl-C goes to the program too. */
    if (!has_crashed && (!is_program || signal->number == SIGINT))
        return;
    uint64_t position;
    tracee_memory_read_maps(tracee->memory, tracee->tid);
    struct image *image = process_images_locate(family->trigger->images, tracee->tid,
                                                &tracee->memory->maps.code, signal->ip, &position);
    const struct symbol *function = image ? image_function_at(image, position) : NULL;
    CLEANUP(text_free) struct text words = {0};
    text_add_fatal_signal(&words, signal, function ? symbol_name(function) : NULL,
                          function ? position - function->start : 0);
    char name[PROC_NAME_SIZE];
    proc_thread_name(tracee->pid, name);
    family_notice(family, "%s (process %d) was killed by %s", name, (int)tracee->pid, text_string(&words));
}

static void on_exit_event(struct tracee_family *family, struct tracee *tracee)
{
    int status = (int)event_message(tracee);
    const struct given_signal *given = &tracee->memory->latest_signal;
    if (WIFSIGNALED(status) && !family->is_leaving) {
        if (WTERMSIG(status) == SIGKILL && tracee->tid == tracee->pid)
            tell_of_death(family, tracee, &(struct given_signal){.signal.number = SIGKILL});
        else if (given->tid == tracee->tid && given->signal.number == (uint64_t)WTERMSIG(status))
            tell_of_death(family, tracee, given);
    }
    tracee_abandon(tracee);
    tracee_set_mode(tracee, MODE_FREE);
    tracee->state = TRACEE_EXITING;
    ptrace(PTRACE_CONT, tracee->tid, NULL, NULL);
}

static void on_signal(struct tracee_family *family, struct tracee *tracee, int signal)
{
    struct tracee *leader = signal == SIGTRAP ? NULL : family_find(family, tracee->pid);
    if (leader == tracee)
        redirect_arrive(&tracee->redirected, tracee->tid, signal);
    else if (leader && leader->state != TRACEE_EXITING && !family->is_leaving &&
             redirect_signal(&leader->redirected, leader->tid, tracee->tid, signal))
        signal = 0;
    const struct breakpoint *breakpoint = tracee_stopped_by_signal(tracee, signal);
    if (!breakpoint || family->is_leaving || trigger_is_spent(family->trigger))
        return;
    trigger_take_breakpoint(family->trigger, tracee, *breakpoint);
    if (trigger_is_spent(family->trigger))
        family_unplant(family);
}

void family_take_end(struct tracee_family *family, int32_t tid, int status)
{
    if (tid == family->program) {
        family->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        family->program = 0;
        CLEANUP(text_free) struct text words = {0};
        text_add_fatal_signal(&words, &(struct fatal_signal){(uint64_t)WTERMSIG(status)}, NULL, 0);
        if (WIFSIGNALED(status) && !family->has_told_of_death && !family->is_leaving)
            family_notice(family, "process %d was killed by %s", (int)tid, text_string(&words));
    }
    struct tracee *tracee = family_find(family, tid);
    if (tracee)
        family_remove(family, tracee, true);
}

static int32_t lasting_sharer(int32_t tid)
{
    /* The child of a vfork lets its parent go on just before it gives up the memory. */
    int32_t sharer = proc_untraced_sharer(tid);
    for (int i = 0; sharer && i < SHARER_TRIES; i++) {
        usleep(SHARER_PAUSE_MICROSECONDS);
        sharer = proc_untraced_sharer(tid);
    }
    return sharer;
}

/*
 * A fork or vfork that began before the thread was seized gives a child that is not traced, and that a
 * breakpoint would kill. Once every thread has stopped, those have memory of their own.
 */
static void on_first_stop(struct tracee_family *family, struct tracee *tracee)
{
    tracee->is_unseen = false;
    if (--tracee->memory->unseen || family->is_leaving)
        return;
    int32_t sharer = lasting_sharer(tracee->tid);
    if (!sharer) {
        plant(family, tracee);
        return;
    }
    tracee->memory->has_new_code = false;
    family->error = error_first(
        family->error,
        error_advise(error_new(ERROR_UNSUPPORTED,
                               "cannot trace process %d: process %d shares its memory, and could be harmed",
                               (int)tracee->pid, (int)sharer),
                     "let capture start the program"));
}

static void on_stop(struct tracee_family *family, struct tracee *tracee, int status)
{
    if (!tracee->is_awaited || tracee->state != TRACEE_STEPPING || status >> 8 != SIGTRAP)
        emulator_forget(&family->tools.emulator);
    family_end_waiting(family, tracee);
    if (tracee->is_unseen && status >> 16 != PTRACE_EVENT_EXEC)
        on_first_stop(family, tracee);
    switch (status >> 16) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        on_new_tracee(family, tracee);
        tracee_continue_in_kernel(tracee);
        break;
    case PTRACE_EVENT_EXEC:
        on_exec(family, tracee);
        return;
    case PTRACE_EVENT_EXIT:
        on_exit_event(family, tracee);
        break;
    case PTRACE_EVENT_STOP:
        on_job_control(family, tracee, WSTOPSIG(status));
        break;
    default:
        if (WSTOPSIG(status) == SYSCALL_STOP)
            on_syscall_stop(family, tracee);
        else
            on_signal(family, tracee, WSTOPSIG(status));
    }
    bool is_waiting = tracee->state == TRACEE_READY || tracee->state == TRACEE_SUSPENDED;
    if (is_waiting && tracee->mode == MODE_FREE && !family->is_leaving && is_64_bit(family, tracee) &&
        !family->trigger->points)
        trigger_start(family->trigger, tracee, NULL);
}

bool family_take_report(struct tracee_family *family, int flags)
{
    int status;
    int32_t tid = waitpid(-1, &status, __WALL | flags);
    /* A tracee that was killed before its parent reported it has no end left to report. */
    if (tid < 0 && errno == ECHILD) {
        family->program = 0;
        while (family->tracees.count)
            family_remove(family, family->tracees.items[0], true);
    }
    if (tid <= 0)
        return false;
    struct tracee *tracee = family_find(family, tid);
    if (!WIFSTOPPED(status))
        family_take_end(family, tid, status);
    else if (tracee && tracee->memory)
        on_stop(family, tracee, status);
    else if (status >> 16 == PTRACE_EVENT_EXEC && !tracee)
        on_exec(family, family_add(family, tid, TRACEE_IN_KERNEL)); /* the leader had ended before */
    else if (status >> 16 == PTRACE_EVENT_EXIT)
        ptrace(PTRACE_CONT, tid, NULL, NULL);
    else if (!tracee)
        family_add(family, tid, TRACEE_UNCLAIMED)->first_status = status;
    return true;
}

void family_adopt_program(struct tracee_family *family, int32_t pid)
{
    struct tracee *tracee = family_add(family, family->program = pid, TRACEE_IN_KERNEL);
    tracee->parent_pid = tracee->parent_tid = getpid();
    on_exec(family, tracee);
}

void family_adopt_process(struct tracee_family *family, int32_t pid, const thread_ids *threads)
{
    struct tracee_memory *memory = NULL;
    for (size_t i = 0; i < threads->count && !memory; i++)
        memory = tracee_memory_create(threads->items[i]);
    if (!memory) {
        family->error = error_errno(errno, "cannot read the memory of process %d", (int)pid);
        return;
    }
    memory->users = memory->unseen = (unsigned)threads->count;
    tracee_memory_miss_calls(memory);
    int32_t parent = (int32_t)proc_status_number(pid, "PPid:", 10);
    vec_for_each (tid, threads) {
        struct tracee *tracee = family_add(family, *tid, TRACEE_RUNNING);
        tracee->pid = pid;
        tracee->parent_pid = tracee->parent_tid = parent;
        tracee->memory = memory;
        tracee->is_unseen = true;
        ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL);
    }
    plant(family, family->tracees.items[0]);
}
#endif
