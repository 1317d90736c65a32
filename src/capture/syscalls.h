/* The system calls that change a tracee's code, name or family. Only for x86-64 hosts. */
#pragma once

#include "capture/tracee.h"

/*
 * Prepares for the call that TRACEE has just entered. Returns true if no other tracee may run until it is
 * done.
 */
bool syscall_begin(struct tracee *tracee);

/* Records what the call changed. Comes before tracee_left_kernel(), while the registers hold the arguments.
 */
void syscall_end(struct tracee *tracee);

/* The CLONE_* flags of the fork, vfork or clone that TRACEE is in. */
uint64_t syscall_clone_flags(const struct tracee *tracee);

/* Records the name and the code of the program that TRACEE has just executed. */
void syscall_record_exec(struct tracee *tracee);
