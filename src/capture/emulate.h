/*
 * Does a stopped thread's instructions on its behalf, which takes a small fraction of the time of a stop.
 * Only for x86-64 hosts.
 */
#pragma once

#include "capture/host_cpu.h"
#include "capture/operation.h"
#include "capture/page_cache.h"

/* One serves all threads, as they take turns. */
struct emulator {
    struct operation_table operations;
    struct page_cache *pages;
    int32_t tid; /* whose pages those are, or 0 */
    struct vector_state *vectors;
    size_t vectors_size; /* 0 until they have been fetched */
};

void emulator_init(struct emulator *emulator);
void emulator_free(struct emulator *emulator);

/* Prepares for instructions of TID. What is known of its memory is kept if it was the last. */
void emulator_begin(struct emulator *emulator, int32_t tid, const struct process_maps *maps);

/*
 * Does OPERATION, which is at the rip of REGISTERS. False if the thread must do it, or the rest of it,
 * itself. Unless it is ALONE in its process, that is so of atomic ones, as the kernel may work for another.
 */
bool emulate(struct emulator *emulator, struct user_regs_struct *registers,
             const struct x86_operation *operation, bool alone);

/* Gives the thread its memory and vector registers. */
void emulator_end(struct emulator *emulator);

/* Says after that that the thread is to do OPERATION itself. */
void emulator_expect(struct emulator *emulator, const struct user_regs_struct *registers,
                     const struct x86_operation *operation);

/* Says that memory may have changed in any way. */
static inline void emulator_forget(struct emulator *emulator)
{
    emulator->tid = 0;
}
