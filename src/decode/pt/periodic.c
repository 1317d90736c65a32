/* Instruction and cycle samples that are taken once in a period. */
#include "decode/pt/timing.h"

enum {
    /* A deferred sample is found by counting from the last place that was logged. */
    INSTRUCTIONS_BETWEEN_ANCHORS = 2048,
};

/* Between time stamps, each instruction is taken to last one tick. */
static uint64_t running_ticks(const struct pt_state *state)
{
    return state->clock.now + (state->instructions - state->clock_mark);
}

/* How many instructions from here the next sample is; 1 is the very next. */
static uint64_t distance_to_sample(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    uint64_t period = decoder->trace->plan.period;
    if (!decoder->trace->plan.period_in_ticks)
        return period - (decoder->state.instructions - decoder->last_sample) % period;

    /* A period that passed with tracing off owes no sample. */
    uint64_t ticks = running_ticks(&decoder->state) + !state->period_running, start = ticks & -period;
    if (start > state->period_start && state->period_running)
        return 1;
    if (start < state->period_start)
        return period;
    state->period_running |= start > state->period_start;
    state->period_start = start;
    return period - (ticks - start);
}

uint64_t pt_instructions_before_sample(struct pt_decoder *decoder)
{
    const struct pt_plan *plan = &decoder->trace->plan;
    if (!plan->period)
        return INT64_MAX;
    if (decoder->defers_samples)
        return INSTRUCTIONS_BETWEEN_ANCHORS;
    /* Otherwise a new period of time begins, or may. */
    uint64_t ticks = running_ticks(&decoder->state) + !decoder->state.period_running;
    bool settled = !plan->period_in_ticks || (ticks & -plan->period) == decoder->state.period_start;
    return settled ? MIN(distance_to_sample(decoder) - 1, INT64_MAX) : 0;
}

void pt_join_period(struct pt_decoder *decoder, bool running)
{
    decoder->state.period_running = running;
    if (decoder->trace->plan.period_in_ticks)
        decoder->state.period_start = running_ticks(&decoder->state) & -decoder->trace->plan.period;
}

static void begin_period(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    uint64_t period = decoder->trace->plan.period, start = running_ticks(&decoder->state) & -period;
    decoder->last_sample = decoder->state.instructions;
    if (decoder->trace->plan.period_in_ticks)
        state->period_start = MAX(start, state->period_start + period);
}

/* As in perf, it is worked out anew only after a branch or a sample, and not where a long block was cut. */
static uint64_t take_distance(struct pt_decoder *decoder)
{
    uint64_t left = decoder->distance_left;
    decoder->distance_left = 0;
    return left ? left : distance_to_sample(decoder);
}

bool pt_count_periodically(struct pt_decoder *decoder, step_t step)
{
    const struct block *block = step_block(step);
    if (decoder->defers_samples) {
        pt_log_start(decoder);
        decoder->state.instructions += block->count;
        return false;
    }
    for (unsigned done = 0;;) {
        uint64_t distance = take_distance(decoder);
        if (distance > block->count - done) {
            decoder->state.instructions += block->count - done;
            decoder->distance_left = block->exit == EXIT_FALL ? distance - (block->count - done) : 0;
            return false;
        }
        decoder->state.instructions += distance;
        done += (unsigned)distance;
        begin_period(decoder);
        if (done == block->count)
            return true;
        step_t sampled = step_prefix(decoder->trace->setup->blocks, step, done);
        pt_emit(decoder, (struct pt_moment){PT_ON_SAMPLE, .from = step_last_address(sampled), .step = sampled,
                                            .ahead = true, .partial = true});
    }
}

void pt_count_nothing(struct pt_decoder *decoder)
{
    if (decoder->trace->plan.period && !decoder->defers_samples)
        take_distance(decoder);
}

void pt_count_unshown(struct pt_decoder *decoder)
{
    if (decoder->defers_samples)
        pt_log_unshown(decoder);
    bool due = decoder->trace->plan.period && !decoder->defers_samples && take_distance(decoder) == 1;
    decoder->state.instructions++;
    if (due)
        begin_period(decoder);
}

void pt_add_periodic_samples(struct pt_decoder *decoder, struct flow_event event, uint32_t flags,
                             bool has_ipc)
{
    const struct itrace *itrace = &decoder->trace->decoding->itrace;
    decoder->run_open = false;
    uint64_t instructions = decoder->state.instructions;
    if (itrace->instructions) {
        flow_add_event(decoder->batch, pt_item(decoder, FLOW_INSTRUCTION, flags), &event);
        pt_count(decoder, PT_TALLY_PERIOD, instructions, 0);
        if (has_ipc)
            pt_count(decoder, PT_TALLY_IPC, instructions, PT_IPC_OF_INSTRUCTIONS);
    }
    /* Whether there is such a sample depends on the tally, so no decoder is ahead. */
    event.period = decoder->tally.published - decoder->tally.marks[PT_IPC_OF_CYCLES].cycles;
    if (itrace->cycles && has_ipc && event.period) {
        flow_add_event(decoder->batch, pt_item(decoder, FLOW_CYCLES, flags), &event);
        pt_count(decoder, PT_TALLY_IPC, instructions, PT_IPC_OF_CYCLES);
    }
}
