#include "library/script_items.h"

#include "perfdata/copies.h"
#include "perfdata/records.h"
#include "session/gap_counts.h"
#include "session/sampler.h"
#include "session/switches.h"

enum {
    /* perf gives the events of a trace the IDs from this far beyond that of the event that recorded it. */
    SYNTHETIC_ID_OFFSET = 1000000000,
};

struct script_reader {
    struct item_reader *reader;
    uint64_t record_types;
    struct sampler *sampler; /* NULL if there is no trace */
    uint64_t id_base;        /* plus the index of an event of the trace */
    struct gate_options gate_options;
    struct gates gates;
    gap_counts gaps;
    struct cursor_entry entry; /* what is left of it */
    bool at_end;

    /* One run makes many items at once. A read may take the last of one filling and the first of the next. */
    VEC(retread_item) queue;
    size_t next;
    struct arena arenas[2], *arena;
    struct arena messages; /* they last as long as the cursor */
};

static bool passes(struct script_reader *script, const struct sample *sample, const struct task *task)
{
    return (script->reader->kinds & RETREAD_SAMPLE) &&
           filter_passes(cursor_query(script->reader->cursor)->filter, sample, task) &&
           gates_pass(&script->gates, sample, task);
}

static void add_synthetic(void *context, const struct sample *sample, const struct task *task)
{
    struct script_reader *script = context;
    if (!passes(script, sample, task))
        return;
    struct sample *copy = sample_copy(script->arena, sample);
    if (sample->event->index >= recording_event_count(script->reader->session->setup.recording))
        copy->id = copy->stream_id = script->id_base + sample->event->index;
    vec_push(&script->queue, sample_item(copy, task));
}

struct error *script_reader_create(struct item_reader *reader, const retread_query *query,
                                   struct script_reader **result)
{
    struct script_reader *script = *result = xcalloc(1, sizeof(*script));
    const struct decoding *decoding = cursor_decoding(reader->cursor);
    script->reader = reader;
    script->record_types = query->records;
    script->arena = script->arenas;
    if (decoding) {
        const struct event *traced = decoding->source->traced_event;
        script->id_base = (traced && traced->id_count ? traced->ids[0] : 0) + SYNTHETIC_ID_OFFSET -
                          recording_event_count(reader->session->setup.recording);
        script->sampler = sampler_create(&(struct sampler_setup){decoding, cursor_events(reader->cursor),
                                                                 cursor_query(reader->cursor)->filter,
                                                                 add_synthetic, script});
    }
    const struct switches switches = {query->switch_on, query->switch_off,
                                      query->flags & RETREAD_QUERY_SHOW_SWITCHES};
    struct error *error = choose_gates(reader->session, reader->cursor, &switches, &script->gate_options);
    script->gates = gates_make(&script->gate_options);
    return error;
}

void script_reader_destroy(struct script_reader *script)
{
    if (!script)
        return;
    sampler_destroy(script->sampler);
    gates_free(&script->gates);
    vec_free(&script->gaps);
    vec_free(&script->queue);
    arena_free(&script->arenas[0]);
    arena_free(&script->arenas[1]);
    arena_free(&script->messages);
    free(script);
}

static void add_gap(struct script_reader *script, struct auxtrace_error_record gap, const struct task *task)
{
    if (!(script->reader->kinds & RETREAD_GAP))
        return;
    retread_item item = {.kind = RETREAD_GAP,
                         .time = gap.time,
                         .address = gap.ip,
                         .pid = gap.pid,
                         .tid = gap.tid,
                         .cpu = gap.cpu,
                         .comm = task ? task->comm : NULL,
                         .name = gap.message,
                         .error = gap.code};
    set_secrets(&item, (struct item_secrets){task});
    vec_push(&script->queue, item);
}

static void take_flow_item(struct script_reader *script, const struct flow_batch *batch,
                           const struct flow_item *item)
{
    if (item->kind == FLOW_RUN) {
        struct flow_item slice;
        for (struct run run = {0}; run_next_slice(&run, batch, item, &slice);)
            sampler_run(script->sampler, &run);
        return;
    }
    sampler_event(script->sampler, item);
    if (item->kind == FLOW_GAP && sampler_shows_error(script->sampler, item))
        add_gap(script, flow_gap_record(item), item->task);
}

