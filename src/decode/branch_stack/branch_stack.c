#include "decode/branch_stack/branch_stack.h"

enum {
    SPAN_MAX_BYTES = 16368,   /* perf's limit */
    FINAL_SEARCH_BYTES = 128, /* how far to go on if the sample lies before the newest branch's target */
};

uint64_t branch_fall_through(const struct machine *machine, const struct task *task, uint64_t address)
{
    const struct mapping *mapping = machine_mapping(machine, task, address);
    if (!mapping)
        return 0;
    uint8_t code[INSN_MAX_LENGTH];
    size_t size = mapping_read(mapping, address, code, sizeof(code));
    struct insn insn;
    bool decoded = insn_decode(mapping_isa(mapping, address), (struct bytes){code, size}, address, &insn);
    return decoded ? address + insn.length : 0;
}

struct branch_walk branch_walk_start(const struct machine *machine, const struct task *task,
                                     const struct sample *sample, size_t limit)
{
    size_t count = limit ? MIN(sample->branch_count, limit + 1) : sample->branch_count;
    return (struct branch_walk){machine, task, sample, count, count, .done = !count};
}

static ALWAYS_INLINE void set_span(struct branch_span *span, const struct machine *machine,
                                   enum span_kind kind, size_t entry, uint64_t start, uint64_t last)
{
    bool kernel = machine_is_kernel_address(machine, start);
    enum span_fault fault = SPAN_SOUND;
    if (UNLIKELY(!start || !last))
        fault = SPAN_EMPTY;
    else if (UNLIKELY(kernel != machine_is_kernel_address(machine, last)))
        fault = SPAN_CROSSES;
    else if (UNLIKELY(last - start > SPAN_MAX_BYTES))
        fault = SPAN_TOO_LONG;
    *span = (struct branch_span){start, last,  entry,
                                 kind,  fault, kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER};
}

struct branch_span branch_span_at(const struct machine *machine, uint64_t address)
{
    struct branch_span span;
    set_span(&span, machine, SPAN_FINAL, 0, address, address);
    return span;
}

size_t branch_walk_take(struct branch_walk *walk, struct branch_span *spans, size_t room)
{
    const struct machine *machine = walk->machine;
    const struct branch_entry *entries = walk->sample->branches;
    struct branch_span *span = spans, *end = spans + room;
    size_t left = walk->left;
    if (left == walk->count) {
        left--;
        set_span(span++, machine, SPAN_OLDEST, left, entries[left].from, entries[left].from);
    }
    for (; left && span < end; span++) {
        uint64_t start = branch_sequel(machine, walk->task, &entries[left--]);
        set_span(span, machine, SPAN_BETWEEN, left, start, entries[left].from);
        /* Intel's filter for user code drops the branch into the kernel, but keeps the one back. */
        if (UNLIKELY(span->fault == SPAN_CROSSES) && left) {
            left--;
            set_span(span, machine, SPAN_BETWEEN, left, start, entries[left].from);
        }
    }
    walk->left = left;
    walk->done = span < end;
    uint64_t start = branch_sequel(machine, walk->task, &entries[0]), ip = walk->sample->ip;
    if (walk->done && entries[0].from != ip && !(entries[0].flags & BRANCH_ABORTS_TRANSACTION))
        set_span(span++, machine, SPAN_FINAL, 0, start, ip < start ? start + FINAL_SEARCH_BYTES : ip);
    return (size_t)(span - spans);
}

enum span_fault branch_span_open(const struct branch_span *span, struct block_cache *blocks,
                                 const struct task *task, struct span_cursor *cursor)
{
    if (span->fault)
        return span->fault;
    const struct mapping *mapping = task_mapping(task, span->cpumode, span->start);
    if (!mapping)
        return SPAN_UNMAPPED;
    uint8_t byte;
    if (!mapping_read(mapping, span->start, &byte, 1))
        return SPAN_UNREADABLE;
    *cursor = (struct span_cursor){blocks, mapping, mapping_isa(mapping, span->start), .address = span->start,
                                   span->last};
    return SPAN_SOUND;
}

const struct block *span_cursor_next(struct span_cursor *cursor)
{
    if (cursor->arrived || cursor->address > cursor->last || cursor->address >= cursor->mapping->end)
        return NULL;
    const struct block *block =
        step_block_if_any(step_find(cursor->blocks, cursor->mapping, cursor->address, cursor->isa));
    cursor->block_address = cursor->address;
    if (!block)
        return NULL;
    unsigned count = 0;
    for (; count < block->count && cursor->address <= cursor->last && !cursor->arrived; count++) {
        cursor->arrived = cursor->address == cursor->last;
        cursor->address += block_lengths(block)[count];
    }
    return count == block->count ? block : block_prefix(cursor->blocks, block, count);
}
