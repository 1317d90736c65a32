#include "session/brief_calls.h"

#define NO_RETURN UINT64_MAX /* no block can start there, as a mapping ends by then */

/* The stops so far serve as the stack, and a return that matches the last takes it away. */
struct pairing {
    struct loose_stop *top;
    size_t brief_count;
};

static uint64_t address_of(step_t step)
{
    return step_address_by_summary(step_page(step)->placements, step);
}

/* Whether the flow comes round to a function from which it has jumped in the frame of TOP. */
static bool closes_circle(const struct paired_run *paired, const struct loose_stop *top, uint64_t address)
{
    for (; top->is_jump; top--)
        if (address_of(paired->briefs[top[-1].brief].step) == address)
            return true;
    return false;
}

/* Takes in the functions that start among the steps from FIRST up to END, before the move at index MOVE. */
static NOINLINE struct pairing take_jumps(const struct run *run, const uint32_t *sums, known_entries *entries,
                                          struct paired_run *paired, struct pairing now, size_t first,
                                          size_t end, size_t move)
{
    for (size_t i = first; sum_starts_function(sums[end] - sums[i]); i++) {
        if (!sum_starts_function(sums[i + 1] - sums[i]))
            continue;
        const step_t step = run->steps[i];
        const uint16_t offset = (uint16_t)sum_instructions(sums[i]);
        struct loose_stop *jumper = now.top;
        struct brief_call *brief = &paired->briefs[jumper->brief];
        uint64_t return_address = jumper->return_address;
        if (return_address != NO_RETURN) {
            if (address_of(step) == address_of(brief->step))
                continue;
            if (closes_circle(paired, jumper, address_of(step)))
                return_address = NO_RETURN;
            jumper->gave_way = entry_at(entries, brief->step) == ENTRY_OF_STUB;
            brief->end = offset;
        }
        paired->briefs[now.brief_count] = (struct brief_call){step, offset};
        *++now.top = (struct loose_stop){return_address, (uint16_t)move, (uint16_t)now.brief_count++, true};
    }
    return now;
}

/* Ends the call of TOP at OFFSET, with those that have jumped to it. Returns the stop before them. */
static ALWAYS_INLINE struct loose_stop *end_frame(struct paired_run *paired, struct loose_stop *top,
                                                  uint16_t offset)
{
    paired->briefs[top->brief].end = offset;
    while (UNLIKELY(top->is_jump))
        if (!(--top)->gave_way)
            paired->briefs[top->brief].end = offset;
    return top - 1;
}

void brief_calls_find(const struct run *given, const uint32_t *sums, known_entries *entries,
                      struct paired_run *paired)
{
    const struct run run = *given;
    const struct placement *placements = step_page(run.steps[0])->placements;
    const size_t count = run_find_branches(&run, true, paired->moves);
    paired->stops[0] = (struct loose_stop){NO_RETURN, .is_jump = true};
    struct pairing now = {paired->stops, 1};
    for (size_t i = 0, begun = 0; i < count; i++) {
        const size_t next = (size_t)paired->moves[i] + 1;
        if (UNLIKELY(sum_starts_function(sums[next] - sums[begun])))
            now = take_jumps(given, sums, entries, paired, now, begun, next, i);
        begun = next;
        uint64_t return_address = NO_RETURN;
        if (LIKELY(next < run.count)) {
            const struct block_summary *block = step_summary(run.steps[next - 1]);
            const uint64_t target = step_address_by_summary(placements, run.steps[next]);
            const uint16_t offset = (uint16_t)sum_instructions(sums[next]);
            if (block->kind == INSN_RETURN && LIKELY(target == now.top->return_address)) {
                now.top = end_frame(paired, now.top, offset);
                continue;
            }
            const uint64_t end = step_address_by_summary(placements, run.steps[next - 1]) + block->size;
            if (is_ordinary_call(block, end, target, false)) {
                return_address = end;
                paired->briefs[now.brief_count].step = run.steps[begun++];
                paired->briefs[now.brief_count].first = offset;
            }
        }
        *++now.top = (struct loose_stop){return_address, (uint16_t)i, (uint16_t)now.brief_count++};
    }
    *++now.top = (struct loose_stop){NO_RETURN, (uint16_t)count, (uint16_t)now.brief_count, true};
    paired->stop_count = (size_t)(now.top - paired->stops) + 1;
}
