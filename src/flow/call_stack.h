/* One thread's open calls and latest branches, rebuilt from the branches of a trace. */
#pragma once

#include "flow/flow.h"

enum frame_kind {
    FRAME_CALL,
    FRAME_THUNK, /* a retpoline's call, which the next return ends wherever it goes */
    FRAME_SYSCALL,
    FRAME_INTERRUPT,
    FRAME_SIGNAL,      /* a handler runs, and the address is where it interrupted the thread */
    FRAME_HANDLED,     /* that handler has returned, and the thread is on its way to sigreturn */
    FRAME_ENDED_TRACE, /* in perf's rules: tracing stopped with this call, so its return will not be seen */
};

struct call_frame {
    uint64_t return_address;
    uint64_t note;  /* for the one consumer of the stack; 0 in a new frame */
    uint32_t saver; /* the low half of the address of the callee, once that has called setjmp */
    uint8_t kind;   /* enum frame_kind */
};

/* An address in the function that FRAME will return to. A call may be that function's last instruction. */
static inline uint64_t frame_caller_address(const struct call_frame *frame)
{
    return frame->return_address - (frame->kind <= FRAME_SYSCALL);
}

/* Why a thread's flow is not being seen. */
enum flow_pause {
    PAUSE_NONE,
    PAUSE_OUTSIDE, /* it runs code that is not traced, or cannot be read */
    PAUSE_SYSCALL,
    PAUSE_INTERRUPT,
    PAUSE_DIVERTED, /* a kernel that leaves no trace has moved it, and it is next seen somewhat after that */
};

/* A zeroed one is empty. */
struct call_stack {
    VEC(struct call_frame) frames; /* outermost first */
    struct branch_entry *ring;     /* the latest branches, if they are kept */
    size_t ring_size;
    uint64_t branch_count; /* put in the ring so far */

    uint32_t restarts; /* how often it has forgotten all */
    void *note;        /* for the one consumer of the stack */

    /* Only in true stacks. */
    uint64_t expected;   /* where the flow should go on, or 0 */
    uint64_t before_run; /* the address of the step before the latest run */
    uint64_t latest[2];  /* those of the last step so far, and of the one before that */
    uint64_t to_thunk;   /* that of the step that led to the latest retpoline */
    bool in_thunk;       /* the latest branch was a retpoline's own, and stands for no call or return */
    uint8_t pause;       /* enum flow_pause */
    uint32_t saver;      /* as in a frame, for the outermost function */
    size_t scope; /* one more than the depth at which a chosen function was entered, until it returns; or 0 */
};

/* What is learnt of a call or a system call when it first runs, and kept in its block's summary. */
enum block_role {
    ROLE_UNKNOWN = 0,
    ROLE_PLAIN = 1, /* the only odd one */
    ROLE_THUNK = 2,
    ROLE_SAVES_CONTEXT = 4, /* it calls setjmp or one of its kin */
    ROLE_FORKS = 6,
};

static inline enum block_role block_role(const struct block *block)
{
    return atomic_load_explicit(&block_summary(block)->role, memory_order_relaxed);
}

/* A branch as a stack takes it in. */
struct taken_branch {
    uint64_t from, to;
    uint32_t flags;            /* enum branch_flag */
    const struct block *block; /* ends with its instruction; or NULL */
    const struct task *task;
    uint64_t before; /* the address of the step before that block's; or 0 */
};

/* What a stack needs to know of a run that it does not follow step by step. */
struct run_ends {
    uint64_t start;
    uint64_t latest[2]; /* the addresses of its last step, and of the one before that if there is one */
};

static inline struct run_ends run_ends(const struct run *run)
{
    const struct placement *placements = step_page(run->steps[0])->placements;
    const step_t *last = &run->steps[run->count - 1];
    return (struct run_ends){step_address_by_summary(placements, run->steps[0]),
                             {step_address_by_summary(placements, *last),
                              step_address_by_summary(placements, *(last - (run->count > 1)))}};
}

/* A branch that may move the stack. */
struct stack_move {
    uint64_t end, target;
    size_t calls, returns; /* 1 for an ordinary call, and for a return */
};

/* 1 if BLOCK, which ends at END and has gone to TARGET, needs no more than a frame; else 0. */
static ALWAYS_INLINE size_t is_ordinary_call(const struct block_summary *block, uint64_t end, uint64_t target,
                                             bool as_perf)
{
    return (size_t)(block->kind == INSN_CALL) & (target != 0) & (target != end) &
           (atomic_load_explicit(&block->role, memory_order_relaxed) | (size_t)as_perf);
}

/* For RUN's step at INDEX. Whether that calls or returns cannot be predicted, so both take the same path. */
static ALWAYS_INLINE struct stack_move
stack_move_at(const struct run *run, const struct placement *placements, size_t index, bool as_perf)
{
    const struct block_summary *block = step_summary(run->steps[index]);
    uint64_t end = step_address_by_summary(placements, run->steps[index]) + block->size;
    uint64_t target = LIKELY(index + 1 < run->count)
                          ? step_address_by_summary(placements, run->steps[index + 1])
                          : run->item->run.next_address;
    return (struct stack_move){end, target, is_ordinary_call(block, end, target, as_perf),
                               block->kind == INSN_RETURN};
}

void call_stack_free(struct call_stack *stack);

/* Forgets all calls and branches. */
void call_stack_restart(struct call_stack *stack);

/* Gives TO the calls of FROM, and the place where it goes on. */
void call_stack_copy(struct call_stack *to, const struct call_stack *from);

void call_stack_push(struct call_stack *stack, uint64_t return_address, enum frame_kind kind);

/* False if the calls of one run might make the stack forget its older half. */
bool call_stack_is_shallow(const struct call_stack *stack);

/* Ends all calls but the DEPTH outermost. */
static inline void call_stack_cut(struct call_stack *stack, size_t depth)
{
    stack->frames.count = depth;
    if (stack->scope > depth + 1)
        stack->scope = 0;
}

/* Ends the innermost call that returns to ADDRESS, and those within it. False if there is none. */
bool call_stack_return_to(struct call_stack *stack, uint64_t address);

/* Puts BRANCH in the ring, which must exist. */
void call_stack_remember(struct call_stack *stack, const struct taken_branch *branch);

/* The branch taken AGE branches before the latest, or NULL. */
const struct branch_entry *call_stack_past_branch(const struct call_stack *stack, size_t age);

/* Takes in BRANCH by the rules that perf has. flow/stack_repair.h has the true ones. */
void call_stack_take_as_perf(struct call_stack *stack, const struct taken_branch *branch);

/*
 * Takes in as many of RUN's calls, from NEXT on, as are ordinary calls and returns to the innermost caller,
 * and returns the number of the first that is not. Stores the depth after each in DEPTHS.
 */
size_t call_stack_follow_ordinary(struct call_stack *stack, const struct run *run, size_t next, bool as_perf,
                                  uint32_t *depths);
