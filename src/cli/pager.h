/* Sends standard output through a pager when it is a terminal. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Says whether a pager is wanted at all. The first call counts, so options go before settings. */
void pager_choose(bool wanted);

/* Starts $PERF_PAGER, $PAGER or less. Returns its process, or 0 if output stays as it is. */
pid_t pager_start(void);

/* Gives standard output back to the terminal, and waits until the user leaves the pager. Does nothing for 0.
 */
void pager_finish(pid_t pager);
