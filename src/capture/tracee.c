#ifdef __x86_64__
#include "capture/tracee.h"

#include "base/clock.h"
#include "capture/rseq.h"
#include "capture/side_band.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

enum {
    TRAP_FLAG = 1 << 8,
    ALIGNMENT_CHECK_FLAG = 1 << 18,
    TRAP_SIGNAL_BIT = 1 << (SIGTRAP - 1),

    /* A thread that runs freely has its system calls watched, unless that would slow it down much. */
    WATCH_COST_NS = 500000, /* of the allowance, for each stop */
    WATCH_ALLOWANCE_NS = 2000000000,
};

void tracee_set_mode(struct tracee *tracee, enum tracee_mode mode)
{
    tracee->memory->followed -= tracee->mode != MODE_FREE;
    tracee->memory->followed += mode != MODE_FREE;
    tracee->mode = mode;
}

uint64_t tracee_ip(const struct tracee *tracee)
{
    return tracee->registers.rip - (call_will_restart(&tracee->registers) ? SYSCALL_LENGTH : 0);
}

bool tracee_load(struct tracee *tracee)
{
    bool alive = ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) == 0;
    tracee->state = alive ? TRACEE_READY : TRACEE_IN_KERNEL;
    tracee->stopped = tracee->registers;
    tracee->after_trap = false;
    return alive;
}

void tracee_store(struct tracee *tracee)
{
    if (memcmp(&tracee->registers, &tracee->stopped, sizeof(tracee->stopped)) != 0)
        ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
    tracee->stopped = tracee->registers;
}

/*
 * The system calls of a thread that runs freely tell of its timers and timeouts. While another thread is
 * followed, it also matters which ones are in the kernel, and what they do there.
 */
static bool keeps_watching(struct tracee *tracee)
{
    if (tracee->memory->followed || tracee->restart.is_due || tracee->remainder.done)
        return true;
    uint64_t now = clock_ns(CLOCK_MONOTONIC), until = MAX(tracee->watched_until, now) + WATCH_COST_NS;
    if (until - now > WATCH_ALLOWANCE_NS) {
        tracee->restart.entered = 0;
        tracee->remainder.is_final = false;
        tracee_memory_miss_calls(tracee->memory);
        return false;
    }
    tracee->watched_until = until;
    return true;
}

static void let_go(struct tracee *tracee, enum tracee_state state, int signal)
{
    tracee_store(tracee);
    if (state == TRACEE_PAUSING)
        ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
    if (state != TRACEE_STEPPING && tracee->tools->emulator.tid == tracee->tid)
        emulator_forget(&tracee->tools->emulator);
    bool unwatched = state == TRACEE_RUNNING && !keeps_watching(tracee);
    tracee->state = state;
    if (ptrace(state == TRACEE_STEPPING ? PTRACE_SINGLESTEP
               : unwatched              ? PTRACE_CONT
                                        : PTRACE_SYSCALL,
               tracee->tid, NULL, (long)signal) != 0) {
        tracee_abandon(tracee);
        tracee->state = TRACEE_IN_KERNEL;
    }
}

void tracee_continue_in_kernel(struct tracee *tracee)
{
    let_go(tracee, TRACEE_IN_KERNEL, 0);
}

void tracee_abandon(struct tracee *tracee)
{
    if (tracee->state == TRACEE_STEPPING || tracee->state == TRACEE_CALLING)
        tracee_memory_lift(tracee->memory, tracee->tid, tracee->first.address, false);
    /* The mask is read again, as a fault unblocks its own signal. */
    uint64_t mask;
    if (tracee->blocks_trap && !tracee->trap_pending &&
        ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0) {
        mask |= TRAP_SIGNAL_BIT;
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask);
        tracee->blocks_trap = false;
    }
}

static bool is_outside(const struct traced_frame *frame, uint64_t sp)
{
    return frame->slot < sp && sp <= frame->top;
}

