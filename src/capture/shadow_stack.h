/* A thread's callers, kept up to date over instructions that the recording leaves out. */
#pragma once

#include "base/vec.h"
#include "capture/model.h"

struct shadow_frame {
    uint64_t caller; /* as in a NOTE_CALLERS */
    uint64_t top;    /* the frame is over once the stack pointer is above this, */
    uint64_t bottom; /* or below this */
};

/* A zeroed one is empty. */
struct shadow_stack {
    VEC(struct shadow_frame) frames; /* outermost first */
    bool is_owed;                    /* the recording has yet to be told of it */
};

void shadow_stack_step(struct shadow_stack *stack, const struct executed_insn *step);

/* The frame of a signal's handler that starts with HANDLER_SP, and has interrupted IP and SP. */
struct shadow_frame shadow_signal_frame(uint64_t ip, uint64_t sp, uint64_t handler_sp);

struct shadow_stack shadow_stack_copy(const struct shadow_stack *stack);
