/* Sends standard output through a pager when it is a terminal. */
#pragma once

#include <sys/types.h>

/* Starts $PERF_PAGER, $PAGER or less. Returns its process, or 0 if output stays as it is. */
pid_t pager_start(void);

/* Ends standard output and waits until the user leaves the pager. Does nothing for 0. */
void pager_finish(pid_t pager);
