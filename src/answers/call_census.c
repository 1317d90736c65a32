#include "answers/call_census.h"

#include "answers/phrases.h"
#include "base/search.h"

struct absence {
    uint64_t start, end; /* the end is UINT64_MAX until the thread is back */
    uint64_t before;     /* the length of all earlier ones */
};

typedef VEC(struct absence) absence_list;

struct unfinished_call {
    struct unfinished_call *earlier; /* of the same function */
    uint64_t id, thread;
    struct call_cost inner; /* of the complete calls of the same function within it */
};

static struct called_function *function_at(struct call_census *census, struct place place)
{
    const void *key = place.symbol ? (const void *)place.symbol : place.mapping ? place.mapping->image : NULL;
    struct called_function *function = hashmap_get(&census->by_symbol, (uintptr_t)key);
    if (function)
        return function;
    function = xcalloc(1, sizeof(*function));
    function->place = place;
    function->is_stub = place.symbol && symbol_is_stub(place.symbol);
    function->is_chosen =
        !function->is_stub &&
        (census->keeps_all || (census->names && place.symbol && place.mapping &&
                               function_has_name(place.mapping->image, place.symbol, census->names)));
    hashmap_put(&census->by_symbol, (uintptr_t)key, function);
    vec_push(&census->functions, function);
    return function;
}

static NOINLINE struct called_function *learn_function(struct call_census *census, step_t step)
{
    vec_reach(&census->by_block, step_block_id(step));
    return census->by_block.items[step_block_id(step)] =
               function_at(census, function_place(step_mapping(step), step_address(step)));
}

struct called_function *census_function(struct call_census *census, step_t step)
{
    const uint32_t id = step_block_id(step);
    return LIKELY(id < census->by_block.count && census->by_block.items[id]) ? census->by_block.items[id]
                                                                             : learn_function(census, step);
}

static void add_cost(struct call_cost *sum, struct call_cost cost)
{
    sum->time += cost.time;
    sum->instructions += cost.instructions;
}

static struct call_cost cost_of(const struct traced_call *call)
{
    return (struct call_cost){call->end - call->start, call->instructions};
}

static ALWAYS_INLINE void open_figures(struct call_census *census, struct call_figures *figures,
                                       const struct traced_call *call)
{
    struct unfinished_call *own = census->spare;
    if (UNLIKELY(!own))
        own = arena_zalloc(&census->arena, sizeof(*own));
    census->spare = own->earlier;
    *own = (struct unfinished_call){figures->latest, call->id, thread_key(call->task->tid, call->cpu)};
    figures->latest = own;
}

/* Adds COST to the first of the calls from OUTER on that is THREAD's. */
static ALWAYS_INLINE void add_to_outer(struct unfinished_call *outer, uint64_t thread, struct call_cost cost)
{
    while (outer && outer->thread != thread)
        outer = outer->earlier;
    if (outer)
        add_cost(&outer->inner, cost);
}

static ALWAYS_INLINE void close_figures(struct call_census *census, struct call_figures *figures,
                                        const struct traced_call *call, bool passes)
{
    struct unfinished_call **link = &figures->latest;
    while (UNLIKELY((*link)->id != call->id))
        link = &(*link)->earlier;
    struct unfinished_call *own = *link, *outer = *link = own->earlier;
    struct call_cost inner = own->inner;
    own->earlier = census->spare;
    census->spare = own;
    if (LIKELY(passes && call->complete)) {
        struct call_cost cost = cost_of(call);
        add_cost(&figures->total, (struct call_cost){cost.time - MIN(inner.time, cost.time),
                                                     cost.instructions - inner.instructions});
        inner = cost;
        tally_add(&figures->times, cost.time);
        if (figures == &census->chosen || !census->steps.count)
            tally_add(&figures->instructions, cost.instructions);
    } else {
        figures->cut += passes;
    }
    add_to_outer(outer, own->thread, inner);
}

static bool passes_filter(const struct call_census *census, const struct traced_call *call)
{
    return !census->filter->selective ||
           filter_passes_item(census->filter,
                              &(struct flow_item){.time = call->start, call->task, call->cpu});
}

