/* Follows which thread a CPU is running, and finds the code at an address in that thread. */
#pragma once

#include "decode/coresight/element.h"
#include "decode/coresight/fragments.h"
#include "decode/coresight/trace.h"

struct locator {
    struct cs_trace *trace;
    const struct aux_fragment *fragment;
    const struct task *task;
    const struct mapping *mapping; /* the last one found in it, or NULL */
    uint64_t ordinal;              /* of the last record before the present, as far as is known */
    uint64_t time;                 /* of the last timestamp, or 0 */
    int32_t pid, tid;              /* the pid is -1 if only the trace names the thread */
    int32_t cpu;
    enum memory_space space;
    bool in_guest;
};

/* Starts on the trace that CPU put in FRAGMENT, from a buffer that follows the thread TID, or else -1. */
void locator_begin(struct locator *locator, const struct aux_fragment *fragment, int32_t cpu, int32_t tid);

/* Takes in a change of context. TID is -1 if it is the same, and LEVEL if the trace does not say. */
void locator_switch(struct locator *locator, int32_t tid, int level, bool secure);

/* Says that the trace has reached TIME, by the recording's clock. */
void locator_advance(struct locator *locator, uint64_t time);

const struct mapping *locator_search(struct locator *locator, uint64_t address);

/* The mapping with ADDRESS, or NULL. It may change `task` to the same thread at another moment. */
static inline const struct mapping *locator_find(struct locator *locator, uint64_t address)
{
    const struct mapping *mapping = locator->mapping;
    if (LIKELY(mapping && address >= mapping->start && address < mapping->end))
        return mapping;
    return locator_search(locator, address);
}

/* Why there is no code at ADDRESS. */
enum cs_gap locator_explain(struct locator *locator, uint64_t address);
