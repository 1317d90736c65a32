#include "library/items.h"

#include "perfdata/copies.h"

/* Where items go. With no room, reading stops before the next one that is wanted. */
struct item_sink {
    char *next;
    size_t item_size, room;
    bool peeks; /* it never had any room; otherwise reading also stops as soon as it is full */
};

void item_reader_start(struct item_reader *reader)
{
    const struct decoding *decoding = cursor_decoding(reader->cursor);
    reader->keeps_stacks = decoding && decoding->keeps_stacks;
    thread_stacks_free(&reader->stacks);
    if (reader->keeps_stacks)
        thread_stacks_init(&reader->stacks, decoding, 0);
    reader->entry = (struct cursor_entry){0};
    reader->skip = reader->step = reader->instruction = 0;
    reader->stack = NULL;
    reader->ended = false;
    error_free(reader->error);
    reader->error = NULL;
}

void item_reader_free(struct item_reader *reader)
{
    thread_stacks_free(&reader->stacks);
    error_free(reader->error);
    arena_free(&reader->samples);
    vec_free(&reader->callers);
}

static ALWAYS_INLINE void put(struct item_sink *sink, const retread_item *item)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a sink that only peeks has no room */
    memcpy(sink->next, item, sizeof(*item));
    if (UNLIKELY(sink->item_size > sizeof(*item)))
        memset(sink->next + sizeof(*item), 0, sink->item_size - sizeof(*item));
    sink->next += sink->item_size;
    sink->room--;
}

/* Passes over one thing that positions count. True if it is to become an item. */
static ALWAYS_INLINE bool pass(struct item_reader *reader, bool wanted)
{
    reader->entry.position.count++;
    if (LIKELY(!reader->skip))
        return wanted;
    reader->skip--;
    return false;
}

static ALWAYS_INLINE bool must_stop(const struct item_reader *reader, const struct item_sink *sink,
                                    bool wanted)
{
    return !sink->room && (!sink->peeks || (wanted && !reader->skip));
}

/* The number of STACK's innermost caller. */
static uint32_t number_callers(struct item_reader *reader, struct call_stack *stack)
{
    struct call_frame *frames = stack->frames.items;
    size_t known = stack->frames.count;
    while (known && frames[known - 1].note <= reader->earlier_callers)
        known--;
    uint32_t caller = known ? (uint32_t)(frames[known - 1].note - reader->earlier_callers) : 0;
    for (; known < stack->frames.count; known++) {
        vec_push(&reader->callers, (struct caller){frames[known].return_address, caller});
        caller = (uint32_t)reader->callers.count;
        frames[known].note = reader->earlier_callers + caller;
    }
    return caller;
}

/* What all items that are made of FLOW have in common. STACK and BLOCK may be NULL. */
static retread_item begin_item(struct item_reader *reader, const struct flow_item *flow,
                               struct call_stack *stack, const struct block *block)
{
    const struct task *task = flow->task;
    retread_item item = {
        .time = flow->time,
        .pid = task ? task->pid : -1,
        .tid = task ? task->tid : -1,
        .cpu = flow->cpu,
        .depth = stack ? (uint32_t)stack->frames.count : 0,
        .comm = task ? task->comm : NULL,
        .code = block ? block_last_instruction(block).data : NULL,
        .code_size = block ? (uint32_t)block_last_instruction(block).size : 0,
    };
    set_secrets(&item, (struct item_secrets){task, NULL, stack ? number_callers(reader, stack) : 0,
                                             block ? block->isa : 0});
    return item;
}

static uint64_t wanted_kinds(const struct item_reader *reader, const struct flow_item *flow)
{
    return !flow->hidden && filter_passes_item(cursor_query(reader->cursor)->filter, flow) ? reader->kinds
                                                                                           : 0;
}

/* False if it has to stop. */
static bool take_instructions(struct item_reader *reader, struct item_sink *sink,
                              const struct flow_item *flow, step_t step)
{
    const struct block *block = step_block(step);
    retread_item item = begin_item(reader, flow, reader->stack, block);
    item.kind = RETREAD_INSTRUCTION;
    size_t offset = 0;
    for (unsigned i = 0; i < reader->instruction; i++)
        offset += block_lengths(block)[i];
    for (uint64_t start = step_address(step); reader->instruction < block->count; offset += item.code_size) {
        if (must_stop(reader, sink, true))
            return false;
        item.address = start + offset;
        item.code = block_code(block) + offset;
        item.code_size = block_lengths(block)[reader->instruction++];
        if (pass(reader, true))
            put(sink, &item);
    }
    return true;
}

