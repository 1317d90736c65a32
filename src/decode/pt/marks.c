#include "decode/pt/marks.h"

enum {
    /* How far the clock may run before it is looked at again. */
    CYCLES_AT_ONCE = 4096,
    /* In a sum over steps, the low half counts taken branches and the high half those that move the stack. */
    TAKEN_MASK = 0xffff,
    CALL_SHIFT = 16,
};

_Static_assert((int)PT_INSTRUCTIONS_AT_ONCE <= TAKEN_MASK, "the counts do not run into each other");

void pt_marks_begin(struct pt_marks *marks, const struct pt_pace *pace)
{
    const struct pt_decoder *decoder = pace->decoder;
    const struct pt_clock *clock = &decoder->state.clock;
    marks->next = marks->all;
    marks->cycles = clock->cycles;
    marks->rate = pt_clock_rate(clock, &decoder->trace->config);
    uint64_t limit = clock->cycles + CYCLES_AT_ONCE;
    bool is_calm = marks->rate >= 0 &&
                   pt_is_calm_at(pace, MAX(clock->now, pt_add_scaled(clock->cycle_base, limit, marks->rate)));
    marks->limit = is_calm ? limit : 0;
}

/* Takes in MARK's packet. True if the flow has reached that time before the next mark. */
static ALWAYS_INLINE bool reach(const struct pt_marks *marks, const struct pt_mark *mark,
                                struct pt_state *state)
{
    state->clock.now =
        MAX(state->clock.now, pt_add_scaled(state->clock.cycle_base, mark->cycles, marks->rate));
    state->clock_mark = mark->instructions;
    if (mark[1].step == mark->step)
        return false;
    state->reached_time = state->clock.now;
    state->reached_mark = mark->instructions;
    return true;
}

/* The first step from MARK up to the next mark that is a sample, or NULL. */
static ALWAYS_INLINE step_t *first_sample(const struct pt_mark *mark, const struct pt_plan *plan)
{
    for (step_t *step = mark->step; step < mark[1].step; step++)
        if ((*step & STEP_TAKEN) || plan->every_instruction)
            return step;
    return NULL;
}

static void time_samples(const struct pt_marks *marks, struct pt_pace *pace)
{
    const struct pt_plan *plan = &pace->decoder->trace->plan;
    const struct pt_mark *mark = plan->coarse_times ? marks->next - 1 : marks->all;
    while (mark > marks->all && !first_sample(mark, plan))
        mark--;
    for (; mark < marks->next; mark++) {
        if (!reach(marks, mark, &pace->decoder->state))
            continue;
        pt_pass_exit(pace->decoder, mark->step);
        step_t *sample = first_sample(mark, plan);
        if (sample)
            pt_pace_show_time(pace, sample, *sample);
    }
}

/* Steps with no call or return among them wait for a later run. Their times still mark the order. */
static void time_calls(const struct pt_marks *marks, struct pt_pace *pace)
{
    struct pt_state *state = &pace->decoder->state;
    const step_t *first = pace->uncommitted;
    uint32_t sums[PT_INSTRUCTIONS_AT_ONCE + 1], sum = sums[0] = 0;
    for (size_t i = 0, count = (size_t)(marks->next->step - first); i < count; i++)
        sums[i + 1] = sum += (uint32_t)((first[i] & STEP_TAKEN) |
                                        (first[i] & STEP_MOVES_STACK) / STEP_MOVES_STACK << CALL_SHIFT);
    for (const struct pt_mark *mark = marks->all; mark < marks->next; mark++) {
        uint32_t before = sums[mark->step - first];
        if (!reach(marks, mark, state) || !((sums[mark[1].step - first] - before) & TAKEN_MASK) ||
            state->reached_time <= state->context.ticks)
            continue;
        if (before >> CALL_SHIFT != sums[pace->uncommitted - first] >> CALL_SHIFT) {
            /* A run is quicker to print if it holds the targets of its calls. */
            step_t *end = mark->step + (!(*mark->step & STEP_MOVES_STACK) & (mark->step + 1 < mark[1].step));
            pt_pace_commit(pace, end, *end);
        }
        pt_advance_calmly(pace->decoder);
    }
}

void pt_marks_settle(struct pt_marks *marks, struct pt_pace *pace, step_t *end)
{
    marks->next->step = end;
    pace->decoder->state.clock.cycles = marks->cycles;
    (pace->decoder->trace->plan.times_only_calls ? time_calls : time_samples)(marks, pace);
    marks->next = marks->all;
}
