/* Records of what was already running when sampling began, from /proc. */
#pragma once

#include "live/rings.h"

void write_running_kernel(struct writer *writer);

/* The names and maps of the process PID, or with 0 of all. */
void write_running_processes(struct writer *writer, int32_t pid);
