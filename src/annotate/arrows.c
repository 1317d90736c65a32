#include "annotate/arrows.h"

enum {
    MAX_SPAN = 400, /* instructions; a longer line would only hide the ones that can be followed by eye */
};

static int compare_spans(const void *left, const void *right)
{
    const struct arrow *a = left, *b = right;
    uint32_t span_a = arrow_bottom(a) - arrow_top(a), span_b = arrow_bottom(b) - arrow_top(b);
    if (span_a != span_b)
        return span_a < span_b ? -1 : 1;
    return COMPARE(a->from, b->from);
}

/* USERS has, for each instruction, one more than the target of the arrows that pass it in the lane. */
static bool take_lane(uint32_t *users, const struct arrow *arrow)
{
    for (uint32_t i = arrow_top(arrow); i <= arrow_bottom(arrow); i++)
        if (users[i] && users[i] != arrow->to + 1)
            return false;
    for (uint32_t i = arrow_top(arrow); i <= arrow_bottom(arrow); i++)
        users[i] = arrow->to + 1;
    return true;
}

void arrows_lay_out(struct arrows *arrows, const struct listing *listing, unsigned max_lanes)
{
    const struct instruction *first = listing->instructions.items;
    VEC(struct arrow) jumps = {0};
    vec_for_each (instruction, &listing->instructions) {
        if (!instruction->jump_target)
            continue;
        struct arrow arrow = {(uint32_t)(instruction - first), (uint32_t)(instruction->jump_target - first)};
        if (arrow_bottom(&arrow) - arrow_top(&arrow) <= MAX_SPAN)
            vec_push(&jumps, arrow);
    }
    vec_sort(&jumps, compare_spans);

    *arrows = (struct arrows){0};
    size_t count = listing->instructions.count;
    uint32_t *users = xcalloc(count * max_lanes, sizeof(*users));
    vec_for_each (arrow, &jumps) {
        while (arrow->lane < max_lanes && !take_lane(users + arrow->lane * count, arrow))
            arrow->lane++;
        if (arrow->lane == max_lanes)
            continue;
        arrows->lane_count = MAX(arrows->lane_count, arrow->lane + 1);
        vec_push(&arrows->list, *arrow);
    }
    free(users);
    vec_free(&jumps);
}

void arrows_free(struct arrows *arrows)
{
    vec_free(&arrows->list);
}
