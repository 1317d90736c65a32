/* Unwinds the stack of a stopped tracee. Only for x86-64 hosts. */
#pragma once

#include "capture/process_images.h"
#include "capture/tracee.h"
#include "debuginfo/unwind.h"

/* The maps of TRACEE must be current. Sets *RETURN_SLOT to where its function's return address is, or to rsp.
 */
struct shadow_stack callers_find(struct unwinder *unwinder, struct process_images *images,
                                 const struct tracee *tracee, uint64_t *return_slot);
