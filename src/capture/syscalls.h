/* The system calls that change a task's code, name or family. Only for x86-64 hosts. */
#pragma once

#include "capture/task.h"

/*
 * Prepares for the call that TASK has just entered. Returns true if no other task may run until it is done.
 */
bool syscall_begin(struct task *task);

/* Records what the call changed. Comes before task_left_kernel(), while the registers hold the arguments. */
void syscall_end(struct task *task);

/* The CLONE_* flags of the fork, vfork or clone that TASK is in. */
uint64_t syscall_clone_flags(const struct task *task);

/* Records the name and the code of the program that TASK has just executed. */
void syscall_record_exec(struct task *task);