/* Where no function is chosen, a call's note is the figures that it counts in. */
static void enter_any(void *context, struct traced_call *call)
{
    struct called_function *function = census_function(context, call->step);
    call->note = function->is_stub ? NULL : &function->figures;
    if (call->note)
        open_figures(context, call->note, call);
}

static void take_any(void *context, const struct traced_call *call)
{
    if (call->step && call->note)
        close_figures(context, call->note, call, passes_filter(context, call));
}

/* Stubs are counted too, as it cannot be predicted which calls are theirs. */
static bool count_brief_calls(void *context, const struct flow_item *item,
                              UNUSED const struct traced_call *outer, const struct brief_call *calls,
                              size_t count)
{
    struct call_census *census = context;
    if (census->filter->selective && !filter_passes_item(census->filter, item))
        return true;
    census->brief_start += RUN_MOST_STEPS * (uint64_t)BLOCK_MAX_INSTRUCTIONS;
    const uint64_t thread = thread_key(item->task->tid, item->cpu), start = census->brief_start;
    for (const struct brief_call *call = calls; call < calls + count; call++) {
        struct call_figures *figures = &census_function(census, call->step)->figures;
        figures->brief_count++;
        if (!census->steps.count)
            tally_add(&figures->instructions, (uint64_t)call->end - call->first);
        /* Of a recursion, only the outermost reaches beyond what is counted. */
        const uint64_t end = MAX(figures->brief_end, start + call->end);
        const struct call_cost cost = {0, end - MAX(figures->brief_end, start + call->first)};
        figures->brief_end = end;
        figures->total.instructions += cost.instructions;
        add_to_outer(figures->latest, thread, cost);
    }
    return true;
}

static bool is_passed_over(const struct call_census *census, step_t step)
{
    return step_block_id(step) < census->is_passed_over.count &&
           census->is_passed_over.items[step_block_id(step)];
}

static NOINLINE void enter_if_chosen(struct call_census *census, struct traced_call *call)
{
    if (census_function(census, call->step)->is_chosen) {
        open_figures(census, &census->chosen, call);
        call->note = (void *)(uintptr_t)(census->calls.count + 1);
        vec_push(&census->calls, (struct chosen_call){call->id, census->calls.count + 1, call->start,
                                                      .task = call->task, call->step});
    } else {
        vec_reach(&census->is_passed_over, step_block_id(call->step));
        census->is_passed_over.items[step_block_id(call->step)] = true;
    }
}

/* Where a function is chosen, a call's note is the number of the innermost chosen call that it lies in. */
static void enter_call(void *context, struct traced_call *call)
{
    if (!is_passed_over(context, call->step))
        enter_if_chosen(context, call);
}

static bool passes_over_brief_calls(void *context, UNUSED const struct flow_item *item,
                                    const struct traced_call *outer, const struct brief_call *calls,
                                    size_t count)
{
    bool passes_over = !outer->note || is_passed_over(context, outer->step);
    for (size_t i = 0; i < count; i++)
        passes_over &= is_passed_over(context, calls[i].step);
    return passes_over;
}

static void add_call(struct call_sum *sum, const struct traced_call *call)
{
    sum->calls++;
    add_cost(&sum->cost, cost_of(call));
}

static void take_chosen(struct call_census *census, const struct traced_call *call, bool passes)
{
    close_figures(census, &census->chosen, call, passes);
    struct chosen_call *kept = &census->calls.items[(uintptr_t)call->note - 1];
    kept->cost = cost_of(call);
    kept->is_cut = !call->complete;
    kept->passes = passes;
    if (!passes || !call->complete)
        return;
    struct called_function *caller =
        call->parent_step
            ? census_function(census, call->parent_step)
            : function_at(census, function_place(machine_mapping(census->machine, call->task, call->site),
                                                 call->site));
    add_call(&caller->as_caller, call);
}

static void take_call(void *context, const struct traced_call *call)
{
    struct call_census *census = context;
    /* A child that was forked in a chosen call has no note of it. */
    struct called_function *function = call->note && call->step ? census_function(census, call->step) : NULL;
    if (!function || function->is_stub)
        return;
    bool passes = passes_filter(census, call);
    if (function->is_chosen)
        take_chosen(census, call, passes);
    if (census->names && passes && call->complete && call->parent_step &&
        census_function(census, call->parent_step)->is_chosen)
        add_call(&function->as_callee, call);
}

