/* The one currency of all trace sources: runs of executed blocks, and events between them. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "code/step.h"
#include "flow/gap.h"
#include "perfdata/records.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum flow_kind {
    FLOW_RUN,         /* blocks executed one after another */
    FLOW_BRANCH,      /* a change of flow that no step stands for: trace begin and end, an exception */
    FLOW_INSTRUCTION, /* a periodic instruction sample; not made if every instruction is one */
    FLOW_CYCLES,      /* a periodic sample of cycles */
    FLOW_TRANSACTION, /* a transaction begins, commits or aborts */
    FLOW_SYNTH,       /* a sample of an event that the source defines */
    FLOW_GAP,         /* a gap in the flow */
    FLOW_BREAK,       /* for true stacks: what the stream holds next does not follow on. It has no event. */
    /*
     * For true stacks: an entry to the kernel that the trace shows only by what follows. It has no target if
     * the way back is not shown either, and leads somewhere else.
     */
    FLOW_UNSEEN_TRAP,
};

/* True for items that only move call stacks. They are never shown or counted. */
static inline bool flow_is_only_for_stacks(enum flow_kind kind)
{
    return kind >= FLOW_BREAK;
}

/* What has passed since the last sample of the kind that told of it. Without cycles it tells nothing. */
struct flow_ipc {
    uint64_t instructions, cycles;
};

struct flow_run {
    uint32_t first, count; /* steps, in the batch's array; none if the item only marks a time */
    uint64_t next_address; /* where the flow went after the last step, or 0 */
    struct flow_ipc ipc; /* of its first instruction, or if those are no samples of its first step's branch */
};

struct flow_event {
    uint64_t from, to;
    uint64_t period;
    const struct block *block; /* its last instruction is shown with the event; or NULL */
    union {
        const struct sample *sample;     /* FLOW_SYNTH: event, raw data and whatever else it has */
        const struct gap_reason *reason; /* FLOW_GAP */
    };
    struct flow_ipc ipc;
    bool quiet;     /* FLOW_GAP: counted in the summary, but perf prints no line for it */
    bool contained; /* FLOW_GAP: only code is missing, and the trace shows when the flow comes out of it */
};

struct flow_item {
    uint64_t order; /* streams and records are merged by this time */
    uint64_t time;  /* the time to show */
    const struct task *task;
    int32_t cpu;
    uint32_t epoch; /* with perf's habits: changes where perf forgets a thread's calls and branches */
    uint16_t flags; /* enum branch_flag: all of an event's; for a run, the state that holds throughout */
    uint8_t kind;   /* enum flow_kind */
    bool hidden;    /* it was not asked for, and is there only for the call stacks of what follows */
    uint32_t pairs; /* of a run: one more than where its call pairs begin in the batch, or 0 if it has none */
    union {
        struct flow_run run;
        const struct flow_event *event;
    };
};

/* True for a gap in which instructions may be missing. */
static inline bool item_loses_flow(const struct flow_item *item)
{
    return item->kind == FLOW_GAP && item->event->reason->kind != GAP_BROKEN_PTWRITE;
}

/* Tells threads apart. The idle task and unknown threads are one on each CPU. */
static inline uint64_t thread_key(int32_t tid, int32_t cpu)
{
    return (uint32_t)tid | (tid > 0 ? 0 : (uint64_t)(uint32_t)cpu << 32);
}

typedef VEC(struct flow_item) flow_items;
typedef VEC(step_t) flow_steps;

/* Consecutive items of one stream. A zeroed one is empty. */
struct flow_batch {
    flow_items items;
    flow_steps steps;
    VEC(uint64_t) pairs; /* see flow/call_pairs.h */
    struct arena arena;  /* events and what they point to */
};

enum {
    RUN_MOST_STEPS = 256,
};

/* Some or all of a FLOW_RUN item, as consumers see it. */
struct run {
    const struct flow_item *item; /* thread, CPU, time and next address */
    const step_t *steps;
    size_t count; /* from 1 to RUN_MOST_STEPS */
    /* Only if call stacks are kept: run_find_branches() of calls and returns, and the depths after them. */
    const uint8_t *calls;
    size_t call_count;
    const uint32_t *depths;
    struct call_pairs *pairs; /* or NULL */
    /* Only if runs are cut at calls: the callers of all its steps, and whether --graph-function hides them.
     */
    struct call_stack *stack;
    bool outside_graph;
};

