/* Starts a program under ptrace, or puts a running one under it. */
#pragma once

#include "capture/capture.h"
#include "capture/proc.h"

/*
 * Leaves the program stopped at its exec event, with its future children traced too. Unless it is to run
 * freely, this process is bound to the same CPU. On failure STATUS is what a shell would report.
 */
MUST_USE struct error *launch_program(const struct capture_options *options, int32_t *pid, int *status);

/* Kills that program, and waits for its end. */
void launch_cancel(int32_t pid);

/* Adds each thread of the running process PID to THREADS once it is traced, also if there is an error. */
MUST_USE struct error *seize_process(int32_t pid, thread_ids *threads);

/*
 * For a child: waits for a byte on CHANNEL, which says that its parent is ready, and runs COMMAND. If it
 * cannot, it sends back the errno, and exits as a shell would.
 */
_Noreturn void become_program(char *const *command, int channel);