static void pass_instructions(struct item_reader *reader, step_t step)
{
    unsigned left = step_block(step)->count - reader->instruction;
    reader->instruction += left;
    reader->entry.position.count += left;
    reader->skip -= MIN(reader->skip, left);
}

static bool take_branch(struct item_reader *reader, struct item_sink *sink, const struct run *run,
                        bool wanted)
{
    if (must_stop(reader, sink, wanted))
        return false;
    step_t step = run->steps[reader->step];
    if (pass(reader, wanted)) {
        retread_item item = begin_item(reader, run->item, reader->stack, step_block(step));
        item.kind = RETREAD_BRANCH;
        item.flags = block_branch_flags(step_block(step)) | run->item->flags;
        item.address = step_last_address(step);
        item.target = run_target(run, reader->step);
        put(sink, &item);
    }
    if (reader->stack)
        thread_stacks_step(&reader->stacks, reader->stack, run, reader->step);
    return true;
}

static bool take_run(struct item_reader *reader, struct item_sink *sink, const struct flow_item *flow)
{
    if (!flow->run.count)
        return true;
    const struct run run = {flow, reader->entry.batch->flow.steps.items + flow->run.first, flow->run.count};
    uint64_t kinds = wanted_kinds(reader, flow);
    if (reader->keeps_stacks && !reader->stack)
        reader->stack = thread_stacks_enter(&reader->stacks, &run);
    for (; reader->step < run.count; reader->step++, reader->instruction = 0) {
        step_t step = run.steps[reader->step];
        if (!(kinds & RETREAD_INSTRUCTION))
            pass_instructions(reader, step);
        else if (!take_instructions(reader, sink, flow, step))
            return false;
        if (step_is_branch(step) && !take_branch(reader, sink, &run, kinds & RETREAD_BRANCH))
            return false;
    }
    reader->step = 0;
    reader->stack = NULL;
    return true;
}

retread_item sample_item(const struct sample *sample, const struct task *task)
{
    retread_item item = {
        .kind = RETREAD_SAMPLE,
        .flags = sample->flags,
        .time = sample->time,
        .address = sample->ip,
        .target = sample->addr,
        .period = sample->period,
        .pid = sample->pid,
        .tid = sample->tid,
        .cpu = sample->cpu,
        .comm = task->comm,
        .name = sample->event->name,
        .code = sample->instruction.data,
        .code_size = (uint32_t)sample->instruction.size,
    };
    set_secrets(&item, (struct item_secrets){task, sample, .isa = sample->isa});
    return item;
}

static void put_event(struct item_reader *reader, struct item_sink *sink, const struct flow_item *flow,
                      uint32_t kind)
{
    const struct flow_event *event = flow->event;
    struct call_stack *stack = reader->keeps_stacks && kind != RETREAD_GAP
                                   ? thread_stacks_get(&reader->stacks, flow->task->tid, flow->cpu)
                                   : NULL;
    retread_item item = begin_item(reader, flow, stack, event->from ? event->block : NULL);
    item.kind = kind;
    item.address = event->from;
    if (kind == RETREAD_BRANCH) {
        item.flags = flow->flags;
        item.target = event->to;
    } else if (kind == RETREAD_GAP) {
        item.name = event->reason->cause;
        item.error = gap_perf_code(event->reason);
    }
    put(sink, &item);
}

static bool take_event(struct item_reader *reader, struct item_sink *sink, const struct flow_item *flow)
{
    static const uint8_t kinds[FLOW_UNSEEN_TRAP + 1] = {
        [FLOW_BRANCH] = RETREAD_BRANCH,
        [FLOW_INSTRUCTION] = RETREAD_INSTRUCTION,
        [FLOW_SYNTH] = RETREAD_SAMPLE,
        [FLOW_GAP] = RETREAD_GAP,
    };
    uint32_t kind = (uint32_t)(kinds[flow->kind] & wanted_kinds(reader, flow));
    if (must_stop(reader, sink, kind))
        return false;
    /* An item has the callers of its address. Where tracing begins there is none, and it has its target's. */
    bool begins = flow->kind == FLOW_BRANCH && !flow->event->from;
    if (reader->keeps_stacks && begins)
        thread_stacks_event(&reader->stacks, flow);
    if (!flow_is_only_for_stacks(flow->kind) && pass(reader, kind)) {
        if (kind == RETREAD_SAMPLE)
            put(sink, (retread_item[]){
                          sample_item(sample_copy(&reader->samples, flow->event->sample), flow->task)});
        else
            put_event(reader, sink, flow, kind);
    }
    if (reader->keeps_stacks && !begins)
        thread_stacks_event(&reader->stacks, flow);
    return true;
}

