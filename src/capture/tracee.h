/* One thread under ptrace, and how it is moved through its instructions. Only for x86-64 hosts. */
#pragma once

#include "capture/recorder.h"
#include "capture/tracee_memory.h"

#include <sys/user.h>

enum tracee_state {
    TRACEE_UNCLAIMED,       /* new and stopped, before its parent has reported it */
    TRACEE_STARTING,        /* reported by its parent, before its first stop */
    TRACEE_READY,           /* stopped, for the tracer to resume */
    TRACEE_RUNNING,         /* from `first` to the next breakpoint or system call */
    TRACEE_STEPPING,        /* over `first` */
    TRACEE_PAUSING,         /* stops again before any instruction, in a handler if it took a signal */
    TRACEE_DISCARDING_TRAP, /* stops again at once, with a trap that has been dealt with */
    TRACEE_IN_KERNEL,       /* in a system call, or dying */
    TRACEE_SUSPENDED,       /* by job control */
};

struct tracee {
    struct traced_thread thread;
    struct tracee_memory *memory;
    struct recorder *recorder;
    enum tracee_state state;

    struct user_regs_struct registers; /* as they will be when it resumes */
    uint64_t stopped_ip, stopped_sp;   /* as the kernel has them */
    uint64_t ip;                       /* of the next instruction; behind rip if a system call restarts */
    struct code_site first;            /* the instruction at which it was last let go */
    int signal;                        /* to deliver when it resumes */
    bool after_trap;                   /* the tracer's own trap stopped it, so no signal is due here */
    bool trap_pending; /* that trap has been dealt with, but the kernel has yet to report it */
    bool needs_pause;  /* before it is stepped again */
    uint64_t gaps;     /* times that it stopped off the expected path */
};

/* Lets a ready tracee run for a moment. It is in the kernel afterwards only if it has been killed. */
void tracee_resume(struct tracee *tracee);

/* Lets a tracee go on with the system call that it is in. */
void tracee_continue_in_kernel(struct tracee *tracee);

/* These take a stop, record the instructions up to it and leave the tracee ready, unless it has been killed.
 */
void tracee_stopped_by_signal(struct tracee *tracee, int signal);
void tracee_stopped_by_job_control(struct tracee *tracee);
void tracee_left_kernel(struct tracee *tracee);

/* Records the instructions up to and including the system call. The registers then hold its arguments. */
void tracee_entered_kernel(struct tracee *tracee);

/* Puts back what the tracee had changed in its address space, when it dies. */
void tracee_abandon(struct tracee *tracee);

/* Read and write a word with the program's own rights. */
bool tracee_read_word(const struct tracee *tracee, uint64_t address, uint64_t *word);
bool tracee_write_word(const struct tracee *tracee, uint64_t address, uint64_t word);

/* Does to the registers and the stack what the branch at SITE would. False if the processor must do it. */
bool tracee_emulate_branch(struct tracee *tracee, const struct code_site *site);
