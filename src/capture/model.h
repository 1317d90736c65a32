/*
 * The imaginary processor that gives a capture its times: one clock for all CPUs, a fixed cost for each
 * instruction, and a small branch predictor.
 */
#pragma once

#include "arch/insn.h"

enum {
    MODEL_BUS_RATIO = 24,        /* cycles and the time stamp counter both run at 2.4 GHz */
    MODEL_TSC_PER_CTC = 100,     /* the crystal clock runs at 24 MHz */
    MODEL_TIME_MULT = 894784853, /* nanoseconds are (TSC * MULT) >> SHIFT */
    MODEL_TIME_SHIFT = 31,
    MODEL_PREDICTOR_SIZE = 4096,
};

/* One instruction that ran. */
struct executed_insn {
    uint64_t address;
    uint64_t next; /* where it led, or 0 for the kernel */
    uint64_t sp;   /* after it */
    struct insn insn;
};

struct model {
    uint64_t quarter_cycles;
    uint8_t taken[MODEL_PREDICTOR_SIZE];    /* two-bit counters for conditional branches */
    uint64_t targets[MODEL_PREDICTOR_SIZE]; /* last targets of indirect jumps and calls */
};

/* Sets the clock to 1000 seconds. */
void model_init(struct model *model);

/* Advances the clock over STEP. Returns true if STEP is a branch that was mispredicted. */
bool model_execute(struct model *model, const struct executed_insn *step);

/* Advances the clock over a short piece of work in the kernel. */
void model_run_kernel(struct model *model);

uint64_t model_nanoseconds(const struct model *model);

static inline uint64_t model_cycles(const struct model *model)
{
    return model->quarter_cycles / 4;
}

static inline uint64_t step_end(const struct executed_insn *step)
{
    return step->address + step->insn.length;
}

static inline bool step_is_taken_branch(const struct executed_insn *step)
{
    return step->insn.conditional ? step->next != step_end(step) : step->insn.kind != INSN_OTHER;
}
