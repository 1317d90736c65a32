/* Instruction and cycle samples that are taken once in a period, and instructions per cycle. */
#include "decode/pt/decoder.h"

/* Between time stamps, each instruction is taken to last one tick. */
static uint64_t running_ticks(const struct pt_state *state)
{
    return state->clock.now + (state->instructions - state->clock_mark);
}

/* How many instructions from here the next sample is; 1 is the very next. */
static uint64_t distance_to_sample(struct pt_decoder *decoder)
{
    struct pt_counts *counts = &decoder->counts;
    uint64_t period = decoder->trace->plan.period;
    if (!decoder->trace->plan.period_in_ticks)
        return period - (decoder->state.instructions - counts->last_sample) % period;

    /* A period that passed with tracing off owes no sample. */
    uint64_t ticks = running_ticks(&decoder->state) + !counts->period_running, start = ticks & -period;
    if (start > counts->period_start && counts->period_running)
        return 1;
    if (start < counts->period_start)
        return period;
    counts->period_running |= start > counts->period_start;
    counts->period_start = start;
    return period - (ticks - start);
}

uint64_t pt_instructions_before_sample(struct pt_decoder *decoder)
{
    const struct pt_plan *plan = &decoder->trace->plan;
    if (!plan->period)
        return INT64_MAX;
    /* Otherwise a new period of time begins, or may. */
    uint64_t ticks = running_ticks(&decoder->state) + !decoder->counts.period_running;
    bool settled = !plan->period_in_ticks || (ticks & -plan->period) == decoder->counts.period_start;
    return settled ? MIN(distance_to_sample(decoder) - 1, INT64_MAX) : 0;
}

static void begin_period(struct pt_decoder *decoder)
{
    struct pt_counts *counts = &decoder->counts;
    uint64_t period = decoder->trace->plan.period, start = running_ticks(&decoder->state) & -period;
    counts->last_sample = decoder->state.instructions;
    counts->period_start = MAX(start, counts->period_start + period);
}

bool pt_count_periodically(struct pt_decoder *decoder, step_t step)
{
    const struct block *block = step_block(step);
    for (unsigned done = 0;;) {
        uint64_t distance = distance_to_sample(decoder);
        if (distance > block->count - done) {
            decoder->state.instructions += block->count - done;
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

void pt_count_unshown(struct pt_decoder *decoder)
{
    bool due = decoder->trace->plan.period && distance_to_sample(decoder) == 1;
    decoder->state.instructions++;
    if (due)
        begin_period(decoder);
}

void pt_take_ipc(struct pt_decoder *decoder, struct pt_ipc_mark *mark, struct flow_event *event)
{
    const struct pt_counts *counts = &decoder->counts;
    struct pt_ipc_mark now = {
        decoder->state.instructions,
        decoder->trace->decoding->itrace.approximate_ipc ? counts->reached_cycles : counts->exact_cycles,
    };
    if (now.cycles == mark->cycles)
        return;
    event->instruction_count = now.instructions - mark->instructions;
    event->cycle_count = now.cycles - mark->cycles;
    *mark = now;
}

void pt_add_periodic_samples(struct pt_decoder *decoder, struct flow_event event, uint32_t flags,
                             bool has_ipc)
{
    const struct itrace *itrace = &decoder->trace->decoding->itrace;
    struct pt_counts *counts = &decoder->counts;
    decoder->run_open = false;
    if (itrace->instructions) {
        struct flow_event sample = event;
        sample.period = decoder->state.instructions - counts->last_shown;
        counts->last_shown = decoder->state.instructions;
        if (has_ipc)
            pt_take_ipc(decoder, &counts->instruction_mark, &sample);
        flow_add_event(decoder->batch, pt_item(decoder, FLOW_INSTRUCTION, flags), &sample);
    }
    if (itrace->cycles && has_ipc) {
        pt_take_ipc(decoder, &counts->cycle_mark, &event);
        event.period = event.cycle_count;
        if (event.period)
            flow_add_event(decoder->batch, pt_item(decoder, FLOW_CYCLES, flags), &event);
    }
}