static void take_switch(struct call_census *census, const struct record *record)
{
    struct sample who;
    if (!census->names || !sample_parse_identity(record, &who) || who.tid <= 0)
        return;
    absence_list *list = hashmap_get(&census->absences, (uint32_t)who.tid);
    if (!list)
        hashmap_put(&census->absences, (uint32_t)who.tid, list = xcalloc(1, sizeof(*list)));
    struct absence *last = list->count ? vec_last(list) : NULL;
    bool is_away = last && last->end == UINT64_MAX;
    if (is_away && record_switch(record).out)
        last->start = who.time;
    else if (is_away)
        last->end = MAX(who.time, last->start);
    else if (record_switch(record).out) {
        struct absence next = {who.time, UINT64_MAX, last ? last->before + last->end - last->start : 0};
        vec_push(list, next);
    }
}

static uint64_t time_away_until(const absence_list *list, uint64_t time)
{
    size_t begun = partition_point(i, list->count, list->items[i].start < time);
    const struct absence *last = begun ? &list->items[begun - 1] : NULL;
    return last ? last->before + (last->end == UINT64_MAX ? 0 : MIN(time, last->end) - last->start) : 0;
}

uint64_t census_time_off_cpu(const struct call_census *census, const struct chosen_call *call)
{
    const absence_list *list = hashmap_get(&census->absences, (uint32_t)call->task->tid);
    return list ? MIN(time_away_until(list, call->start + call->cost.time) -
                          time_away_until(list, call->start),
                      call->cost.time)
                : 0;
}

static void close_tallies(struct call_figures *figures)
{
    if (figures->brief_count)
        tally_add_many(&figures->times, 0, figures->brief_count);
    tally_close(&figures->times);
    tally_close(&figures->instructions);
}

void census_take(struct call_census *census, struct trace_reader *reader)
{
    const struct recording *recording = reader->session->setup.recording;
    census->machine = reader->session->setup.machine;
    census->has_times = reader->decoding->source->sample_type & PERF_SAMPLE_TIME;
    for (size_t i = 0; i < recording_event_count(recording); i++)
        census->has_switches |= recording_event(recording, i)->attr.context_switch;
    const bool chooses = census->names || census->keeps_all;
    struct call_tracker *tracker =
        call_tracker_create(reader->decoding, chooses ? take_call : take_any, census);
    struct call_watcher watcher = {chooses ? enter_call : enter_any};
    if (!census->keeps_all)
        watcher.takes_brief = chooses ? passes_over_brief_calls : count_brief_calls;
    call_tracker_watch(tracker, watcher);
    while (trace_reader_next(reader)) {
        const struct record *record = reader->record;
        if (!record) {
            clock_watch(&census->steps, reader->batch, reader->item);
            call_tracker_item(tracker, reader->batch, reader->item);
            continue;
        }
        if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
            take_switch(census, record);
        call_tracker_record(tracker, record);
    }
    call_tracker_finish(tracker, NULL, 0);
    call_tracker_destroy(tracker);
    census->tick = clock_usual_step(&census->steps);
    close_tallies(&census->chosen);
    vec_for_each (function, &census->functions)
        if (!(*function)->is_stub)
            close_tallies(&(*function)->figures);
}

static void free_figures(struct call_figures *figures)
{
    tally_free(&figures->times);
    tally_free(&figures->instructions);
}

void census_free(struct call_census *census)
{
    vec_for_each (function, &census->functions) {
        free_figures(&(*function)->figures);
        free(*function);
    }
    map_for_each (slot, &census->absences) {
        vec_free((absence_list *)slot->value);
        free(slot->value);
    }
    free_figures(&census->chosen);
    tally_free(&census->steps);
    vec_free(&census->functions);
    vec_free(&census->calls);
    vec_free(&census->by_block);
    vec_free(&census->is_passed_over);
    hashmap_free(&census->by_symbol);
    hashmap_free(&census->absences);
    arena_free(&census->arena);
}
