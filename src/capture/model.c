#include "capture/model.h"

#include "base/hashmap.h"

/* In quarters of a cycle. */
enum {
    INSTRUCTION_COST = 2,
    TAKEN_BRANCH_COST = 3,
    MISPREDICTION_COST = 15 * 4,
    /* Longer than an MTC period, so that a timing packet lies between a record and the code around it. */
    KERNEL_COST = 1000 * 4,
};

void model_init(struct model *model)
{
    *model = (struct model){.quarter_cycles = 4 * (MODEL_BUS_RATIO * UINT64_C(100000000) * 1000 + 1000)};
}

static bool predict(struct model *model, const struct executed_insn *step)
{
    size_t slot = hash_u64(step->address) % MODEL_PREDICTOR_SIZE;
    if (step->insn.conditional) {
        uint8_t *counter = &model->taken[slot];
        bool taken = step_is_taken_branch(step), right = taken == (*counter >= 2);
        *counter = (uint8_t)(taken ? MIN(*counter + 1, 3) : MAX(*counter - 1, 0));
        return right;
    }
    if (!step->insn.indirect || step->insn.kind == INSN_RETURN || !step->next)
        return true;
    bool right = model->targets[slot] == step->next;
    model->targets[slot] = step->next;
    return right;
}

bool model_execute(struct model *model, const struct executed_insn *step)
{
    bool mispredicted = !predict(model, step);
    model->quarter_cycles += INSTRUCTION_COST;
    if (step_is_taken_branch(step))
        model->quarter_cycles += TAKEN_BRANCH_COST;
    if (mispredicted)
        model->quarter_cycles += MISPREDICTION_COST;
    return mispredicted;
}

void model_run_kernel(struct model *model)
{
    model->quarter_cycles += KERNEL_COST;
}

uint64_t model_nanoseconds(const struct model *model)
{
    uint64_t cycles = model_cycles(model), low = cycles & ((UINT64_C(1) << MODEL_TIME_SHIFT) - 1);
    return (cycles >> MODEL_TIME_SHIFT) * MODEL_TIME_MULT + (low * MODEL_TIME_MULT >> MODEL_TIME_SHIFT);
}
