/*
 * Runs single instructions of the traced program on this processor, with the program's registers, so that
 * their results and flags are the hardware's own. Only for x86-64 hosts, and for one thread.
 */
#pragma once

#include "base/util.h"

#include <sys/user.h>

enum {
    VECTOR_STATE_SIZE = 16 << 10,
};

/* A thread's SSE, AVX and AVX-512 registers, in the standard form of XSAVE, which is also ptrace's. */
struct vector_state {
    _Alignas(64) uint8_t bytes[VECTOR_STATE_SIZE];
};

/* Maps memory for code, and takes over the signals of faults. False if the system forbids such memory. */
bool host_cpu_open(void);
void host_cpu_close(void);

/* Makes an instruction runnable. It must not branch or use the stack pointer. NULL if there is no room. */
const void *host_cpu_install(struct bytes instruction);

/* True if instructions can be run with VECTORS: the processor has XSAVE, and no exception is unmasked. */
bool host_cpu_takes(const struct vector_state *vectors);

/* Runs CODE on the general registers, the status flags and VECTORS, which may be NULL. False on a fault. */
bool host_cpu_run(const void *code, struct user_regs_struct *registers, struct vector_state *vectors);