/* Takes in a branch that has led to NEXT. */
static bool ends_frame(struct traced_frame *frame, const struct code_site *site, uint64_t next, uint64_t sp)
{
    frame->is_interrupted &= is_outside(frame, sp);
    if (site->insn.kind == INSN_CALL && site->address + site->insn.length == frame->return_address)
        frame->nested++;
    else if (site->insn.kind == INSN_RETURN && next == frame->return_address && !frame->nested--)
        return true;
    return is_outside(frame, sp) && !frame->is_interrupted;
}

/* Takes note of an instruction that has run and led to NEXT, which is 0 for the kernel. */
static void record(struct tracee *tracee, const struct code_site *site, uint64_t next)
{
    uint64_t sp = tracee->registers.rsp;
    if (UNLIKELY(tracee->mode != MODE_TRACED)) {
        tracee_set_mode(tracee, MODE_FREE);
        return;
    }
    recorder_step(tracee->tools->recorder, tracee->thread,
                  &(struct executed_insn){site->address, next, sp, site->insn});
    if (site->insn.kind != INSN_OTHER && next && tracee->frame.slot &&
        ends_frame(&tracee->frame, site, next, sp)) {
        side_band_add(tracee, (struct side_event){SIDE_PAUSE});
        tracee_set_mode(tracee, MODE_FREE);
    }
}

static bool is_unchanging(const struct writer_mapping *mapping)
{
    return mapping && !(mapping->protection & PROT_WRITE);
}

/* The instruction at ADDRESS, which is about to run after the one at PREVIOUS, if that is not NULL. */
static struct code_site *next_site(struct tracee *tracee, struct code_site *previous, uint64_t address)
{
    struct tracee_memory *memory = tracee->memory;
    struct code_site *site = previous ? previous->next : NULL;
    if (!site || site->address != address) {
        site = tracee_memory_site(memory, address);
        if (previous)
            previous->next = site;
    }
    if (LIKELY(site->stable))
        return site;
    tracee_memory_decode(memory, &tracee->tools->emulator, site);
    site->stable = tracee->mode == MODE_TRACED && site->insn.length && !side_band_code(tracee, site) &&
                   is_unchanging(code_maps_find(&memory->maps.code, address, 1)) &&
                   is_unchanging(code_maps_find(&memory->maps.code, address + site->insn.length - 1, 1));
    return site;
}

static bool may_emulate(const struct tracee *tracee)
{
    return tracee->after_trap && !tracee->tools->options->single_step &&
           !(tracee->registers.eflags & (TRAP_FLAG | ALIGNMENT_CHECK_FLAG));
}

static uint64_t emulate_some(struct tracee *tracee, uint64_t budget)
{
    struct emulator *emulator = &tracee->tools->emulator;
    struct user_regs_struct *registers = &tracee->registers;
    bool alone = tracee->memory->users == 1;
    uint64_t done = 0;
    for (struct code_site *site = NULL; done < budget && tracee->mode == MODE_TRACED; done++) {
        site = next_site(tracee, site, registers->rip);
        if (!emulate(emulator, registers, site->operation, alone))
            break;
        record(tracee, site, registers->rip);
    }
    emulator_end(emulator);
    return done;
}

/* A stack that holds code can grow without a system call. */
static void update_maps(struct tracee *tracee)
{
    struct tracee_memory *memory = tracee->memory;
    bool is_traced = tracee->mode == MODE_TRACED;
    if (!(is_traced && memory->maps_are_stale) && code_maps_find(&memory->maps.code, tracee_ip(tracee), 1))
        return;
    emulator_forget(&tracee->tools->emulator);
    memory->maps_are_stale = true;
    if (is_traced)
        side_band_maps(tracee);
    else
        tracee_memory_read_maps(memory, tracee->tid);
}

/*
 * If the trap of a step finds SIGTRAP blocked, Linux unblocks it for good and drops its handler. A call that
 * was interrupted may have a mask of its own in force, which must be left alone.
 */
static void admit_trap(struct tracee *tracee)
{
    const struct user_regs_struct *registers = &tracee->registers;
    uint64_t mask;
    if (((int64_t)registers->orig_rax >= 0 && (int64_t)registers->rax == -EINTR) ||
        ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) != 0 || !(mask & TRAP_SIGNAL_BIT))
        return;
    tracee->blocks_trap = true;
    mask &= ~(uint64_t)TRAP_SIGNAL_BIT;
    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask);
}

