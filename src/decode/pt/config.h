/* How an Intel PT trace was recorded, from its AUXTRACE_INFO record and its event's attributes. */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "flow/tsc.h"
#include "machine/machine.h"
#include "perfdata/records.h"

/* What tells which thread a CPU runs. The values are those in AUXTRACE_INFO. */
enum pt_switch_records {
    PT_SWITCH_NONE,
    PT_SWITCH_TRACEPOINT,
    PT_SWITCH_PER_TASK,
    PT_SWITCH_CPU_WIDE,
};

/* A range of code that tracing was limited to, or that stops it. */
struct pt_filter {
    uint64_t start, size; /* offsets in the file, or kernel addresses */
    const char *path;     /* NULL for the kernel */
    bool stops;
};

struct pt_config {
    const struct event *event; /* NULL if the recording has none of the PT unit's type */
    struct tsc_scale scale;
    uint32_t ctc_numerator, ctc_denominator; /* TSC ticks for each tick of the crystal clock; or both 0 */
    uint32_t base_ratio;                     /* the core's nominal frequency, in bus clocks */
    uint32_t bus_khz;
    uint8_t mtc_shift; /* an MTC packet holds the crystal clock's bits from this one up */
    uint8_t switch_records;
    bool has_tsc, timed; /* `timed` if the time stamps can also be related to the records' */
    bool per_cpu, snapshots, sampled;
    bool traces_branches, traces_tnt, traces_kernel, traces_power, traces_events;
    bool compresses_returns;
    bool has_cycles, has_cycle_threshold;
    bool has_interrupt_flag; /* MODE.Exec tells it */
    bool fup_after_branch;   /* Goldmont's erratum: a FUP may hold the address after an indirect branch */
    char *filter_text;
    VEC(struct pt_filter) filters;
    char *filter_paths; /* what the filters point to */
};

MUST_USE struct error *pt_config_read(struct pt_config *config, const struct recording *recording,
                                      const struct record *info);
void pt_config_free(struct pt_config *config);

/* Appends the fields of an AUXTRACE_INFO record as perf script -D does. */
void pt_config_list(const struct pt_config *config, const struct record *info, struct text *out);

/* Fills the filters from filter_text, such as "filter 0x1130/0x2a@/bin/ls". False if it is malformed. */
bool pt_filters_parse(struct pt_config *config);

/* True if the filters turn tracing off when TASK branches to ADDRESS. */
bool pt_filters_exclude(const struct pt_config *config, const struct task *task, uint64_t address,
                        bool kernel);
