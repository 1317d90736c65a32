/* One thread under ptrace, and how it is moved through its instructions. Only for x86-64 hosts. */
#pragma once

#include "capture/recorder.h"
#include "capture/redirect.h"
#include "capture/remainder.h"
#include "capture/restart.h"
#include "capture/tracee_memory.h"

enum {
    SYSCALL_LENGTH = 2,
    SYSCALL_STOP = SIGTRAP | 0x80,
};

enum tracee_state {
    TRACEE_UNCLAIMED,       /* new and stopped, before its parent has reported it */
    TRACEE_READY,           /* stopped, for the tracer to resume */
    TRACEE_RUNNING,         /* freely, and perhaps in a system call */
    TRACEE_CALLING,         /* stops again as it enters the system call at `first` */
    TRACEE_STEPPING,        /* over `first` */
    TRACEE_PAUSING,         /* stops again before any instruction, in a handler if it took a signal */
    TRACEE_DISCARDING_TRAP, /* stops again at once, with a trap that has been dealt with */
    TRACEE_IN_KERNEL,       /* in a system call, and stops again as it leaves that; or killed */
    TRACEE_SUSPENDED,       /* by job control */
    TRACEE_EXITING,         /* never stops again */
};

enum tracee_mode {
    MODE_FREE,
    MODE_PASSING, /* it is stepped over one instruction, which has a breakpoint */
    MODE_TRACED,
};

/* The call with whose end a thread becomes free again. A zeroed one never ends. */
struct traced_frame {
    uint64_t slot, top; /* of its return address and of its stack: a branch that leaves rsp between ends it */
    uint64_t return_address; /* a return to which ends it too, as Go may have moved the stack */
    uint64_t nested;         /* open calls with the same return address */
    bool is_interrupted;     /* by a handler whose alternate stack lies in that range */
};

/* What all tracees share. */
struct tracee_tools {
    const struct capture_options *options;
    struct recorder *recorder;
    struct emulator emulator;
};

struct tracee {
    int32_t pid, tid, parent_pid, parent_tid;
    struct tracee_tools *tools;
    struct tracee_memory *memory;
    struct traced_thread *thread; /* NULL until the recording knows it */
    char told_name[PROC_NAME_SIZE];
    enum tracee_state state;
    enum tracee_mode mode;

    struct user_regs_struct registers; /* as they will be when it resumes */
    struct user_regs_struct stopped;   /* as the kernel has them */
    struct code_site first;            /* the instruction at which it was last let go */
    int signal;                        /* to deliver when it resumes */
    bool after_trap;                   /* the tracer's own trap stopped it, so no signal is due here */
    bool trap_pending;      /* that trap has been dealt with, but the kernel has yet to report it */
    bool needs_pause;       /* before it is stepped again */
    bool is_awaited;        /* no tracee that is followed goes on until this one stops */
    bool blocks_trap;       /* but SIGTRAP is unblocked for a step */
    int first_status;       /* of the stop at which it is unclaimed */
    bool is_unseen;         /* it has not stopped since it was seized */
    uint64_t watched_until; /* the time up to which it has used its allowance of stops */
    struct call_restart restart;
    struct call_remainder remainder;
    struct redirected_signals redirected;
    uint64_t rseq; /* the address of its struct rseq; 0 if it has none, UINT64_MAX if that is not known */

    struct traced_frame frame;
    uint64_t unpassed_sp; /* at a breakpoint that it will meet again, as a signal came first; or 0 */
};

void tracee_set_mode(struct tracee *tracee, enum tracee_mode mode);

/* The address of the next instruction, which is behind rip if a system call restarts. */
uint64_t tracee_ip(const struct tracee *tracee);

/* Read the registers of a tracee that has stopped and make it ready, and give them back. False if killed. */
bool tracee_load(struct tracee *tracee);
void tracee_store(struct tracee *tracee);

/*
 * Does up to BUDGET instructions of a ready tracee that is not free, and lets it go for one more. Returns how
 * many it did. The tracee stays ready if it has become free, or if the recorder is full.
 */
uint64_t tracee_advance(struct tracee *tracee, uint64_t budget);

/* Lets a free tracee that is ready run. */
void tracee_let_run(struct tracee *tracee);

/* Gets a free tracee past the breakpoint that it is at, or else makes it MODE_PASSING. */
void tracee_pass_breakpoint(struct tracee *tracee);

/* Lets a tracee go on with the system call that it is in. */
void tracee_continue_in_kernel(struct tracee *tracee);

/*
 * These take a stop, record the instruction before it and leave the tracee ready, unless it has been killed.
 * The first returns the breakpoint that a free tracee has met, or NULL.
 */
const struct breakpoint *tracee_stopped_by_signal(struct tracee *tracee, int signal);
void tracee_stopped_by_job_control(struct tracee *tracee);

/* Records the system call. The registers then hold its arguments. */
void tracee_entered_kernel(struct tracee *tracee);

/* Puts back what the tracee had changed in its address space, when it stops or dies. */
void tracee_abandon(struct tracee *tracee);
