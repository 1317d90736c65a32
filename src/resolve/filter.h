/* The filters that judge a sample by itself: by time, CPU and thread, and by address. Thread-safe. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "resolve/time_ranges.h"

/* The values of the options, or NULL. Lists have commas; in lists of names, file://PATH is a file of them. */
struct filter_options {
    const char *time, *cpus, *pids, *tids, *comms, *symbols, *dsos;
    const char *stop_symbols, *graph_functions;
    uint64_t address_range; /* an address among the symbols stands for this many */
    bool relative_time;
};

struct number_range {
    int64_t first, last;
};

/* In each of these sets, empty means that the option was not given. */
struct filter {
    time_ranges times;
    VEC(struct number_range) cpus;
    struct hashmap pids, tids;
    struct strmap comms, symbols, dsos;
    VEC(uint64_t) addresses;
    uint64_t address_range;
    struct strmap stop_symbols;    /* call chains end at these */
    struct strmap graph_functions; /* only these and what they call are shown */
    struct arena names;
    bool selective; /* some option judges samples */
};

/* FILTER starts zeroed, and needs filter_free() whatever the result. */
MUST_USE struct error *filter_init(struct filter *filter, const struct filter_options *options,
                                   const struct recording *recording);
void filter_free(struct filter *filter);

/* A sample without a time, or without a CPU, passes the filter on it. */
bool filter_passes_time(const struct filter *filter, uint64_t time);
bool filter_passes_cpu(const struct filter *filter, int32_t cpu);
bool filter_passes_task(const struct filter *filter, const struct task *task);

/* False if nothing from a trace of this CPU or thread can pass. Either may be -1. */
bool filter_passes_stream(const struct filter *filter, int32_t cpu, int32_t tid);

static inline bool filter_looks_at_address(const struct filter *filter)
{
    return filter->dsos.count || filter->symbols.count || filter->addresses.count;
}

/* Judges a sample by its ip. MAPPING may be NULL. */
bool filter_passes_address(const struct filter *filter, const struct mapping *mapping, uint64_t address);

/* True if --graph-function names FUNCTION. */
bool filter_opens_graph(const struct filter *filter, const struct symbol *function);

/* Judges a sample by its time, CPU, thread and address. */
bool filter_selects(const struct filter *filter, const struct sample *sample, const struct task *task);

/* The same, but a guest's samples never pass, as in perf without its --guest options. */
static inline bool filter_passes(const struct filter *filter, const struct sample *sample,
                                 const struct task *task)
{
    return sample->cpumode != PERF_RECORD_MISC_GUEST_KERNEL &&
           sample->cpumode != PERF_RECORD_MISC_GUEST_USER &&
           (!filter->selective || filter_selects(filter, sample, task));
}