/* Deals with what is due before the next instruction. False if there is nothing. */
static bool settle(struct tracee *tracee)
{
    if (tracee->trap_pending) {
        tracee->trap_pending = false;
        let_go(tracee, TRACEE_DISCARDING_TRAP, 0);
        return true;
    }
    if (!tracee->needs_pause && (!tracee->signal || tracee->mode == MODE_FREE))
        return false;
    let_go(tracee, TRACEE_PAUSING, tracee->signal);
    tracee->signal = 0;
    tracee->needs_pause = false;
    return true;
}

uint64_t tracee_advance(struct tracee *tracee, uint64_t budget)
{
    if (settle(tracee))
        return 0;
    struct tracee_tools *tools = tracee->tools;
    struct tracee_memory *memory = tracee->memory;
    update_maps(tracee);
    emulator_begin(&tools->emulator, tracee->tid, &tracee->memory->maps);
    enum tracee_mode mode = tracee->mode;
    uint64_t done = may_emulate(tracee) && !cpu_time_takes_step(&memory->cpu_time)
                        ? emulate_some(tracee, MIN(budget, recorder_room(tools->recorder)))
                        : 0;
    cpu_time_see_work(&memory->cpu_time, tracee->tid, done, memory->has_unseen_calls);
    if (tracee->mode != mode || recorder_is_full(tools->recorder))
        return done;
    if (mode == MODE_TRACED)
        rseq_abort(tracee);
    update_maps(tracee);
    emulator_begin(&tools->emulator, tracee->tid, &tracee->memory->maps);
    tracee->first = *next_site(tracee, NULL, tracee_ip(tracee));
    emulator_expect(&tools->emulator, &tracee->registers, tracee->first.operation);
    tracee_memory_lift(tracee->memory, tracee->tid, tracee->first.address, true);
    if (!tracee->first.system_call && tracee->first.insn.kind != INSN_INTERRUPT)
        admit_trap(tracee);
    let_go(tracee, tracee->first.system_call ? TRACEE_CALLING : TRACEE_STEPPING, 0);
    return done;
}

void tracee_let_run(struct tracee *tracee)
{
    if (settle(tracee))
        return;
    let_go(tracee, TRACEE_RUNNING, tracee->signal);
    tracee->signal = 0;
}

/* One instruction is as good as atomic, so the other threads need not stop for it. */
void tracee_pass_breakpoint(struct tracee *tracee)
{
    struct emulator *emulator = &tracee->tools->emulator;
    struct code_site site = {.address = tracee->registers.rip};
    update_maps(tracee);
    emulator_forget(emulator);
    emulator_begin(emulator, tracee->tid, &tracee->memory->maps);
    tracee_memory_decode(tracee->memory, emulator, &site);
    bool is_private = !site.operation->writes_memory || site.operation->kind == OPERATION_PUSH ||
                      site.operation->kind == OPERATION_CALL;
    if (!may_emulate(tracee) || !is_private || !emulate(emulator, &tracee->registers, site.operation, false))
        tracee_set_mode(tracee, MODE_PASSING);
    emulator_end(emulator);
}

static bool is_from_kernel(const struct tracee *tracee)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) == 0 && info.si_code > 0;
}

static const struct breakpoint *take_breakpoint(struct tracee *tracee)
{
    const struct breakpoint *breakpoint =
        hashmap_get(&tracee->memory->breakpoints, tracee->registers.rip - 1);
    if (!breakpoint || !is_from_kernel(tracee))
        return NULL;
    tracee->registers.rip--;
    tracee->after_trap = true;
    tracee->signal = 0;
    return breakpoint;
}

/* pushf saves the trap flag that stepping set, and the program would later take it for its own. */
static void hide_trap_flag(struct tracee *tracee)
{
    uint16_t flags;
    if (tracee->first.pushes_flags && proc_read(tracee->tid, tracee->registers.rsp, &flags, sizeof(flags))) {
        flags &= (uint16_t)~TRAP_FLAG;
        proc_write(tracee->tid, tracee->registers.rsp, &flags, sizeof(flags));
    }
}