/* The thread of the entry's record, if that is a sample that is wanted; or NULL. */
static const struct task *wanted_sample(struct item_reader *reader)
{
    const struct record *record = reader->entry.record;
    struct sample sample;
    if (record->type != PERF_RECORD_SAMPLE || !(reader->kinds & RETREAD_SAMPLE) || reader->entry.hidden ||
        reader->skip)
        return NULL;
    if (!sample_parse(record, &sample)) {
        reader->error = error_first(reader->error, record_left_out(record));
        return NULL;
    }
    const struct task *task = session_record_task(reader->session, record);
    return filter_passes(cursor_query(reader->cursor)->filter, &sample, task) ? task : NULL;
}

static bool take_record(struct item_reader *reader, struct item_sink *sink)
{
    const struct task *task = wanted_sample(reader);
    if (must_stop(reader, sink, task))
        return false;
    struct record record = *reader->entry.record;
    reader->entry.record = NULL;
    if (reader->keeps_stacks)
        thread_stacks_record(&reader->stacks, &record);
    if (!task)
        return true;
    struct sample *sample = arena_alloc(&reader->samples, sizeof(*sample));
    if (sample_parse(record_copy(&reader->samples, &record), sample))
        put(sink, (retread_item[]){sample_item(sample, task)});
    return true;
}

/* Takes what is left of the entry. False if it has to stop. */
static bool take_entry(struct item_reader *reader, struct item_sink *sink)
{
    struct cursor_entry *entry = &reader->entry;
    if (entry->record)
        return take_record(reader, sink);
    for (; entry->first < entry->end; entry->first++) {
        const struct flow_item *flow = &entry->batch->flow.items.items[entry->first];
        entry->position.order = flow->order;
        if (!(flow->kind == FLOW_RUN ? take_run(reader, sink, flow) : take_event(reader, sink, flow)))
            return false;
    }
    return true;
}

static void fill(struct item_reader *reader, struct item_sink *sink)
{
    struct error *change = reader->ended ? NULL : recording_change_error(reader->session->setup.recording);
    if (change) {
        reader->ended = true;
        reader->error = error_first(change, reader->error);
    }
    while (!reader->ended && take_entry(reader, sink) && !must_stop(reader, sink, false)) {
        reader->ended = !cursor_next(reader->cursor, &reader->entry);
        if (reader->ended)
            reader->error = error_first(cursor_take_error(reader->cursor), reader->error);
    }
}

size_t item_reader_read(struct item_reader *reader, void *items, size_t item_size, size_t capacity)
{
    arena_reset(&reader->samples);
    reader->earlier_callers += reader->callers.count;
    reader->callers.count = 0;
    struct item_sink sink = {items, item_size, capacity};
    fill(reader, &sink);
    return capacity - sink.room;
}

bool item_reader_tell(struct item_reader *reader, struct position *position)
{
    fill(reader, &(struct item_sink){.peeks = true});
    *position = reader->entry.position;
    return !reader->ended;
}

static void pass_entry(void *context, const struct cursor_entry *entry)
{
    struct item_reader *reader = context;
    uint64_t kinds = reader->kinds;
    reader->kinds = 0;
    reader->entry = *entry;
    take_entry(reader, &(struct item_sink){.peeks = true});
    reader->kinds = kinds;
}

bool item_reader_seek(struct item_reader *reader, const struct position *position)
{
    item_reader_start(reader);
    struct cursor_entry entry;
    const struct replay replay = {reader->keeps_stacks ? pass_entry : NULL, reader};
    reader->ended = !cursor_seek(reader->cursor, position, &replay, &entry);
    if (reader->ended)
        return false;
    reader->entry = entry;
    reader->skip = position->count - entry.position.count;
    return true;
}
