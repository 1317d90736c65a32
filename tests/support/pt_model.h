/* A model processor that runs a random x86 program at random, and traces it with libipt's encoder. */
#pragma once

#include "base/vec.h"

enum {
    MODEL_REGIONS = 4,
    MODEL_REGION_SIZE = 0x2000,
    MODEL_CRYSTAL = 10, /* TSC ticks for each tick of the crystal clock */
    MODEL_MTC_SHIFT = 3,
};

/* Two of 64-bit code, one of 32-bit and one of 16-bit code. */
extern const uint64_t model_addresses[MODEL_REGIONS];

/* One executed instruction. */
struct model_step {
    uint64_t ip;
    uint8_t size, bits;
    bool in_transaction;
};

typedef VEC(struct model_step) model_path;

struct model_choices {
    bool compresses_returns, long_tnt, defers_tips, timed, counts_cycles;
    /* Once in how many instructions each of these happens; 0 is never. */
    uint32_t syncs, interrupts, overflows, padding;
};

struct model_run {
    uint8_t code[MODEL_REGIONS][MODEL_REGION_SIZE];
    VEC(uint8_t) trace;
    model_path path;
    unsigned overflows;
};

/* Makes the program that SEED stands for, and runs COUNT instructions of it. */
struct model_run *model_run_create(uint64_t seed, const struct model_choices *choices, size_t count);
void model_run_destroy(struct model_run *run);

/* The path as libipt decodes it from the code and the trace. */
model_path model_decode_with_libipt(const struct model_run *run);
