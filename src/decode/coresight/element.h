/* What OpenCSD reports about one CPU or thread, reduced to what the flow is made from. */
#pragma once

#include "code/step.h"
#include "decode/coresight/state.h"

enum element_kind {
    ELEMENT_RANGE,            /* instructions that ran one after another */
    ELEMENT_EXCEPTION,        /* taken after the last range */
    ELEMENT_EXCEPTION_RETURN, /* the last range ended with one */
    ELEMENT_STOP,             /* tracing was off, or has started afresh */
    ELEMENT_GAP,              /* instructions ran that cannot be shown */
};

enum cs_gap {
    CS_GAP_UNREADABLE, /* the file with the code is missing */
    CS_GAP_UNMAPPED,
    CS_GAP_UNMAPPED_KERNEL,
    CS_GAP_GUEST,
    CS_GAP_NO_PATH,  /* only the number of instructions was traced */
    CS_GAP_MISMATCH, /* the code cannot have made the trace */
    CS_GAP_OVERFLOW,
    CS_GAP_LOST,
    CS_GAP_DAMAGE,
    CS_GAP_COUNT,
};

struct element {
    uint64_t start; /* of a range; where an exception will return to, or a gap begins, or 0 */
    uint64_t end;   /* just after a range */
    uint64_t time;  /* by the trace's clock; 0 without timestamps */
    const struct task *task;
    step_t step;    /* the whole of a range, if that is one block and known; else 0 */
    uint32_t count; /* instructions in a range */
    int32_t cpu;
    uint16_t flags; /* enum branch_flag, as perf has them for a range's last instruction or an exception */
    uint8_t kind;   /* enum element_kind */
    uint8_t isa;    /* enum isa */
    uint8_t cause;  /* enum cs_gap */
    bool taken;     /* a range's last instruction branched */
    bool is_call;   /* the exception is the kind that SVC, HVC and SMC cause */
    bool unsorted;  /* perf gives this exception no flags */
};

/* The flags that perf gives the branch at the end of a range. */
static inline uint16_t range_flags(bool links, bool indirect, bool conditional)
{
    uint16_t kind = links         ? BRANCH_FLAG_CALL
                    : indirect    ? BRANCH_FLAG_RETURN
                    : conditional ? BRANCH_FLAG_CONDITIONAL
                                  : 0;
    return BRANCH_FLAG_BRANCH | kind;
}

static inline void element_describe(const struct element *element, struct text *out)
{
    DESCRIBE(out, element->start, element->end, element->time, (uintptr_t)element->task, element->step,
             element->count, (uint32_t)element->cpu, element->flags, element->kind, element->isa,
             element->cause, element->taken, element->is_call, element->unsorted);
}
