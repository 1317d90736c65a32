#include "decode/bts/decoder.h"

#include "base/reader.h"

enum {
    /* Longer than any straight-line code, so that a damaged record costs little. */
    LONGEST_STRAIGHT_CODE = 1 << 20,
    SYSTEM_CALL = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_SYSCALL,
    INTERRUPT = BRANCH_FLAG_BRANCH | BRANCH_FLAG_CALL | BRANCH_FLAG_ASYNC | BRANCH_FLAG_INTERRUPT,
};

static const struct gap_reason no_code = {GAP_NO_CODE, "the code that ran there was not found"};
static const struct gap_reason mismatch = {
    GAP_MISMATCH, "the code between two branches is not what ran, or a branch went unrecorded"};

struct bts_record bts_record_at(const uint8_t *start)
{
    struct reader reader = reader_make(start, BTS_RECORD_SIZE, HOST_IS_BIG_ENDIAN);
    struct bts_record record;
    record.from = read_u64(&reader);
    record.to = read_u64(&reader);
    record.flags = read_u64(&reader);
    return record;
}

void bts_plan(struct decoding *decoding)
{
    struct itrace itrace = itrace_or_default(decoding->itrace);
    if (itrace.instructions && itrace.period_unit != PERIOD_INSTRUCTIONS && itrace.period) {
        warnings_add(decoding->source->setup->warnings, WARNING_OPTION,
                     "give a period in instructions, such as --itrace=i1000i",
                     "a BTS trace has no time, so no instructions are sampled by it");
        itrace.instructions = false;
    }
    itrace.cycles = itrace.transactions = false;
    decoding->itrace = itrace;
    decoding->periodic.shows_branch_flags = true;
    decoding->true_stacks = decoding->keeps_stacks && !decoding->perf_habits;
}

static bool in_kernel(const struct bts_decoder *decoder, uint64_t address)
{
    return machine_is_kernel_address(decoder->setup->machine, address);
}

static step_t step_at(const struct bts_decoder *decoder, uint64_t address)
{
    const struct mapping *mapping = machine_mapping(decoder->setup->machine, decoder->place.task, address);
    if (!mapping)
        return 0;
    enum isa isa = mapping_isa(mapping, address) == ISA_X86_32 ? ISA_X86_32 : ISA_X86_64;
    return step_find(decoder->setup->blocks, mapping, address, isa);
}

static void add_event(const struct bts_decoder *decoder, enum flow_kind kind, uint32_t flags,
                      const struct flow_event *event, struct flow_batch *batch)
{
    struct flow_item item = decoder->place;
    item.kind = (uint8_t)kind;
    item.flags = (uint16_t)flags;
    flow_add_event(batch, item, event);
}

static void add_gap(const struct bts_decoder *decoder, const struct gap_reason *reason, uint64_t ip,
                    struct flow_batch *batch)
{
    add_event(decoder, FLOW_GAP, 0, &(struct flow_event){.from = ip, .reason = reason, .contained = true},
              batch);
}

static bool calls_kernel(const struct block *block)
{
    return block->kind == INSN_SYSCALL || block->kind == INSN_INTERRUPT;
}

/* If so, Linux drops the samples of branches into and out of the kernel too. */
static bool excludes_kernel(const struct bts_decoder *decoder)
{
    const struct event *event = decoder->decoding->source->traced_event;
    return event && event->attr.exclude_kernel;
}

/* True if the flow can go on after BLOCK without a record. */
static bool falls_through(const struct bts_decoder *decoder, const struct block *block)
{
    return block->exit <= EXIT_FALL || (calls_kernel(block) && excludes_kernel(decoder));
}

/*
 * Adds steps for the code from the last branch's target up to END, which is not included. Returns NULL, or
 * what is wrong after taking them back.
 */
static const struct gap_reason *add_straight_steps(const struct bts_decoder *decoder, uint64_t end,
                                                   struct flow_batch *batch)
{
    size_t first = batch->steps.count;
    const struct gap_reason *error = end - decoder->ip > LONGEST_STRAIGHT_CODE ? &mismatch : NULL;
    for (uint64_t ip = decoder->ip; !error && ip < end;) {
        step_t step = step_at(decoder, ip);
        const struct block *block = step_block_if_any(step);
        unsigned count = 0;
        while (block && count < block->count && ip < end)
            ip += block_lengths(block)[count++];
        if (!block)
            error = &no_code;
        else if (ip > end || (count == block->count && !falls_through(decoder, block)))
            error = &mismatch;
        else
            vec_push(&batch->steps, step_prefix(decoder->setup->blocks, step, count));
    }
    if (error)
        batch->steps.count = first;
    return error;
}

