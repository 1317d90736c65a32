/*
 * The rules that keep a call stack true where calls and returns do not pair up: retpolines, longjmp,
 * exceptions, signals, exec and context switches. docs/call-stacks.md describes them.
 */
#pragma once

#include "flow/call_stack.h"

/* Takes in BRANCH, and returns the depth at which it is shown. */
size_t stack_take_branch(struct call_stack *stack, const struct machine *machine,
                         const struct taken_branch *branch);

/* Says that the flow of TASK goes on at ADDRESS, after a pause or somewhere unexpected. */
void stack_resume(struct call_stack *stack, const struct machine *machine, const struct task *task,
                  uint64_t address);

/* Ends the calls that the kernel has made, but not the system call or interrupt that entered it. */
void stack_drop_kernel_calls(struct call_stack *stack, const struct machine *machine);

/* True if BRANCH is a system call that makes a process or a thread. */
bool branch_forks(const struct taken_branch *branch);

/*
 * For a trace that can be paused, in which it is no sign of a signal or a jump if the flow that had broken
 * off goes on at another ADDRESS. Anything may have run in between, so the calls are forgotten.
 */
void stack_forget_if_moved(struct call_stack *stack, uint64_t address);
