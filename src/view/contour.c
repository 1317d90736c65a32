#include "view/contour.h"

#include "base/search.h"

void contour_begin(struct contour_maker *maker, uint64_t before)
{
    maker->contour = (struct contour){INT32_MAX, INT32_MIN};
    maker->is_low = false;
    maker->wanted = STEPS_AFTER_CROSSING;
    maker->latest = (struct landmark){.time = before};
}

/* Keeps the landmarks at the start, and those of the first COUNT crossings. */
static void forget_crossings(struct contour_maker *maker, uint32_t count)
{
    uint32_t kept = STEPS_AFTER_CROSSING + count * (STEPS_AFTER_CROSSING + 1);
    maker->contour.landmark_count = MIN(maker->contour.landmark_count, kept);
}

/* LEVEL is the lowest so far or lower, or the one before it was. Returns whether a crossing was kept. */
static bool pass_edge(struct contour_maker *maker, struct trace_edge edge, int32_t level)
{
    struct contour *contour = &maker->contour;
    if (level < contour->lowest) {
        contour->lowest = level;
        contour->low_start = edge;
        contour->longest = (struct longest_calls){0};
        contour->crossing_count = 0;
        forget_crossings(maker, 0);
    } else if (level > contour->lowest) {
        contour->low_end = edge;
    } else if (maker->is_low) {
        return false;
    } else {
        longest_offer(&contour->longest, span_between(contour->low_end, edge));
    }
    maker->is_low = level == contour->lowest;
    if (contour->crossing_count++ >= MOST_CROSSINGS)
        return false;
    maker->crossings[contour->crossing_count - 1] = edge.number;
    return true;
}

static void keep(struct contour_maker *maker, const struct landmark *landmark)
{
    uint32_t *count = &maker->contour.landmark_count;
    if (landmark->step && *count < MOST_LANDMARKS &&
        (!*count || maker->landmarks[*count - 1].number < landmark->number))
        maker->landmarks[(*count)++] = *landmark;
}

static NOINLINE void find_landmarks(struct contour_maker *maker, const struct run *run,
                                    const struct run_levels *levels, const struct landmark *first)
{
    const uint64_t *crossing = maker->crossings,
                   *end = crossing + MIN(maker->contour.crossing_count, MOST_CROSSINGS);
    const struct level_change *change = levels->changes;
    struct landmark now = *first;
    for (size_t i = 0; i < run->count; i++, maker->latest = now, now.gap = NULL) {
        change += change + 1 < levels->changes + levels->count && change[1].offset == levels->offsets[i];
        now.number = first->number + levels->offsets[i];
        now.step = run->steps[i];
        now.level = change->level;
        while (crossing < end && *crossing < now.number)
            crossing++;
        if (crossing < end && *crossing == now.number) {
            keep(maker, &maker->latest);
            maker->wanted = STEPS_AFTER_CROSSING;
        }
        if (maker->wanted) {
            keep(maker, &now);
            maker->wanted--;
        }
    }
}

void contour_add(struct contour_maker *maker, const struct run *run, const struct run_levels *levels,
                 const struct landmark *first)
{
    struct contour *contour = &maker->contour;
    int32_t highest = contour->highest, watched = maker->is_low ? INT32_MAX : contour->lowest;
    bool has_landmarks = maker->wanted;
    const struct level_change *change = levels->changes, *end = change + levels->count;
    for (; change < end; change++) {
        highest = MAX(highest, change->level);
        if (UNLIKELY(change->level <= watched)) {
            const struct trace_edge edge = {first->number + change->offset,
                                            change->offset ? first->time : maker->latest.time};
            has_landmarks |= pass_edge(maker, edge, change->level);
            watched = maker->is_low ? INT32_MAX : contour->lowest;
        }
    }
    contour->highest = highest;
    if (UNLIKELY(has_landmarks))
        find_landmarks(maker, run, levels, first);
    const size_t last = run->count - 1;
    maker->latest = (struct landmark){first->number + levels->offsets[last],
                                      run->steps[last],
                                      first->time,
                                      first->task,
                                      first->gaps,
                                      last ? NULL : first->gap,
                                      end[-1].level};
}

struct contour contour_end(struct contour_maker *maker, struct arena *arena)
{
    struct contour *contour = &maker->contour;
    if (maker->is_low)
        contour->low_end = (struct trace_edge){maker->latest.number + step_block(maker->latest.step)->count,
                                               maker->latest.time};
    if (contour->crossing_count > MOST_CROSSINGS)
        forget_crossings(maker, 1);
    else
        contour->crossings = arena_copy(arena, maker->crossings, contour->crossing_count * sizeof(uint64_t));
    keep(maker, &maker->latest);
    contour->landmarks =
        arena_copy(arena, maker->landmarks, contour->landmark_count * sizeof(struct landmark));
    return *contour;
}

const struct landmark *contour_landmark(const struct contour *contour, uint64_t number)
{
    size_t count = partition_point(i, contour->landmark_count, contour->landmarks[i].number <= number);
    const struct landmark *last = count ? &contour->landmarks[count - 1] : NULL;
    return last && number - last->number < step_block(last->step)->count ? last : NULL;
}