/* Adds the run that ends with BRANCH, whose instruction is RAN; or with 0 just before it, for an interrupt.
 */
static void add_run(struct bts_decoder *decoder, const struct bts_record *branch, step_t ran,
                    struct flow_batch *batch)
{
    struct flow_item item = decoder->place;
    size_t first = batch->steps.count;
    /* The branch into or out of code that is not traced has no record. */
    bool continuous = decoder->ip && in_kernel(decoder, decoder->ip) == in_kernel(decoder, branch->from);
    const struct gap_reason *error = continuous ? add_straight_steps(decoder, branch->from, batch) : NULL;
    if (error)
        add_gap(decoder, error, decoder->ip, batch);
    if (ran)
        vec_push(&batch->steps, ran | STEP_TAKEN | STEP_QUIET);
    item.kind = FLOW_RUN;
    item.run = (struct flow_run){(uint32_t)first, (uint32_t)(batch->steps.count - first),
                                 ran ? branch->to : branch->from};
    vec_push(&batch->items, item);
}

/*
 * RECORD comes from the kernel, and the last one led into the program. Tells call stacks how the thread left
 * the straight code there: by an interrupt if it goes on within that, or else by the system call at its end.
 */
static void add_unseen_trap(const struct bts_decoder *decoder, const struct bts_record *record,
                            struct flow_batch *batch)
{
    struct flow_event trap = {.from = decoder->ip, .to = record->from};
    for (uint64_t ip = decoder->ip; ip - decoder->ip <= LONGEST_STRAIGHT_CODE;) {
        step_t step = step_at(decoder, ip);
        const struct block *block = step_block_if_any(step);
        if (!block || record->to - ip < block->size) {
            trap.from = block ? record->to : ip;
            break;
        }
        if (calls_kernel(block))
            trap = (struct flow_event){step_last_address(step), record->from, .block = block};
        if (block->exit > EXIT_FALL)
            break;
        ip += block->size;
    }
    add_event(decoder, FLOW_UNSEEN_TRAP, trap.block ? SYSTEM_CALL : INTERRUPT, &trap, batch);
}

/* Tells call stacks of what the kernel has done between the last branch, into the program, and RECORD. */
static void follow_unseen_kernel(const struct bts_decoder *decoder, const struct bts_record *record,
                                 struct flow_batch *batch)
{
    if (in_kernel(decoder, record->from)) {
        add_unseen_trap(decoder, record, batch);
    } else if (excludes_kernel(decoder)) {
        size_t count = batch->steps.count;
        if (add_straight_steps(decoder, record->from, batch) == &mismatch)
            add_event(decoder, FLOW_UNSEEN_TRAP, INTERRUPT, &(struct flow_event){.from = decoder->ip}, batch);
        batch->steps.count = count;
    }
}

void bts_decode(struct bts_decoder *decoder, struct bts_record record, struct flow_batch *batch)
{
    if (!record.from && !record.to)
        return;
    if (decoder->decoding->true_stacks && record.from && decoder->ip && !in_kernel(decoder, decoder->ip))
        follow_unseen_kernel(decoder, &record, batch);
    struct flow_event branch = {.from = record.from, .to = record.to};
    uint32_t flags = BRANCH_FLAG_BRANCH | (record.from ? BRANCH_FLAG_TRACE_END : BRANCH_FLAG_TRACE_BEGIN);
    step_t step = record.from ? step_at(decoder, record.from) : 0;
    if (step)
        step = step_prefix(decoder->setup->blocks, step, 1);
    const struct block *block = step_block_if_any(step);
    if (record.from && record.to) {
        branch.block = block;
        flags = block ? block_branch_flags(block) : 0;
        if (!block)
            add_gap(decoder, &no_code, record.from, batch);
        else if (flags != SYSTEM_CALL && in_kernel(decoder, record.to) && !in_kernel(decoder, record.from))
            flags = INTERRUPT;
    }
    if (block && (decoder->decoding->itrace.instructions || decoder->decoding->wants_runs))
        add_run(decoder, &record, block->kind != INSN_OTHER && flags != INTERRUPT ? step : 0, batch);
    add_event(decoder, FLOW_BRANCH, flags, &branch, batch);
    decoder->ip = record.to;
}

void bts_break(struct bts_decoder *decoder, struct flow_batch *batch)
{
    decoder->ip = 0;
    if (!decoder->decoding->true_stacks || !decoder->place.task)
        return;
    vec_push(&batch->items, decoder->place);
    vec_last(&batch->items)->kind = FLOW_BREAK;
}
