/* The filters that judge a sample by itself: by time, CPU and thread, and by address. Thread-safe. */
#pragma once

#include "base/hashmap.h"
#include "image/name_filter.h"
#include "resolve/time_ranges.h"

#include <stdatomic.h>

/* The values of the options, or NULL. Lists have commas; in lists of names, file://PATH is a file of them. */
struct filter_options {
    const char *time, *cpus, *pids, *tids, *comms, *symbols, *dsos;
    const char *stop_symbols, *graph_functions;
    const char *call;       /* FUNCTION:N */
    uint64_t address_range; /* an address among the symbols stands for this many */
    bool relative_time;
    bool as_perf; /* functions are known only by their symbols, in full */
};

struct number_range {
    int64_t first, last;
};

struct filter_address {
    uint64_t start;
    size_t index; /* among the symbols */
};

/* What a filter has been asked and has answered, for saying so if it passes nothing. */
struct filter_history {
    atomic_bool refused, passed;
};

/* In each of these sets, empty or NULL means that the option was not given. */
struct filter {
    time_ranges times;
    VEC(struct number_range) cpus;
    struct hashmap pids, tids;
    struct name_filter *comms, *symbols, *dsos;
    VEC(struct filter_address) addresses;
    uint64_t address_range;
    struct name_filter *stop_symbols;    /* call chains end at these */
    struct name_filter *graph_functions; /* only these and what they call are shown */
    /* --call, which a cursor applies. */
    struct name_filter *called;
    char *called_name;
    uint64_t call_number;
    struct filter_history *histories; /* of the filters by number */
    bool as_perf;
    bool selective; /* some option judges samples */
};

/* FILTER starts zeroed, and needs filter_free() whatever the result. */
MUST_USE struct error *filter_init(struct filter *filter, const struct filter_options *options,
                                   const struct recording *recording);
void filter_free(struct filter *filter);

/* When all has been judged: warns of the names and filters that have matched nothing. */
void filter_report(const struct filter *filter, struct warnings *warnings);

/* A sample without a time, or without a CPU, passes the filter on it. */
bool filter_passes_time(const struct filter *filter, uint64_t time);
bool filter_passes_cpu(const struct filter *filter, int32_t cpu);
bool filter_passes_task(const struct filter *filter, const struct task *task);

/* Judges a part of the flow by its time, CPU and thread. */
bool filter_passes_item(const struct filter *filter, const struct flow_item *item);

/* False if nothing from a trace of this CPU or thread can pass. Either may be -1. */
bool filter_passes_stream(const struct filter *filter, int32_t cpu, int32_t tid);

static inline bool filter_looks_at_address(const struct filter *filter)
{
    return filter->dsos || filter->symbols;
}

/* Judges a sample by its ip. MAPPING may be NULL. */
bool filter_passes_address(const struct filter *filter, const struct mapping *mapping, uint64_t address);

/* True if NAMES has FUNCTION of IMAGE, or one of its aliases. */
bool function_has_name(struct image *image, const struct symbol *function, struct name_filter *names);

/* True if --graph-function names FUNCTION. */
bool filter_opens_graph(const struct filter *filter, const struct symbol *function);

/* True if --stop-bt names FUNCTION. */
struct function_frame;
bool filter_ends_chain(const struct filter *filter, const struct function_frame *function);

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
