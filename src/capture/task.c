#ifdef __x86_64__
#include "capture/task.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    TRAP_FLAG = 1 << 8,
    SYSCALL_LENGTH = 2,
    /* A loop of nothing but branches must still meet its signals. */
    MOST_EMULATED_IN_A_ROW = 16,
};

bool task_read_word(const struct task *task, uint64_t address, uint64_t *word)
{
    struct iovec here = {word, sizeof(*word)}, there = {(void *)address, sizeof(*word)};
    return process_vm_readv(task->thread.tid, &here, 1, &there, 1, 0) == sizeof(*word);
}

bool task_write_word(const struct task *task, uint64_t address, uint64_t word)
{
    struct iovec here = {&word, sizeof(word)}, there = {(void *)address, sizeof(word)};
    return process_vm_writev(task->thread.tid, &here, 1, &there, 1, 0) == sizeof(word);
}

static void record(struct task *task, const struct site *site, uint64_t next)
{
    recorder_step(task->recorder, &task->thread, &(struct step){site->address, next, site->insn});
}

/* True if the kernel will back up and repeat the system call, unless a handler runs first. */
static bool will_restart(const struct user_regs_struct *registers)
{
    /* ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK, which no header exports. */
    int64_t error = (int64_t)-registers->rax;
    return (int64_t)registers->orig_rax >= 0 && ((error >= 512 && error <= 514) || error == 516);
}

/* Reads the registers of a task that has stopped, and makes it ready. False if it has been killed. */
static bool load(struct task *task)
{
    bool alive = ptrace(PTRACE_GETREGS, task->thread.tid, NULL, &task->registers) == 0;
    task->state = alive ? TASK_READY : TASK_IN_KERNEL;
    task->stopped_ip = task->registers.rip;
    task->stopped_sp = task->registers.rsp;
    task->ip = task->registers.rip - (will_restart(&task->registers) ? SYSCALL_LENGTH : 0);
    task->after_trap = false;
    return alive;
}

static void let_go(struct task *task, enum task_state state, int signal)
{
    int32_t tid = task->thread.tid;
    if (task->registers.rip != task->stopped_ip)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rip), task->registers.rip);
    if (task->registers.rsp != task->stopped_sp)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rsp), task->registers.rsp);
    if (state == TASK_PAUSING)
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    task->state = state;
    if (ptrace(state == TASK_STEPPING ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, tid, NULL, (long)signal) != 0) {
        task_abandon(task);
        task->state = TASK_IN_KERNEL;
    }
}

void task_continue_in_kernel(struct task *task)
{
    task->state = TASK_IN_KERNEL;
    ptrace(PTRACE_SYSCALL, task->thread.tid, NULL, NULL);
}

void task_abandon(struct task *task)
{
    if (task->state == TASK_STEPPING)
        space_lift_breakpoint(task->space, &task->first, false);
}

/* Takes the branches at the task's ip on its behalf. Returns the next instruction and if it must be stepped.
 */
static struct site *take_branches(struct task *task, bool *must_step)
{
    struct site *site = space_site(task->space, task->ip);
    *must_step = task->registers.eflags & TRAP_FLAG; /* the program expects a trap after each instruction */
    if (*must_step || !task->after_trap || !task->space->patching)
        return site;
    for (int i = 0; i < MOST_EMULATED_IN_A_ROW && site->stable && site->needs_stop; i++) {
        if (!task_emulate_branch(task, site)) {
            *must_step = true;
            break;
        }
        task->ip = task->registers.rip;
        record(task, site, task->ip);
        site = space_site(task->space, task->ip);
    }
    return site;
}

void task_resume(struct task *task)
{
    if (task->trap_pending) {
        task->trap_pending = false;
        let_go(task, TASK_DISCARDING_TRAP, 0);
        return;
    }
    if (task->signal || task->needs_pause) {
        let_go(task, TASK_PAUSING, task->signal);
        task->signal = 0;
        task->needs_pause = false;
        return;
    }
    bool must_step;
    struct site *site = take_branches(task, &must_step);
    bool run = site->system_call || (!must_step && space_arm(task->space, site));
    task->first = *site;
    if (!run)
        space_lift_breakpoint(task->space, site, true);
    let_go(task, run ? TASK_RUNNING : TASK_STEPPING, 0);
}

