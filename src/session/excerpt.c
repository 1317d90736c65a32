#include "session/excerpt.h"

#include "resolve/place.h"
#include "session/calls.h"
#include "session/trace_reader.h"

#include <inttypes.h>

enum call_target {
    TARGET_UNKNOWN,
    TARGET_OTHER,
    TARGET_CHOSEN,
};

struct call_search {
    const struct filter *filter;
    struct excerpt *excerpt;
    VEC(uint8_t) targets; /* enum call_target, by block */
    uint64_t count;       /* of the function's calls so far */
    uint64_t id;          /* of the wanted one, once it has begun */
    bool has_ended;
};

static bool is_chosen(struct call_search *search, step_t step)
{
    vec_reach(&search->targets, step_block_id(step));
    uint8_t *target = &search->targets.items[step_block_id(step)];
    if (UNLIKELY(*target == TARGET_UNKNOWN)) {
        struct place place = function_place(step_mapping(step), step_address(step));
        *target = place.symbol && !symbol_is_stub(place.symbol) &&
                          function_has_name(place.mapping->image, place.symbol, search->filter->called)
                      ? TARGET_CHOSEN
                      : TARGET_OTHER;
    }
    return *target == TARGET_CHOSEN;
}

static void enter_call(void *context, struct traced_call *call)
{
    struct call_search *search = context;
    if (!is_chosen(search, call->step) || ++search->count != search->filter->call_number)
        return;
    search->id = call->id;
    *search->excerpt = (struct excerpt){thread_key(call->task->tid, call->cpu), call->instructions,
                                        .address = call->address};
}

static bool passes_over(void *context, UNUSED const struct flow_item *item,
                        UNUSED const struct traced_call *outer, const struct brief_call *calls, size_t count)
{
    struct call_search *search = context;
    uint64_t chosen = 0;
    for (size_t i = 0; i < count; i++)
        chosen += is_chosen(search, calls[i].step);
    if (!search->id && search->count + chosen >= search->filter->call_number)
        return false;
    search->count += chosen;
    return true;
}

static void take_call(void *context, const struct traced_call *call)
{
    struct call_search *search = context;
    if (call->id != search->id)
        return;
    search->excerpt->end = search->excerpt->first + call->instructions;
    search->has_ended = true;
    search->excerpt->is_complete = call->complete;
}

static struct error *not_found(const struct call_search *search, const struct session *session)
{
    const struct filter *filter = search->filter;
    const char *name = recording_name(session->setup.recording);
    if (!search->count)
        return no_call_error(name, filter->called_name, filter->called);
    return error_advise(error_new(ERROR_USAGE, "%s: there is no call %" PRIu64 " of '%s'", name,
                                  filter->call_number, filter->called_name),
                        "they are numbered from 1 to %" PRIu64, search->count);
}

struct error *excerpt_find(const struct session *session, const struct query *query, struct excerpt *excerpt)
{
    /* The two passes have to count the same instructions. */
    if (query->perf_habits || query->itrace.quick || query->itrace.disabled || query->ignores_trace)
        return error_new(ERROR_USAGE, "--call cannot be used with --as-perf, -D, --no-itrace or --itrace=q");
    struct call_search search = {query->filter, excerpt};
    const struct query whole = {
        .jobs = query->jobs, .progress = query->progress, .progress_context = query->progress_context};
    struct trace_reader reader;
    struct error *error = trace_reader_open(&reader, session, &whole, "--call");
    if (!error) {
        struct call_tracker *tracker = call_tracker_create(reader.decoding, take_call, &search);
        call_tracker_watch(tracker, (struct call_watcher){enter_call, .takes_brief = passes_over});
        while (!search.has_ended && trace_reader_next(&reader)) {
            if (reader.record)
                call_tracker_record(tracker, reader.record);
            else
                call_tracker_item(tracker, reader.batch, reader.item);
        }
        call_tracker_finish(tracker, NULL, 0);
        call_tracker_destroy(tracker);
        vec_free(&search.targets);
    }
    reader.has_ended &= !search.has_ended; /* the second pass tells of all that concerns the call */
    error = error_first(error, trace_reader_close(&reader));
    if (error || !search.has_ended)
        return error ? error : not_found(&search, session);
    if (!excerpt->is_complete)
        warnings_add(session->setup.warnings, WARNING_TRACE_GAPS, NULL,
                     "the call is cut, as by a gap, exec or the end of the trace");
    return NULL;
}

static bool is_own(const struct excerpt_cutter *cutter, const struct flow_item *item)
{
    return item->task && thread_key(item->task->tid, item->cpu) == cutter->excerpt.thread;
}

