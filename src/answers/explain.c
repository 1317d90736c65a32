#include "answers/explain.h"

#include "answers/phrases.h"
#include "profile/call_tree.h"

#include <inttypes.h>

enum {
    MOST_CALLEES = 4,
};

/* A way is rare if at most one in so many of the calls that come to its branch take it. The first is tried
 * first. */
static const uint64_t rarities[] = {10, 2};

struct frequency {
    uint64_t times, calls;
    const void *latest; /* the call that was counted last */
};

/* The last instruction of one block or more. */
struct block_end {
    struct frequency reached;
    struct hashmap ways; /* of frequencies, by way_of() */
    step_t step;
};

/* What a call ran between leaving the usual path and coming back to it. Each rare way is a root. */
struct detours {
    struct call_tree tree;
    uint32_t root;       /* of the one that it is on, or 0 */
    uint32_t depth;      /* at which that can end */
    VEC(uint32_t) nodes; /* of the open calls that are deeper */
    uint32_t node;       /* of the latest step, or 0 */
};

struct rare_way {
    const struct block_end *end;
    const struct frequency *way;
};

struct explanation {
    const struct chosen_call *call;
    struct explanation *outer; /* of a call that this one lies in */
    bool by_time;
    struct detours detours[ARRAY_SIZE(rarities)];
    struct hashmap times; /* by block_end */
    uint64_t time, longest_wait;
    step_t latest, waiter;
};

struct explainer {
    struct call_census *census;
    VEC(struct block_end *) by_block;
    struct hashmap ends, explanations;
    VEC(struct rare_way) rare_ways; /* the labels of roots count these from 1 */
    struct hashmap rare_numbers;
    size_t next_call;   /* of the census */
    uint64_t outermost; /* how many of its calls lie in no other */
    struct arena arena;
};

struct explainer *explainer_create(struct call_census *census, const struct chosen_call *const *calls,
                                   size_t count)
{
    struct explainer *explainer = xcalloc(1, sizeof(*explainer));
    explainer->census = census;
    for (size_t i = 0; i < count; i++) {
        const struct explanation explanation = {
            calls[i], .by_time = clock_can_time(census->tick, calls[i]->cost.time), .time = calls[i]->start};
        hashmap_put(&explainer->explanations, calls[i]->id,
                    arena_copy(&explainer->arena, &explanation, sizeof(explanation)));
    }
    return explainer;
}

void explainer_destroy(struct explainer *explainer)
{
    if (!explainer)
        return;
    map_for_each (slot, &explainer->ends)
        hashmap_free(&((struct block_end *)slot->value)->ways);
    map_for_each (slot, &explainer->explanations) {
        struct explanation *explanation = slot->value;
        for (size_t i = 0; i < ARRAY_SIZE(rarities); i++) {
            call_tree_free(&explanation->detours[i].tree);
            vec_free(&explanation->detours[i].nodes);
        }
        hashmap_free(&explanation->times);
    }
    vec_free(&explainer->by_block);
    vec_free(&explainer->rare_ways);
    hashmap_free(&explainer->ends);
    hashmap_free(&explainer->explanations);
    hashmap_free(&explainer->rare_numbers);
    arena_free(&explainer->arena);
    free(explainer);
}

static struct block_end *end_of(struct explainer *explainer, step_t step)
{
    vec_reach(&explainer->by_block, step_block_id(step));
    struct block_end **end = &explainer->by_block.items[step_block_id(step)];
    if (LIKELY(*end))
        return *end;
    const struct block *block = step_block(step);
    uint64_t key = hash_u64((uintptr_t)block->segment->image) +
                   mapping_position(block->segment, block->start) + block->size;
    if (!(*end = hashmap_get(&explainer->ends, key))) {
        *end = arena_copy(&explainer->arena, &(struct block_end){.step = step}, sizeof(**end));
        hashmap_put(&explainer->ends, key, *end);
    }
    return *end;
}

static bool has_ways(const struct block *block)
{
    return block->conditional || block->exit == EXIT_INDIRECT_JUMP || block->exit == EXIT_INDIRECT_CALL;
}

static uint64_t way_of(const struct run *run, size_t index)
{
    step_t step = run->steps[index];
    return step_block(step)->conditional
               ? step & STEP_TAKEN
               : run_target(run, index) - step_address(step) - step_block(step)->size;
}

static void count_in(struct frequency *frequency, const void *call)
{
    frequency->times++;
    frequency->calls += frequency->latest != call;
    frequency->latest = call;
}

/* Every pass meets the same calls in the same order. A recursion counts as one. */
static void note_chosen(void *context, struct traced_call *call)
{
    struct explainer *explainer = context;
    struct call_census *census = explainer->census;
    if (explainer->next_call < census->calls.count &&
        census->calls.items[explainer->next_call].id == call->id) {
        struct chosen_call *chosen = &census->calls.items[explainer->next_call++];
        if (!call->note && chosen->passes && !chosen->is_cut) {
            call->note = chosen;
            explainer->outermost++;
        }
    }
}

