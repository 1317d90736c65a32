#include "answers/call_census.h"

#include "answers/phrases.h"
#include "base/search.h"

struct absence {
    uint64_t start, end; /* the end is UINT64_MAX until the thread is back */
    uint64_t before;     /* the length of all earlier ones */
};

typedef VEC(struct absence) absence_list;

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

struct called_function *census_function(struct call_census *census, step_t step)
{
    vec_reach(&census->by_block, step_block_id(step));
    struct called_function **function = &census->by_block.items[step_block_id(step)];
    if (UNLIKELY(!*function))
        *function = function_at(census, function_place(step_mapping(step), step_address(step)));
    return *function;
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

static void open_figures(struct call_figures *figures, const struct traced_call *call)
{
    vec_push(&figures->open, (struct unfinished_call){call->id, thread_key(call->task->tid, call->cpu)});
}

static void close_figures(struct call_figures *figures, const struct traced_call *call, bool passes)
{
    struct unfinished_call *open = figures->open.items;
    size_t index = figures->open.count - 1;
    while (open[index].id != call->id)
        index--;
    struct unfinished_call own = open[index];
    if (index < --figures->open.count)
        memmove(&open[index], &open[index + 1], (figures->open.count - index) * sizeof(*open));
    figures->cut += passes && !call->complete;
    if (passes && call->complete) {
        struct call_cost cost = cost_of(call);
        tally_add(&figures->times, cost.time);
        tally_add(&figures->instructions, cost.instructions);
        add_cost(&figures->total, (struct call_cost){cost.time - MIN(own.inner.time, cost.time),
                                                     cost.instructions - own.inner.instructions});
        own.inner = cost;
    }
    while (index && open[index - 1].thread != own.thread)
        index--;
    if (index)
        add_cost(&open[index - 1].inner, own.inner);
}

static void enter_call(void *context, struct traced_call *call)
{
    struct call_census *census = context;
    const uint32_t id = step_block_id(call->step);
    if (id < census->is_passed_over.count && census->is_passed_over.items[id])
        return;
    struct called_function *function = census_function(census, call->step);
    if (function->is_chosen) {
        open_figures(&census->chosen, call);
        call->note = (void *)(uintptr_t)(census->calls.count + 1);
        vec_push(&census->calls, (struct chosen_call){call->id, census->calls.count + 1, call->start,
                                                      .task = call->task, call->step});
    } else if (census->names) {
        vec_reach(&census->is_passed_over, id);
        census->is_passed_over.items[id] = true;
    } else if (!function->is_stub) {
        open_figures(&function->figures, call);
    }
}

static void add_call(struct call_sum *sum, const struct traced_call *call)
{
    sum->calls++;
    add_cost(&sum->cost, cost_of(call));
}

static void take_chosen(struct call_census *census, const struct traced_call *call, bool passes)
{
    close_figures(&census->chosen, call, passes);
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
    if (census->names && !call->note)
        return;
    struct called_function *function = call->step ? census_function(census, call->step) : NULL;
    if (!function || function->is_stub)
        return;
    bool passes =
        !census->filter->selective ||
        filter_passes_item(census->filter, &(struct flow_item){.time = call->start, call->task, call->cpu});
    if (function->is_chosen)
        take_chosen(census, call, passes);
    else if (!census->names)
        close_figures(&function->figures, call, passes);
    /* A child that was forked in a chosen call has no note of it. */
    if (census->names && passes && call->complete && call->note && call->parent_step &&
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
    struct call_tracker *tracker = call_tracker_create(reader->decoding, take_call, census);
    call_tracker_watch(tracker, (struct call_watcher){enter_call});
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
        close_tallies(&(*function)->figures);
}

static void free_figures(struct call_figures *figures)
{
    tally_free(&figures->times);
    tally_free(&figures->instructions);
    vec_free(&figures->open);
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
}
