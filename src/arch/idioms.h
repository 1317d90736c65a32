/* Short sequences of instructions that do more to a call stack than their branch says. */
#pragma once

#include "arch/insn.h"

enum {
    IDIOM_WINDOW = 32, /* how many bytes before a branch are worth looking at */
};

/* True if BEFORE, the code up to an indirect jump, may load the stack pointer, as longjmp does. */
bool idiom_loads_stack_pointer(enum isa isa, struct bytes before);

/* True if BEFORE, the code up to a system call, sets the number of Linux's fork, vfork, clone or clone3. */
bool idiom_asks_for_fork(enum isa isa, struct bytes before);

/* True if AFTER, the code that follows a call, only traps speculation, as in a retpoline. */
bool idiom_traps_speculation(enum isa isa, struct bytes after);

/* True if CODE asks for sigreturn on x86, the only architecture on which a handler returns by a retpoline. */
bool idiom_ends_signal(struct bytes code);