/* A record is given as a sample that has its identity, and all its bytes as raw data. */
static void add_record(struct script_reader *script, const struct record *record, struct sample *identity,
                       const struct task *task)
{
    bool is_switch = record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (is_switch && !filter_passes_cpu(cursor_query(script->reader->cursor)->filter, identity->cpu))
        return;
    identity->raw = record->bytes;
    identity->misc = record->misc;
    retread_item item = {RETREAD_RECORD,       record->type,         identity->time,    .pid = identity->pid,
                         .tid = identity->tid, .cpu = identity->cpu, .comm = task->comm};
    set_secrets(&item, (struct item_secrets){task, identity});
    vec_push(&script->queue, item);
}

static void take_record(struct script_reader *script, const struct record *record)
{
    struct item_reader *reader = script->reader;
    if (script->sampler && cursor_decoding(reader->cursor)->keeps_stacks)
        sampler_record(script->sampler, record);
    if (record->type == PERF_RECORD_AUXTRACE_ERROR && !cursor_query(reader->cursor)->itrace.disabled) {
        struct auxtrace_error_record gap = record_auxtrace_error(record);
        gap.message = arena_strdup(&script->messages, gap.message);
        add_gap(script, gap, NULL);
    }
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (!is_sample && (record->type >= 64 || !(script->record_types >> record->type & 1)))
        return;
    struct sample sample;
    record = record_copy(script->arena, record);
    if (!sample_parse(record, &sample)) {
        reader->error = error_first(reader->error, record_left_out(record));
        return;
    }
    const struct task *task = session_record_task(reader->session, record);
    if (!is_sample)
        add_record(script, record, sample_copy(script->arena, &sample), task);
    else if ((!script->sampler || sampler_amend(script->sampler, &sample)) && passes(script, &sample, task))
        vec_push(&script->queue, sample_item(sample_copy(script->arena, &sample), task));
}

static void finish(struct script_reader *script, struct error *error)
{
    struct item_reader *reader = script->reader;
    script->at_end = true;
    reader->error = error_first(error, reader->error);
    warn_of_gaps(&script->gaps, reader->session->setup.warnings);
    if (!reader->error)
        filter_report(cursor_query(reader->cursor)->filter, reader->session->setup.warnings);
}

static bool needs_writer(struct script_reader *script)
{
    return script->entry.first == script->entry.end && cursor_would_block(script->reader->cursor);
}

/* Fills the queue anew with at least WANTED items. If it has some or is IMPATIENT, it waits for no writer. */
static void fill(struct script_reader *script, size_t wanted, bool impatient)
{
    struct cursor_entry *entry = &script->entry;
    script->queue.count = script->next = 0;
    while (!script->at_end && script->queue.count < wanted &&
           !((impatient || script->queue.count) && needs_writer(script))) {
        if (entry->first < entry->end) {
            take_flow_item(script, &entry->batch->flow, &entry->batch->flow.items.items[entry->first++]);
        } else if (!cursor_next(script->reader->cursor, entry)) {
            finish(script, cursor_take_error(script->reader->cursor));
        } else if (entry->record) {
            take_record(script, entry->record);
        } else {
            count_gaps(&script->gaps, entry);
        }
        /* What was made for records that did not pass would pile up. */
        if (!script->queue.count)
            arena_reset(script->arena);
    }
}

static void refill(struct script_reader *script, size_t wanted, bool impatient)
{
    script->arena = &script->arenas[script->arena == script->arenas];
    arena_reset(script->arena);
    fill(script, wanted, impatient);
}

static size_t take_queued(struct script_reader *script, char *items, size_t item_size, size_t capacity)
{
    size_t count = MIN(script->queue.count - script->next, capacity);
    for (size_t i = 0; i < count; i++, items += item_size) {
        memcpy(items, &script->queue.items[script->next++], sizeof(retread_item));
        if (UNLIKELY(item_size > sizeof(retread_item)))
            memset(items + sizeof(retread_item), 0, item_size - sizeof(retread_item));
    }
    return count;
}

size_t script_reader_read(struct script_reader *script, void *items, size_t item_size, size_t capacity)
{
    struct error *change =
        script->reader->ended ? NULL : recording_change_error(script->reader->session->setup.recording);
    if (change) {
        script->next = script->queue.count;
        finish(script, change);
    }
    size_t count = take_queued(script, items, item_size, capacity);
    if (count < capacity) {
        refill(script, capacity - count, count > 0);
        count += take_queued(script, (char *)items + count * item_size, item_size, capacity - count);
    }
    script->reader->ended = script->at_end && script->next == script->queue.count;
    return count;
}

bool script_reader_would_wait(struct script_reader *script)
{
    if (script->next < script->queue.count || recording_can_rewind(script->reader->session->setup.recording))
        return false;
    refill(script, 1, true);
    return !script->queue.count && !script->at_end;
}
