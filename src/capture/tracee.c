#ifdef __x86_64__
#include "capture/tracee.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    TRAP_FLAG = 1 << 8,
    SYSCALL_LENGTH = 2,
    /* A loop of nothing but branches must still meet its signals. */
    MOST_EMULATED_IN_A_ROW = 16,
};

bool tracee_read_word(const struct tracee *tracee, uint64_t address, uint64_t *word)
{
    struct iovec here = {word, sizeof(*word)}, there = {(void *)address, sizeof(*word)};
    return process_vm_readv(tracee->thread.tid, &here, 1, &there, 1, 0) == sizeof(*word);
}

bool tracee_write_word(const struct tracee *tracee, uint64_t address, uint64_t word)
{
    struct iovec here = {&word, sizeof(word)}, there = {(void *)address, sizeof(word)};
    return process_vm_writev(tracee->thread.tid, &here, 1, &there, 1, 0) == sizeof(word);
}

static void record(struct tracee *tracee, const struct code_site *site, uint64_t next)
{
    recorder_step(tracee->recorder, &tracee->thread,
                  &(struct executed_insn){site->address, next, site->insn});
}

/* True if the kernel will back up and repeat the system call, unless a handler runs first. */
static bool will_restart(const struct user_regs_struct *registers)
{
    /* ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK, which no header exports. */
    int64_t error = (int64_t)-registers->rax;
    return (int64_t)registers->orig_rax >= 0 && ((error >= 512 && error <= 514) || error == 516);
}

/* Reads the registers of a tracee that has stopped, and makes it ready. False if it has been killed. */
static bool load(struct tracee *tracee)
{
    bool alive = ptrace(PTRACE_GETREGS, tracee->thread.tid, NULL, &tracee->registers) == 0;
    tracee->state = alive ? TRACEE_READY : TRACEE_IN_KERNEL;
    tracee->stopped_ip = tracee->registers.rip;
    tracee->stopped_sp = tracee->registers.rsp;
    tracee->ip = tracee->registers.rip - (will_restart(&tracee->registers) ? SYSCALL_LENGTH : 0);
    tracee->after_trap = false;
    return alive;
}

static void let_go(struct tracee *tracee, enum tracee_state state, int signal)
{
    int32_t tid = tracee->thread.tid;
    if (tracee->registers.rip != tracee->stopped_ip)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rip), tracee->registers.rip);
    if (tracee->registers.rsp != tracee->stopped_sp)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rsp), tracee->registers.rsp);
    if (state == TRACEE_PAUSING)
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    tracee->state = state;
    if (ptrace(state == TRACEE_STEPPING ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, tid, NULL, (long)signal) != 0) {
        tracee_abandon(tracee);
        tracee->state = TRACEE_IN_KERNEL;
    }
}

void tracee_continue_in_kernel(struct tracee *tracee)
{
    tracee->state = TRACEE_IN_KERNEL;
    ptrace(PTRACE_SYSCALL, tracee->thread.tid, NULL, NULL);
}

void tracee_abandon(struct tracee *tracee)
{
    if (tracee->state == TRACEE_STEPPING)
        tracee_memory_lift_breakpoint(tracee->memory, &tracee->first, false);
}

/* Takes the branches at the tracee's ip on its behalf. Returns the next instruction and if it must be
 * stepped.
 */
static struct code_site *take_branches(struct tracee *tracee, bool *must_step)
{
    struct code_site *site = tracee_memory_site(tracee->memory, tracee->ip);
    *must_step = tracee->registers.eflags & TRAP_FLAG; /* the program expects a trap after each instruction */
    if (*must_step || !tracee->after_trap || !tracee->memory->patching)
        return site;
    for (int i = 0; i < MOST_EMULATED_IN_A_ROW && site->stable && site->needs_stop; i++) {
        if (!tracee_emulate_branch(tracee, site)) {
            *must_step = true;
            break;
        }
        tracee->ip = tracee->registers.rip;
        record(tracee, site, tracee->ip);
        site = tracee_memory_site(tracee->memory, tracee->ip);
    }
    return site;
}

void tracee_resume(struct tracee *tracee)
{
    if (tracee->trap_pending) {
        tracee->trap_pending = false;
        let_go(tracee, TRACEE_DISCARDING_TRAP, 0);
        return;
    }
    if (tracee->signal || tracee->needs_pause) {
        let_go(tracee, TRACEE_PAUSING, tracee->signal);
        tracee->signal = 0;
        tracee->needs_pause = false;
        return;
    }
    bool must_step;
    struct code_site *site = take_branches(tracee, &must_step);
    bool run = site->system_call || (!must_step && tracee_memory_arm(tracee->memory, site));
    tracee->first = *site;
    if (!run)
        tracee_memory_lift_breakpoint(tracee->memory, site, true);
    let_go(tracee, run ? TRACEE_RUNNING : TRACEE_STEPPING, 0);
}

