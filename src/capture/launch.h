/* Starts a program under ptrace. */
#pragma once

#include "capture/capture.h"

/*
 * Leaves the program stopped at its exec event, with its future children traced too, and this process on the
 * same CPU. On failure STATUS is what a shell would report.
 */
MUST_USE struct error *launch_program(const struct capture_options *options, int32_t *pid, int *status);

/*
 * For a child: waits for a byte on CHANNEL, which says that its parent is ready, and runs COMMAND. If it
 * cannot, it sends back the errno, and exits as a shell would.
 */
_Noreturn void become_program(char *const *command, int channel);
