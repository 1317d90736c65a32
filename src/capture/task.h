/* One thread under ptrace, and how it is moved through its instructions. Only for x86-64 hosts. */
#pragma once

#include "capture/recorder.h"
#include "capture/space.h"

#include <sys/user.h>

enum task_state {
    TASK_UNCLAIMED,       /* new and stopped, before its parent has reported it */
    TASK_STARTING,        /* reported by its parent, before its first stop */
    TASK_READY,           /* stopped, for the tracer to resume */
    TASK_RUNNING,         /* from `first` to the next breakpoint or system call */
    TASK_STEPPING,        /* over `first` */
    TASK_PAUSING,         /* stops again before any instruction, in a handler if it took a signal */
    TASK_DISCARDING_TRAP, /* stops again at once, with a trap that has been dealt with */
    TASK_IN_KERNEL,       /* in a system call, or dying */
    TASK_SUSPENDED,       /* by job control */
};

struct task {
    struct traced_thread thread;
    struct space *space;
    struct recorder *recorder;
    enum task_state state;

    struct user_regs_struct registers; /* as they will be when it resumes */
    uint64_t stopped_ip, stopped_sp;   /* as the kernel has them */
    uint64_t ip;                       /* of the next instruction; behind rip if a system call restarts */
    struct site first;                 /* the instruction at which it was last let go */
    int signal;                        /* to deliver when it resumes */
    bool after_trap;                   /* the tracer's own trap stopped it, so no signal is due here */
    bool trap_pending; /* that trap has been dealt with, but the kernel has yet to report it */
    bool needs_pause;  /* before it is stepped again */
    uint64_t gaps;     /* times that it stopped off the expected path */
};

/* Lets a ready task run for a moment. It is in the kernel afterwards only if it has been killed. */
void task_resume(struct task *task);

/* Lets a task go on with the system call that it is in. */
void task_continue_in_kernel(struct task *task);

/* These take a stop, record the instructions up to it and leave the task ready, unless it has been killed. */
void task_stopped_by_signal(struct task *task, int signal);
void task_stopped_by_job_control(struct task *task);
void task_left_kernel(struct task *task);

/* Records the instructions up to and including the system call. The registers then hold its arguments. */
void task_entered_kernel(struct task *task);

/* Puts back what the task had changed in its address space, when it dies. */
void task_abandon(struct task *task);

/* Read and write a word with the program's own rights. */
bool task_read_word(const struct task *task, uint64_t address, uint64_t *word);
bool task_write_word(const struct task *task, uint64_t address, uint64_t word);

/* Does to the registers and the stack what the branch at SITE would. False if the processor must do it. */
bool task_emulate_branch(struct task *task, const struct site *site);