static void count_step(void *context, const struct traced_call *call, const struct run *run, size_t index)
{
    struct explainer *explainer = context;
    if (!call->note)
        return;
    struct block_end *end = end_of(explainer, run->steps[index]);
    count_in(&end->reached, call->note);
    if (!has_ways(step_block(run->steps[index])))
        return;
    struct frequency *way = hashmap_get(&end->ways, way_of(run, index));
    if (!way)
        hashmap_put(&end->ways, way_of(run, index), way = arena_zalloc(&explainer->arena, sizeof(*way)));
    count_in(way, call->note);
}

static void ignore_call(UNUSED void *context, UNUSED const struct traced_call *call)
{
}

static void watch(struct explainer *explainer, struct trace_reader *reader, struct call_watcher watcher)
{
    struct call_tracker *tracker = call_tracker_create(reader->decoding, ignore_call, explainer);
    call_tracker_watch(tracker, watcher);
    while (trace_reader_next(reader)) {
        if (reader->record)
            call_tracker_record(tracker, reader->record);
        else
            call_tracker_item(tracker, reader->batch, reader->item);
    }
    call_tracker_destroy(tracker);
}

void explainer_learn_paths(struct explainer *explainer, struct trace_reader *reader)
{
    watch(explainer, reader, (struct call_watcher){note_chosen, count_step});
}

/* The node of the open call at DEPTH. A frame that was never entered, such as a retpoline's, has its
 * caller's. */
static uint32_t node_at(const struct detours *detours, uint32_t depth)
{
    size_t count = MIN(depth - MIN(depth, detours->depth), detours->nodes.count);
    return count ? detours->nodes.items[count - 1] : detours->root;
}

static void enter_callee(struct detours *detours, const struct called_function *function, uint32_t depth)
{
    if (!detours->root || depth <= detours->depth)
        return;
    uint32_t node = node_at(detours, depth - 1);
    detours->nodes.count = MIN(detours->nodes.count, depth - detours->depth - 1);
    while (detours->nodes.count < depth - detours->depth)
        vec_push(&detours->nodes, node);
    if (!function->is_stub)
        *vec_last(&detours->nodes) =
            call_tree_child(&detours->tree, node, call_tree_function(&detours->tree, function->place));
}

static void enter_explained(void *context, struct traced_call *call)
{
    struct explainer *explainer = context;
    for (struct explanation *explanation = call->note; explanation; explanation = explanation->outer)
        for (size_t i = 0; i < ARRAY_SIZE(rarities); i++)
            enter_callee(&explanation->detours[i], census_function(explainer->census, call->step),
                         call->depth);
    struct explanation *own = hashmap_get(&explainer->explanations, call->id);
    if (own) {
        own->outer = call->note;
        call->note = own;
    }
}

static uint32_t label_of_way(struct explainer *explainer, const struct block_end *end,
                             const struct frequency *way)
{
    uintptr_t number = (uintptr_t)hashmap_get(&explainer->rare_numbers, (uintptr_t)way);
    if (!number) {
        vec_push(&explainer->rare_ways, (struct rare_way){end, way});
        hashmap_put(&explainer->rare_numbers, (uintptr_t)way, (void *)(number = explainer->rare_ways.count));
    }
    return (uint32_t)number;
}

static void follow_step(struct explainer *explainer, struct explanation *explanation, uint32_t depth,
                        const struct run *run, size_t index)
{
    step_t step = run->steps[index];
    const struct block_end *end = end_of(explainer, step);
    const struct frequency *way =
        has_ways(step_block(step)) ? hashmap_get(&end->ways, way_of(run, index)) : NULL;
    uint64_t wait = run->item->time - MIN(explanation->time, run->item->time);
    explanation->time += wait;
    if (wait > explanation->longest_wait) {
        explanation->longest_wait = wait;
        explanation->waiter = explanation->latest ? explanation->latest : step;
    }
    explanation->latest = step;
    if (way)
        hashmap_put(&explanation->times, (uintptr_t)end,
                    (void *)((uintptr_t)hashmap_get(&explanation->times, (uintptr_t)end) + 1));
    for (size_t i = 0; i < ARRAY_SIZE(rarities); i++) {
        struct detours *detours = &explanation->detours[i];
        if (detours->node && explanation->by_time)
            detours->tree.nodes.items[detours->node].weight += wait;
        bool is_usual = end->reached.calls * rarities[i] > explainer->outermost;
        if (depth <= detours->depth && is_usual)
            detours->root = 0;
        detours->depth = MIN(detours->depth, depth);
        detours->node = detours->root ? node_at(detours, depth) : 0;
        if (detours->node && !explanation->by_time)
            detours->tree.nodes.items[detours->node].weight += step_block(step)->count;
        if (!detours->root && is_usual && way && way->calls * rarities[i] <= end->reached.calls) {
            detours->root = call_tree_child(&detours->tree, 0, label_of_way(explainer, end, way));
            detours->depth = depth;
            detours->nodes.count = 0;
        }
    }
}

