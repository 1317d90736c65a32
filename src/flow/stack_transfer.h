/* Takes the call stacks of all threads from one process to another. */
#pragma once

#include "base/transfer.h"
#include "flow/thread_stacks.h"

/*
 * STACKS are true ones without rings, and new when reading. Frames get their notes back only if the stacks
 * have a `forget`.
 */
void thread_stacks_transfer(struct thread_stacks *stacks, struct transfer *transfer);