static bool is_within(const struct excerpt_cutter *cutter)
{
    return cutter->done >= cutter->excerpt.first && cutter->done < cutter->excerpt.end;
}

static bool shows_event(struct excerpt_cutter *cutter, const struct flow_item *item)
{
    if (item->kind == FLOW_BRANCH && cutter->last_event) {
        bool is_last = item->event->from == cutter->last_event;
        cutter->last_event = 0;
        return is_last;
    }
    /* A periodic sample comes before the step that holds its instruction. */
    if (cutter->done != cutter->excerpt.first || item->kind == FLOW_INSTRUCTION)
        return is_within(cutter);
    return item->kind == FLOW_BRANCH && item->event->to == cutter->excerpt.address;
}

static bool shows_record(const struct excerpt_cutter *cutter, const struct record *record)
{
    struct sample who;
    return record->type != PERF_RECORD_SAMPLE || (is_within(cutter) && sample_parse_identity(record, &who) &&
                                                  thread_key(who.tid, who.cpu) == cutter->excerpt.thread);
}

/* The step that ends PART enters the call. Its branch becomes an event, which can be shown without it. */
static void show_entry(struct excerpt_cutter *cutter, struct flow_item part, bool is_hidden)
{
    struct flow_batch *flow = &cutter->parts->flow;
    step_t *step = &flow->steps.items[part.run.first + part.run.count - 1];
    if (!cutter->shows_entry || !step_is_branch(*step))
        return;
    *step |= STEP_QUIET;
    const struct flow_event event = {step_last_address(*step), part.run.next_address,
                                     .block = step_block(*step)};
    part.kind = FLOW_BRANCH;
    part.flags |= (uint16_t)block_branch_flags(event.block);
    part.hidden = is_hidden;
    flow_add_event(flow, part, &event);
}

/* Copies ITEM to `parts`, cut at the edges. */
static void cut_run(struct excerpt_cutter *cutter, const struct flow_batch *batch,
                    const struct flow_item *item)
{
    struct flow_batch *flow = &cutter->parts->flow;
    const step_t *steps = batch->steps.items + item->run.first;
    for (uint32_t first = 0, end = 0; first < item->run.count; first = end) {
        const bool shown = is_within(cutter);
        do {
            vec_push(&flow->steps, steps[end]);
            cutter->done += step_block(steps[end++])->count;
        } while (end < item->run.count && is_within(cutter) == shown);
        struct flow_item part = *item;
        part.hidden |= !shown;
        part.pairs = 0;
        part.run = (struct flow_run){
            first, end - first, end < item->run.count ? step_address(steps[end]) : item->run.next_address,
            first ? (struct flow_ipc){0} : item->run.ipc};
        vec_push(&flow->items, part);
        if (!shown && is_within(cutter))
            show_entry(cutter, part, item->hidden);
        bool awaits_event = shown && !is_within(cutter) && (steps[end - 1] & STEP_QUIET);
        cutter->last_event = awaits_event ? step_last_address(steps[end - 1]) : 0;
    }
}

/* False if ITEM reaches an edge, and has to be cut. */
static bool judge_item(struct excerpt_cutter *cutter, const struct flow_batch *batch, struct flow_item *item)
{
    if (!is_own(cutter, item)) {
        item->hidden = true;
    } else if (item->kind != FLOW_RUN) {
        item->hidden |= !shows_event(cutter, item);
    } else {
        const struct excerpt *excerpt = &cutter->excerpt;
        uint64_t after = cutter->done;
        for (size_t i = 0; i < item->run.count; i++)
            after += step_block(batch->steps.items[item->run.first + i])->count;
        if (after > cutter->done && after >= (cutter->done < excerpt->first ? excerpt->first : excerpt->end))
            return false;
        item->hidden |= !is_within(cutter);
        cutter->done = after;
    }
    return true;
}

bool excerpt_cutter_next(struct excerpt_cutter *cutter, struct batch_store *store, struct cursor_entry *entry)
{
    batch_release(cutter->parts);
    cutter->parts = NULL;
    struct cursor_entry *rest = &cutter->rest;
    *entry = *rest;
    rest->record = NULL;
    if (entry->record || rest->first == rest->end)
        return entry->record && shows_record(cutter, entry->record);
    struct flow_batch *flow = &rest->batch->flow;
    while (rest->first < rest->end && judge_item(cutter, flow, &flow->items.items[rest->first]))
        rest->first++;
    entry->end = rest->first;
    if (entry->first == entry->end) {
        entry->batch = cutter->parts = batch_take(store);
        cut_run(cutter, flow, &flow->items.items[rest->first++]);
        entry->first = 0;
        entry->end = cutter->parts->flow.items.count;
    }
    return true;
}