/* Records the run from `first` up to the instruction at END, and returns that; or NULL if it is not there. */
static const struct site *record_run(struct task *task, uint64_t end)
{
    const struct site *last = &task->first;
    while (last && last->address != end)
        last = last->next;
    if (!last) {
        task->gaps++;
        return NULL;
    }
    for (const struct site *site = &task->first; site != last; site = site->next)
        record(task, site, site->next->address);
    return last;
}

static void finish_run(struct task *task, bool trapped)
{
    const struct site *site = trapped ? space_known_site(task->space, task->ip - 1) : NULL;
    /* A breakpoint on a one-byte instruction ends where the run may begin. */
    siginfo_t info;
    if (site && site->breakpoint && task->space->patching &&
        (task->ip != task->first.address ||
         (ptrace(PTRACE_GETSIGINFO, task->thread.tid, NULL, &info) == 0 && info.si_code > 0))) {
        task->registers.rip = --task->ip;
        task->after_trap = true;
        task->signal = 0;
    }
    record_run(task, task->ip);
}

/* pushf saves the trap flag that stepping set, and the program would later take it for its own. */
static void hide_trap_flag(struct task *task)
{
    uint64_t flags;
    if (task->first.pushes_flags && task_read_word(task, task->registers.rsp, &flags))
        task_write_word(task, task->registers.rsp, flags & ~(uint64_t)TRAP_FLAG);
}

static void finish_step(struct task *task, bool trapped, bool own_trap_flag)
{
    struct site *site = &task->first;
    bool moved = task->ip != site->address;
    siginfo_t info;
    if (!trapped ||
        (!moved && (ptrace(PTRACE_GETSIGINFO, task->thread.tid, NULL, &info) != 0 || info.si_code <= 0)))
        return; /* a signal came first */

    /* If one step follows another that loaded the flags, the kernel takes its own trap flag for the
     * program's. */
    task->needs_pause = site->pops_flags;
    bool interrupt = site->insn.kind == INSN_INTERRUPT;
    if (!own_trap_flag && !interrupt) {
        task->signal = 0;
        task->after_trap = true;
        hide_trap_flag(task);
    }
    if (site->insn.kind != INSN_OTHER)
        record(task, site, interrupt ? 0 : task->ip);
    else if (moved) /* a rep prefix traps after each round, but counts once */
        record(task, site, site->insn.length ? site->address + site->insn.length : task->ip);
}

void task_stopped_by_signal(struct task *task, int signal)
{
    enum task_state state = task->state;
    bool own_trap_flag = task->registers.eflags & TRAP_FLAG, trapped = signal == SIGTRAP;
    task_abandon(task);
    if (!load(task))
        return;
    if (trapped && state == TASK_DISCARDING_TRAP)
        return;
    task->signal = signal;
    if (state == TASK_RUNNING)
        finish_run(task, trapped);
    else if (state == TASK_STEPPING)
        finish_step(task, trapped, own_trap_flag);
}

void task_stopped_by_job_control(struct task *task)
{
    if (task->state == TASK_SUSPENDED) {
        task->state = TASK_READY;
    } else if (task->state == TASK_DISCARDING_TRAP) {
        task->trap_pending = load(task);
    } else {
        /* This kind of stop overtakes a trap. */
        bool moving = task->state == TASK_RUNNING || task->state == TASK_STEPPING;
        task->trap_pending = moving && proc_has_pending_signal(task->thread.tid, SIGTRAP);
        task_stopped_by_signal(task, task->trap_pending ? SIGTRAP : 0);
    }
}

void task_entered_kernel(struct task *task)
{
    if (!load(task))
        return;
    const struct site *site = record_run(task, task->registers.rip - SYSCALL_LENGTH);
    if (site)
        record(task, site, 0);
}

void task_left_kernel(struct task *task)
{
    load(task);
}
#endif
