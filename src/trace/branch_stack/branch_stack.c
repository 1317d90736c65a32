#include "trace/branch_stack/branch_stack.h"

enum {
    SPAN_MAX_BYTES = 16368,   /* perf's limit */
    FINAL_SEARCH_BYTES = 128, /* how far to go on if the sample lies before the newest branch's target */
};

struct branch_walk branch_walk_start(const struct machine *machine, const struct sample *sample, size_t limit)
{
    size_t count = limit ? MIN(sample->branch_count, limit + 1) : sample->branch_count;
    return (struct branch_walk){machine, sample, count, count, .done = !count};
}

inline struct branch_span branch_span_make(const struct machine *machine, const struct branch_span *like,
                                           uint64_t start, uint64_t last)
{
    bool kernel = machine_is_kernel_address(machine, start);
    struct branch_span span = {start,       last,
                               like->entry, like->kind,
                               SPAN_SOUND,  kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER};
    if (!start || !last)
        span.fault = SPAN_EMPTY;
    else if (kernel != machine_is_kernel_address(machine, last))
        span.fault = SPAN_CROSSES;
    else if (last - start > SPAN_MAX_BYTES)
        span.fault = SPAN_TOO_LONG;
    return span;
}

static struct branch_span take_entry(struct branch_walk *walk, enum span_kind kind, uint64_t start)
{
    size_t entry = --walk->left;
    return branch_span_make(walk->machine, &(struct branch_span){.entry = entry, .kind = kind}, start,
                            walk->sample->branches[entry].from);
}

bool branch_walk_next(struct branch_walk *walk, struct branch_span *span)
{
    if (walk->done)
        return false;
    const struct branch_entry *entries = walk->sample->branches;
    if (walk->left == walk->count) {
        *span = take_entry(walk, SPAN_OLDEST, entries[walk->left - 1].from);
        return true;
    }
    if (walk->left) {
        *span = take_entry(walk, SPAN_BETWEEN, entries[walk->left].to);
        /* Intel's filter for user code drops the branch into the kernel, but keeps the one back. */
        if (span->fault == SPAN_CROSSES && walk->left)
            *span = take_entry(walk, SPAN_BETWEEN, span->start);
        return true;
    }
    walk->done = true;
    uint64_t start = entries[0].to, ip = walk->sample->ip;
    if (entries[0].from == ip || (entries[0].flags & BRANCH_ABORTS_TRANSACTION))
        return false;
    *span = branch_span_make(walk->machine, &(struct branch_span){.kind = SPAN_FINAL}, start,
                             ip < start ? start + FINAL_SEARCH_BYTES : ip);
    return true;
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
    *cursor =
        (struct span_cursor){blocks, mapping, mapping_isa(mapping, span->start), span->start, span->last};
    return SPAN_SOUND;
}

const struct block *span_cursor_next(struct span_cursor *cursor)
{
    if (cursor->arrived || cursor->address > cursor->last || cursor->address >= cursor->mapping->end)
        return NULL;
    const struct block *block = block_find(cursor->blocks, cursor->mapping, cursor->address, cursor->isa);
    if (!block)
        return NULL;
    unsigned count = 0;
    for (; count < block->count && cursor->address <= cursor->last && !cursor->arrived; count++) {
        cursor->arrived = cursor->address == cursor->last;
        cursor->address += block_lengths(block)[count];
    }
    return count == block->count ? block : block_prefix(cursor->blocks, block, count);
}