/* Records the run from `first` up to the instruction at END, and returns that; or NULL if it is not there. */
static const struct code_site *record_run(struct tracee *tracee, uint64_t end)
{
    const struct code_site *last = &tracee->first;
    while (last && last->address != end)
        last = last->next;
    if (!last) {
        tracee->gaps++;
        return NULL;
    }
    for (const struct code_site *site = &tracee->first; site != last; site = site->next)
        record(tracee, site, site->next->address);
    return last;
}

static void finish_run(struct tracee *tracee, bool trapped)
{
    const struct code_site *site = trapped ? tracee_memory_known_site(tracee->memory, tracee->ip - 1) : NULL;
    /* A breakpoint on a one-byte instruction ends where the run may begin. */
    siginfo_t info;
    if (site && site->breakpoint && tracee->memory->patching &&
        (tracee->ip != tracee->first.address ||
         (ptrace(PTRACE_GETSIGINFO, tracee->thread.tid, NULL, &info) == 0 && info.si_code > 0))) {
        tracee->registers.rip = --tracee->ip;
        tracee->after_trap = true;
        tracee->signal = 0;
    }
    record_run(tracee, tracee->ip);
}

/* pushf saves the trap flag that stepping set, and the program would later take it for its own. */
static void hide_trap_flag(struct tracee *tracee)
{
    uint64_t flags;
    if (tracee->first.pushes_flags && tracee_read_word(tracee, tracee->registers.rsp, &flags))
        tracee_write_word(tracee, tracee->registers.rsp, flags & ~(uint64_t)TRAP_FLAG);
}

static void finish_step(struct tracee *tracee, bool trapped, bool own_trap_flag)
{
    struct code_site *site = &tracee->first;
    bool moved = tracee->ip != site->address;
    siginfo_t info;
    if (!trapped ||
        (!moved && (ptrace(PTRACE_GETSIGINFO, tracee->thread.tid, NULL, &info) != 0 || info.si_code <= 0)))
        return; /* a signal came first */

    /* If one step follows another that loaded the flags, the kernel takes its own trap flag for the
     * program's. */
    tracee->needs_pause = site->pops_flags;
    bool interrupt = site->insn.kind == INSN_INTERRUPT;
    if (!own_trap_flag && !interrupt) {
        tracee->signal = 0;
        tracee->after_trap = true;
        hide_trap_flag(tracee);
    }
    if (site->insn.kind != INSN_OTHER)
        record(tracee, site, interrupt ? 0 : tracee->ip);
    else if (moved) /* a rep prefix traps after each round, but counts once */
        record(tracee, site, site->insn.length ? site->address + site->insn.length : tracee->ip);
}

void tracee_stopped_by_signal(struct tracee *tracee, int signal)
{
    enum tracee_state state = tracee->state;
    bool own_trap_flag = tracee->registers.eflags & TRAP_FLAG, trapped = signal == SIGTRAP;
    tracee_abandon(tracee);
    if (!load(tracee))
        return;
    if (trapped && state == TRACEE_DISCARDING_TRAP)
        return;
    tracee->signal = signal;
    if (state == TRACEE_RUNNING)
        finish_run(tracee, trapped);
    else if (state == TRACEE_STEPPING)
        finish_step(tracee, trapped, own_trap_flag);
}

void tracee_stopped_by_job_control(struct tracee *tracee)
{
    if (tracee->state == TRACEE_SUSPENDED) {
        tracee->state = TRACEE_READY;
    } else if (tracee->state == TRACEE_DISCARDING_TRAP) {
        tracee->trap_pending = load(tracee);
    } else {
        /* This kind of stop overtakes a trap. */
        bool moving = tracee->state == TRACEE_RUNNING || tracee->state == TRACEE_STEPPING;
        tracee->trap_pending = moving && proc_has_pending_signal(tracee->thread.tid, SIGTRAP);
        tracee_stopped_by_signal(tracee, tracee->trap_pending ? SIGTRAP : 0);
    }
}

void tracee_entered_kernel(struct tracee *tracee)
{
    if (!load(tracee))
        return;
    const struct code_site *site = record_run(tracee, tracee->registers.rip - SYSCALL_LENGTH);
    if (site)
        record(tracee, site, 0);
}

void tracee_left_kernel(struct tracee *tracee)
{
    load(tracee);
}
#endif
