/* The system calls that change a tracee's memory, name or family. Only for x86-64 hosts. */
#pragma once

#include "capture/tracee.h"

/*
 * Prepares for the call that TRACEE has just entered. Returns true if no other tracee may run until it is
 * done.
 */
bool syscall_begin(struct tracee *tracee);

/* Takes the stop at the call's end, records what it changed, and leaves TRACEE ready. */
void syscall_end(struct tracee *tracee);

/* The CLONE_* flags of the fork, vfork or clone that TRACEE is in. */
uint64_t syscall_clone_flags(const struct tracee *tracee);

/*
 * Opens the memory of CHILD, which is at its first stop. If it has been born undumpable, it is made dumpable
 * for that moment. Returns NULL if it cannot be opened.
 */
struct tracee_memory *syscall_open_child(struct tracee *child, bool at_any_risk);