static void follow_explained(void *context, const struct traced_call *call, const struct run *run,
                             size_t index)
{
    for (struct explanation *explanation = call->note; explanation; explanation = explanation->outer)
        follow_step(context, explanation, call->depth, run, index);
}

void explainer_follow_calls(struct explainer *explainer, struct trace_reader *reader)
{
    watch(explainer, reader, (struct call_watcher){enter_explained, follow_explained});
    map_for_each (slot, &explainer->explanations) {
        for (size_t i = 0; i < ARRAY_SIZE(rarities); i++) {
            struct call_tree *tree = &((struct explanation *)slot->value)->detours[i].tree;
            for (size_t node = tree->nodes.count; node-- > 1;)
                tree->nodes.items[tree->nodes.items[node].parent].weight += tree->nodes.items[node].weight;
        }
    }
}

/* The heaviest child of PARENT if it has half of WEIGHT, or else 0. */
static uint32_t main_child(const struct call_tree *tree, uint32_t parent, uint64_t weight)
{
    uint32_t best = 0;
    for (uint32_t node = parent + 1; node < tree->nodes.count; node++)
        if (call_tree_parent(tree, node) == parent &&
            (!best || tree->nodes.items[node].weight > tree->nodes.items[best].weight))
            best = node;
    return best && tree->nodes.items[best].weight * 2 >= weight ? best : 0;
}

static bool say_detour(const struct explainer *explainer, const struct call_tree *tree, uint64_t excess,
                       struct text *out)
{
    uint32_t node = main_child(tree, 0, excess);
    if (!node)
        return false;
    const struct rare_way *rare = &explainer->rare_ways.items[tree->nodes.items[node].label - 1];
    text_add_string(out, "leaves the usual path at ");
    say_line(out, branch_place(rare->end->step));
    text_printf(out, ", taken %" PRIu64 " of %" PRIu64 " times", rare->way->times, rare->end->reached.times);
    uint64_t weight = tree->nodes.items[node].weight;
    for (int i = 0; i < MOST_CALLEES && (node = main_child(tree, node, weight)); i++) {
        text_add_string(out, i ? " > " : ": ");
        text_add_name(out, call_tree_name(tree, node), 0);
    }
    return true;
}

static bool say_repetition(const struct explainer *explainer, const struct explanation *explanation,
                           struct text *out)
{
    const struct block_end *best = NULL;
    uint64_t best_times = 0, best_mean = 0, others = explainer->outermost - 1;
    map_for_each (slot, &explanation->times) {
        const struct block_end *end = (const struct block_end *)(uintptr_t)slot->key;
        uint64_t times = (uintptr_t)slot->value,
                 mean = (end->reached.times - MIN(times, end->reached.times) + others / 2) / others;
        if (times > mean && (times - mean > best_times - best_mean ||
                             (best && times - mean == best_times - best_mean &&
                              step_last_address(end->step) > step_last_address(best->step)))) {
            best = end;
            best_times = times;
            best_mean = mean;
        }
    }
    if (!best)
        return false;
    text_add_string(out, "repeats the branch at ");
    say_line(out, branch_place(best->step));
    text_printf(out, " %" PRIu64 " times, against a mean of %" PRIu64 " in the other calls", best_times,
                best_mean);
    return true;
}

void explainer_say(const struct explainer *explainer, const struct chosen_call *call, struct text *out)
{
    const struct explanation *explanation = hashmap_get(&explainer->explanations, call->id);
    const struct call_figures *figures = &explainer->census->chosen;
    struct call_cost median = {tally_percentile(&figures->times, 50),
                               tally_percentile(&figures->instructions, 50)};
    uint64_t own = explanation->by_time ? call->cost.time : call->cost.instructions,
             usual = explanation->by_time ? median.time : median.instructions;
    if (explainer->outermost < 2 || own <= usual) {
        text_add_string(out, explainer->outermost < 2 ? "has no other call to be compared with"
                                                      : "is no slower than the median");
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(rarities); i++)
        if (say_detour(explainer, &explanation->detours[i].tree, own - usual, out))
            return;
    if (explanation->by_time && explanation->longest_wait * 2 >= own - usual &&
        clock_can_time(explainer->census->tick, explanation->longest_wait)) {
        text_add_string(out, "waits for ");
        say_duration(out, explanation->longest_wait);
        text_add_string(out, " in ");
        say_place(out, branch_place(explanation->waiter));
    } else if (call->cost.instructions * 2 < median.instructions * 3 ||
               !say_repetition(explainer, explanation, out)) {
        text_add_string(out, "has no one branch or wait that accounts for half of its excess");
    }
}