/*
 * Moves RUN, which is zeroed at first, on to the next steps of ITEM. False if there are none. An item that is
 * too long for one run is described by SLICE.
 */
static ALWAYS_INLINE bool run_next_slice(struct run *run, const struct flow_batch *batch,
                                         const struct flow_item *item, struct flow_item *slice)
{
    const step_t *first = batch->steps.items + item->run.first;
    size_t done = run->steps ? (size_t)(run->steps - first) + run->count : 0, left = item->run.count - done;
    *run = (struct run){item, first + done, MIN(left, RUN_MOST_STEPS)};
    if (left && run->count < item->run.count) {
        *slice = *item;
        if (left > run->count) /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a run has steps */
            slice->run.next_address = step_address(run->steps[run->count]);
        if (done)
            slice->run.ipc = (struct flow_ipc){0};
        run->item = slice;
    }
    return left;
}

/* For a loop that has got to STEP: another core may have written those of the next run. */
static inline void run_fetch_ahead(const step_t *step)
{
    __builtin_prefetch((const void *)((uintptr_t)step + RUN_MOST_STEPS * sizeof(*step)));
}

/* Where the flow went after the step at INDEX, or 0. */
static inline uint64_t run_target(const struct run *run, size_t index)
{
    return index + 1 < run->count ? step_address(run->steps[index + 1]) : run->item->run.next_address;
}

/*
 * Lists the indexes of the steps that stand for a branch, or with CALLS_ONLY for one that may move the stack,
 * and returns their number. The processor has nothing to mispredict here.
 */
static ALWAYS_INLINE size_t run_find_branches(const struct run *run, bool calls_only,
                                              uint8_t indexes[static RUN_MOST_STEPS])
{
    const step_t *steps = run->steps;
    const step_t wanted = calls_only ? STEP_TAKEN | STEP_MOVES_STACK : STEP_TAKEN;
    size_t count = 0, i = 0, end = run->count;
#ifdef __SSE2__
    /* For each choice among four steps, a byte for each that is chosen. */
    static const uint32_t chosen[16] = {0, 0,     1,     0x100,   2,     0x200,   0x201,   0x20100,
                                        3, 0x300, 0x301, 0x30100, 0x302, 0x30200, 0x30201, 0x3020100};
    for (; i + 4 <= end; i += 4) {
        __m128 low = _mm_loadu_ps((const float *)&steps[i]),
               high = _mm_loadu_ps((const float *)&steps[i + 2]);
        __m128i flags = _mm_and_si128(_mm_castps_si128(_mm_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0))),
                                      _mm_set1_epi32((int)(wanted | STEP_QUIET)));
        int choice = _mm_movemask_ps(_mm_castsi128_ps(_mm_cmpeq_epi32(flags, _mm_set1_epi32((int)wanted))));
        memcpy(&indexes[count], &(uint32_t){chosen[choice] + (uint32_t)i * 0x01010101}, sizeof(uint32_t));
        count += (size_t) "\0\1\1\2\1\2\2\3\1\2\2\3\2\3\3\4"[choice];
    }
#endif
    for (; i < end; i++) {
        step_t step = steps[i];
        indexes[count] = (uint8_t)i;
        count += (step & (wanted | STEP_QUIET)) == wanted;
    }
    return count;
}

/* The fields that a sample of EVENT takes from ITEM, and its addresses. */
struct sample flow_sample(const struct machine *machine, const struct event *event,
                          const struct flow_item *item, uint64_t ip, uint64_t addr);

static inline void sample_set_ipc(struct sample *sample, struct flow_ipc ipc)
{
    sample->instruction_count = ipc.instructions;
    sample->cycle_count = ipc.cycles;
}

/* The record that perf would make of ITEM, a FLOW_GAP. */
struct auxtrace_error_record flow_gap_record(const struct flow_item *item);

/* The event of the item at INDEX, for the owner of BATCH to change. */
static inline struct flow_event *flow_event_at(struct flow_batch *batch, size_t index)
{
    return (struct flow_event *)batch->items.items[index].event;
}

/* Appends ITEM with a copy of EVENT. */
void flow_add_event(struct flow_batch *batch, struct flow_item item, const struct flow_event *event);
void flow_batch_clear(struct flow_batch *batch);
void flow_batch_free(struct flow_batch *batch);
