/* Restartable sequences, which the kernel aborts whenever their thread has been stopped. */
#pragma once

#include "capture/tracee.h"

/* If TRACEE is in such a sequence, aborts it now, so that it is known which instruction runs next. */
void rseq_abort(struct tracee *tracee);
