/* The code that ran between the entries of a sample's branch stack (LBR, AMD BRS, Arm BRBE), as blocks. */
#pragma once

#include "code/step.h"

/* The bits of branch_entry.flags, after struct perf_branch_entry. */
enum {
    BRANCH_MISPREDICTED = 1 << 0,
    BRANCH_PREDICTED = 1 << 1,
    BRANCH_IN_TRANSACTION = 1 << 2,
    BRANCH_ABORTS_TRANSACTION = 1 << 3,
};

/* Not the kernel's: perf sets it in the branch stacks that it makes from Arm SPE. */
#define BRANCH_NOT_TAKEN (UINT64_C(1) << 33)

/* The address of the instruction that follows the one at ADDRESS, or 0 if that cannot be read. */
uint64_t branch_fall_through(const struct machine *machine, const struct task *task, uint64_t address);

/* Where the flow went after ENTRY, or 0. The target of a branch that was not taken does not tell. */
static inline uint64_t branch_sequel(const struct machine *machine, const struct task *task,
                                     const struct branch_entry *entry)
{
    return UNLIKELY(entry->flags & BRANCH_NOT_TAKEN) ? branch_fall_through(machine, task, entry->from)
                                                     : entry->to;
}

/* Since the branch before; 0 if the processor does not count them. */
static inline unsigned branch_cycles(const struct branch_entry *entry)
{
    return entry->flags >> 4 & 0xffff;
}

enum span_kind {
    SPAN_OLDEST,  /* the oldest branch alone, as nothing tells how it was reached */
    SPAN_BETWEEN, /* from one branch's target through the next branch */
    SPAN_FINAL,   /* from the newest branch's target through the sampled instruction */
};

/* Why the code of a span cannot be had. */
enum span_fault {
    SPAN_SOUND,
    SPAN_EMPTY,    /* an address is zero: the entry is unused, or a privilege filter blanked it */
    SPAN_CROSSES,  /* between kernel and user */
    SPAN_TOO_LONG, /* or it runs backwards: branches are missing */
    SPAN_UNMAPPED,
    SPAN_UNREADABLE,
};

/* Instructions that ran one after another. */
struct branch_span {
    uint64_t start, last; /* the addresses of the first instruction and the last */
    size_t entry;         /* the branch that ends it, in the sample's stack; 0 for the final span */
    enum span_kind kind;
    enum span_fault fault; /* what the addresses alone show; branch_span_open() may find more */
    uint8_t cpumode;       /* of the first instruction */
};

struct branch_walk {
    const struct machine *machine;
    const struct task *task;
    const struct sample *sample;
    size_t count; /* of the entries that are used */
    size_t left;  /* how many of them are yet to end a span */
    bool done;
};

/* A walk over the newest entries of SAMPLE's stack: all, or enough for LIMIT spans between them. */
struct branch_walk branch_walk_start(const struct machine *machine, const struct task *task,
                                     const struct sample *sample, size_t limit);

/* Stores the next spans of a walk that is not done, oldest first, and returns how many. ROOM is not 0. */
size_t branch_walk_take(struct branch_walk *walk, struct branch_span *spans, size_t room);

/* A final span of the one instruction at ADDRESS. */
struct branch_span branch_span_at(const struct machine *machine, uint64_t address);

/* Goes through the code of one span. */
struct span_cursor {
    struct block_cache *blocks;
    const struct mapping *mapping;
    enum isa isa;
    uint64_t block_address; /* of the block that was given last */
    uint64_t address;       /* of the next block; after the last, where decoding ended */
    uint64_t last;
    bool arrived; /* an instruction started at `last`; if not, the code is not what ran */
};

/* Returns why SPAN has no code, or else sets up CURSOR. */
enum span_fault branch_span_open(const struct branch_span *span, struct block_cache *blocks,
                                 const struct task *task, struct span_cursor *cursor);

/* The next block of the span, cut after its last instruction; NULL at the end, or at an invalid instruction.
 */
const struct block *span_cursor_next(struct span_cursor *cursor);
