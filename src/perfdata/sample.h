/* The fields of a sample, or the identity fields at the end of any other record. */
#pragma once

#include "perfdata/recording.h"

/* What kind of branch a sample stands for. The values are those of perf's dlfilter ABI. */
enum branch_flag {
    BRANCH_FLAG_BRANCH = 1 << 0,
    BRANCH_FLAG_CALL = 1 << 1,
    BRANCH_FLAG_RETURN = 1 << 2,
    BRANCH_FLAG_CONDITIONAL = 1 << 3,
    BRANCH_FLAG_SYSCALL = 1 << 4,
    BRANCH_FLAG_ASYNC = 1 << 5,
    BRANCH_FLAG_INTERRUPT = 1 << 6,
    BRANCH_FLAG_TX_ABORT = 1 << 7,
    BRANCH_FLAG_TRACE_BEGIN = 1 << 8,
    BRANCH_FLAG_TRACE_END = 1 << 9,
    BRANCH_FLAG_IN_TX = 1 << 10,
    BRANCH_FLAG_VM_ENTRY = 1 << 11,
    BRANCH_FLAG_VM_EXIT = 1 << 12,
    BRANCH_FLAG_INTR_DISABLE = 1 << 13,
    BRANCH_FLAG_INTR_TOGGLE = 1 << 14,
};

/* One entry of a branch stack. */
struct branch_entry {
    uint64_t from, to;
    uint64_t flags; /* bit fields as a little-endian kernel lays them out, whoever wrote the file */
};

struct sample_registers {
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
    uint64_t mask;
    const uint64_t *values; /* one for each bit of the mask, or NULL */
};

/* Pointers lead into the record. Absent fields are zero, but pid, tid and cpu are -1. */
struct sample {
    const struct event *event;
    int32_t pid, tid, cpu;
    uint16_t misc;
    uint8_t cpumode; /* PERF_RECORD_MISC_USER and its kin */
    uint64_t time, ip, addr, period, id, stream_id;

    const uint64_t *callchain;
    size_t callchain_count;
    const struct branch_entry *branches; /* newest first; NULL if the sample has no branch stack */
    size_t branch_count;
    uint64_t branch_hw_index;
    const uint64_t *branch_counters;
    struct bytes read_values, raw, user_stack, aux;
    struct sample_registers user_registers, interrupt_registers;
    uint64_t weight, data_src, transaction, phys_addr, cgroup, data_page_size, code_page_size;
    uint16_t instruction_latency, retire_latency;

    /* Only in samples made from a trace. */
    uint32_t flags;                          /* enum branch_flag */
    struct bytes instruction;                /* the code at ip, if the decoder read it */
    uint8_t isa;                             /* enum isa of that code, or 0 if it is not known */
    uint64_t instruction_count, cycle_count; /* since the last sample that had them */
    uint32_t call_depth;                     /* for indenting calls */
    uint32_t epoch;                          /* as in struct flow_item */
};

/* Fills SAMPLE from RECORD, which may be of any type. Returns false if the record is malformed. Thread-safe.
 */
MUST_USE bool sample_parse(const struct record *record, struct sample *sample);

/* Like sample_parse(), but stops after pid, tid, cpu, time, ip, id and period. */
MUST_USE bool sample_parse_identity(const struct record *record, struct sample *sample);

/* The error for a record that could not be parsed. */
ALLOCATOR struct error *record_left_out(const struct record *record);