static void finish_step(struct tracee *tracee, bool trapped, bool own_trap_flag)
{
    struct code_site *site = &tracee->first;
    uint64_t ip = tracee_ip(tracee);
    bool moved = ip != site->address;
    if (!trapped || (!moved && !tracee->trap_pending && !is_from_kernel(tracee)))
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
        record(tracee, site, interrupt ? 0 : ip);
    else if (moved) /* a rep prefix traps after each round, but counts once */
        record(tracee, site, site->insn.length ? site->address + site->insn.length : ip);
}

/* Remembers the signal that is about to be delivered. */
static void note_signal(struct tracee *tracee, bool was_stepping)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info);
    int number = tracee->signal;
    bool of_memory = number == SIGSEGV || number == SIGBUS;
    bool is_fault = info.si_code > 0 && (of_memory || number == SIGILL || number == SIGFPE);
    bool has_address = is_fault && of_memory && info.si_code != SI_KERNEL;
    struct given_signal *given = &tracee->memory->latest_signal;
    *given = (struct given_signal){
        tracee->tid,
        {(uint64_t)number, tracee->registers.rip, has_address, has_address ? (uintptr_t)info.si_addr : 0}};
    if (is_fault && was_stepping && tracee->mode == MODE_TRACED &&
        tracee->first.address == tracee->registers.rip)
        given->insn = tracee->first.insn;
}

static void finish_pause(struct tracee *tracee, uint64_t ip, uint64_t sp)
{
    if (tracee->registers.rsp == sp || tracee->mode != MODE_TRACED)
        return;
    tracee->frame.is_interrupted |= is_outside(&tracee->frame, tracee->registers.rsp);
    side_band_add(tracee, (struct side_event){SIDE_HANDLER,
                                              .handler = shadow_signal_frame(ip, sp, tracee->registers.rsp)});
}

const struct breakpoint *tracee_stopped_by_signal(struct tracee *tracee, int signal)
{
    enum tracee_state state = tracee->state;
    uint64_t ip = tracee->registers.rip, sp = tracee->registers.rsp;
    bool own_trap_flag = tracee->registers.eflags & TRAP_FLAG, trapped = signal == SIGTRAP;
    const struct breakpoint *breakpoint = NULL;
    tracee_abandon(tracee);
    if (!tracee_load(tracee) || (trapped && state == TRACEE_DISCARDING_TRAP))
        return NULL;
    restart_interrupted_call(&tracee->restart, &tracee->registers);
    remainder_at_stop(&tracee->remainder, tracee->tid, &tracee->registers, signal);
    tracee->signal = signal;
    if (state == TRACEE_RUNNING && trapped)
        breakpoint = take_breakpoint(tracee);
    else if (state == TRACEE_STEPPING)
        finish_step(tracee, trapped, own_trap_flag);
    else if (state == TRACEE_PAUSING)
        finish_pause(tracee, ip, sp);
    if (tracee->signal)
        note_signal(tracee, state == TRACEE_STEPPING);
    if (tracee->signal && tracee->mode == MODE_PASSING) {
        tracee->unpassed_sp = tracee->registers.rsp;
        tracee_set_mode(tracee, MODE_FREE);
    }
    return breakpoint;
}

void tracee_stopped_by_job_control(struct tracee *tracee)
{
    if (tracee->state == TRACEE_SUSPENDED) {
        tracee->state = TRACEE_READY;
    } else if (tracee->state == TRACEE_DISCARDING_TRAP) {
        tracee->trap_pending = tracee_load(tracee);
    } else {
        /* This kind of stop overtakes a trap. */
        tracee->trap_pending =
            tracee->state == TRACEE_STEPPING && proc_lists_signal(tracee->tid, "SigPnd:", SIGTRAP);
        tracee_stopped_by_signal(tracee, tracee->trap_pending ? SIGTRAP : 0);
    }
}

void tracee_entered_kernel(struct tracee *tracee)
{
    bool was_calling = tracee->state == TRACEE_CALLING;
    tracee_abandon(tracee);
    if (tracee_load(tracee) && was_calling)
        record(tracee, &tracee->first, 0);
}
#endif
