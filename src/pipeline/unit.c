#include "pipeline/unit.h"

void unit_clear(struct work_unit *unit)
{
    vec_for_each (entry, &unit->entries)
        if (entry->kind == ENTRY_ITEMS || entry->kind == ENTRY_FOLLOWED_RUNS)
            batch_release(entry->batch);
    unit->entries.count = unit->ends.count = 0;
    arena_reset(&unit->arena);
}

void unit_free(struct work_unit *unit)
{
    vec_free(&unit->entries);
    vec_free(&unit->ends);
    arena_free(&unit->arena);
}

const struct flow_item *unit_keep_gap(struct work_unit *unit, const struct flow_item *gap)
{
    struct flow_item *copy = arena_copy(&unit->arena, gap, sizeof(*gap));
    copy->event = arena_copy(&unit->arena, gap->event, sizeof(*gap->event));
    return copy;
}

const struct run *unit_keep_run(struct work_unit *unit, const struct run *run)
{
    size_t steps_size = run->count * sizeof(*run->steps);
    struct kept_run {
        struct run run;
        struct flow_item item;
        step_t steps[];
    } *kept =
        arena_alloc(&unit->arena, sizeof(*kept) + steps_size + run->call_count * (sizeof(*run->depths) + 1));
    uint32_t *depths = (uint32_t *)(kept->steps + run->count);
    uint8_t *calls = (uint8_t *)(depths + run->call_count);
    kept->run = (struct run){&kept->item,     kept->steps, run->count, run->calls ? calls : NULL,
                             run->call_count, depths};
    kept->item = *run->item;
    memcpy(kept->steps, run->steps, steps_size);
    if (run->calls) {
        memcpy(calls, run->calls, run->call_count);
        memcpy(depths, run->depths, run->call_count * sizeof(*depths));
    }
    return &kept->run;
}

static void render_entry(const struct work_entry *entry, struct worker *worker)
{
    const struct consumer *consumer = worker->consumer;
    switch (entry->kind) {
    case ENTRY_ITEMS:
        worker_items(worker, &entry->batch->flow, entry->first, entry->end);
        break;
    case ENTRY_RECORD:
        worker_record(worker, entry->record, entry->task);
        break;
    case ENTRY_FOLLOWED_RUNS:
        worker_followed_runs(worker, &entry->batch->flow, entry->first, entry->end);
        break;
    case ENTRY_SAMPLE:
        consumer->sample(worker->state, entry->record, entry->sample, entry->task, worker->out);
        break;
    case ENTRY_RUN:
        consumer->run(worker->state, entry->run, worker->out);
        break;
    case ENTRY_GAP:
        consumer->error(worker->state, entry->gap, worker->out);
    }
}

void unit_render(struct work_unit *unit, struct worker *worker, size_t carried)
{
    if (worker->carried)
        *worker->carried = unit->carried = carried;
    vec_for_each (entry, &unit->entries) {
        render_entry(entry, worker);
        if (worker->carried)
            vec_push(&unit->ends, (struct entry_end){worker->out->size, *worker->carried});
    }
}

size_t unit_mend(struct work_unit *unit, struct worker *worker, size_t carried, struct text *text)
{
    CLEANUP(text_free) struct text start = {0};
    struct entry_end guessed = {0, unit->carried};
    worker->out = &start;
    *worker->carried = carried;
    for (size_t i = 0; i < unit->entries.count && *worker->carried != guessed.carried; i++) {
        render_entry(&unit->entries.items[i], worker);
        guessed = unit->ends.items[i];
    }
    worker->out = NULL;
    if (start.size || guessed.size) {
        size_t rest = text->size - guessed.size;
        text_reserve(text, start.size);
        memmove(text->data + start.size, text->data + guessed.size, rest);
        memcpy(text->data, text_string(&start), start.size);
        text->size = start.size + rest;
    }
    return *worker->carried == guessed.carried ? vec_last(&unit->ends)->carried : *worker->carried;
}
