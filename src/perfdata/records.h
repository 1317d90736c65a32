/*
 * Typed views of the records that are not samples. recording_next() delivers only records that are long
 * enough for their type and whose strings end inside them, so these cannot fail. Each needs a record of its
 * type. Pointers lead into the record.
 */
#pragma once

#include "base/reader.h"
#include "perfdata/recording.h"

/* A reader of all that follows the header. */
static inline struct reader record_body(const struct record *record)
{
    return reader_make(record->bytes.data + RECORD_HEADER_SIZE, record->bytes.size - RECORD_HEADER_SIZE,
                       false);
}

struct build_id {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* MMAP and MMAP2. The record's misc has the CPU mode, and PERF_RECORD_MISC_MMAP_DATA. */
struct mmap_record {
    int32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;      /* zero in MMAP, and if there is a build ID */
    uint64_t inode, generation; /* likewise */
    struct build_id build_id;
    uint32_t protection, flags; /* PROT_* and MAP_*; in MMAP, PROT_EXEC unless it maps data, and 0 */
    const char *path;
    uint64_t time; /* of the record */
};
struct mmap_record record_mmap(const struct record *record);

struct comm_record {
    int32_t pid, tid;
    bool exec;
    const char *name;
};
struct comm_record record_comm(const struct record *record);

/* FORK and EXIT. */
struct task_record {
    int32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};
struct task_record record_task(const struct record *record);

/* SWITCH and SWITCH_CPU_WIDE. */
struct switch_record {
    bool out, preempted;
    int32_t other_pid, other_tid; /* the next thread if `out`, else the previous; -1 in SWITCH */
};
struct switch_record record_switch(const struct record *record);

struct aux_record {
    uint64_t offset, size;
    uint64_t flags; /* PERF_AUX_FLAG_* */
};
struct aux_record record_aux(const struct record *record);

struct itrace_start_record {
    int32_t pid, tid;
};
struct itrace_start_record record_itrace_start(const struct record *record);

uint64_t record_aux_output_hw_id(const struct record *record);

/* LOST and LOST_SAMPLES. */
struct lost_record {
    uint64_t id; /* 0 in LOST_SAMPLES */
    uint64_t count;
};
struct lost_record record_lost(const struct record *record);

struct ksymbol_record {
    uint64_t address;
    uint32_t length;
    uint16_t type;  /* PERF_RECORD_KSYMBOL_TYPE_* */
    uint16_t flags; /* PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER */
    const char *name;
};
struct ksymbol_record record_ksymbol(const struct record *record);

struct bpf_event_record {
    uint16_t type; /* PERF_BPF_EVENT_* */
    uint16_t flags;
    uint32_t id;
    const uint8_t *tag; /* eight bytes */
};
struct bpf_event_record record_bpf_event(const struct record *record);

/* What a BPF program says about itself. A text that fills its field has no terminator. */
struct bpf_metadata_entry {
    char key[BPF_METADATA_KEY_SIZE], value[BPF_METADATA_VALUE_SIZE];
};
struct bpf_metadata_record {
    const char *program; /* of BPF_PROGRAM_NAME_SIZE bytes */
    size_t count;
    const struct bpf_metadata_entry *entries;
};
struct bpf_metadata_record record_bpf_metadata(const struct record *record);

/* The user frames of the samples that have this cookie. */
struct deferred_callchain_record {
    uint64_t cookie;
    size_t count;
    const uint64_t *addresses;
};
struct deferred_callchain_record record_deferred_callchain(const struct record *record);

struct text_poke_record {
    uint64_t address;
    struct bytes old_code, new_code;
};
struct text_poke_record record_text_poke(const struct record *record);

struct cgroup_record {
    uint64_t id;
    const char *path;
};
struct cgroup_record record_cgroup(const struct record *record);

struct namespaces_record {
    int32_t pid, tid;
    size_t count;
    const struct perf_ns_link_info *links;
};
struct namespaces_record record_namespaces(const struct record *record);

/* The trace itself is the record's payload. */
struct auxtrace_record {
    uint64_t size;      /* of the payload, which is less than was written if the file is cut short */
    uint64_t offset;    /* of the data in its AUX buffer's stream */
    uint64_t reference; /* a time stamp in the trace's own units, or another unique number */
    uint32_t index;     /* of the AUX buffer */
    int32_t tid, cpu;   /* either may be -1 */
};
struct auxtrace_record record_auxtrace(const struct record *record);

/*
 * The words are in the host's byte order. Text among them, such as Intel PT's filter, has been turned round
 * with them if recording_features() says `swapped`.
 */
struct auxtrace_info_record {
    uint32_t type; /* enum auxtrace_type */
    size_t count;
    const uint64_t *words;
};
struct auxtrace_info_record record_auxtrace_info(const struct record *record);

struct auxtrace_error_record {
    uint32_t type, code;
    int32_t cpu, pid, tid;
    uint64_t ip, time;
    int32_t machine_pid, vcpu; /* 0 unless it happened in a guest */
    const char *message;
};
struct auxtrace_error_record record_auxtrace_error(const struct record *record);

/* One entry of ID_INDEX: where the counter with an ID was opened. */
struct id_index_entry {
    uint64_t id, index;
    int64_t cpu, tid;
};
struct id_index_record {
    size_t count;
    const struct id_index_entry *entries;
    const uint64_t *guests; /* machine pid and virtual CPU for each entry, or NULL */
};
struct id_index_record record_id_index(const struct record *record);

/* How to turn the processor's time stamp counter into the recording's time. */
struct time_conv_record {
    uint64_t shift, multiplier, zero;
    bool extended; /* the record has the fields below */
    uint64_t cycles, mask;
    bool has_zero, is_short;
};
struct time_conv_record record_time_conv(const struct record *record);

/* The time at which the counter had the value COUNTER. See time_zero in <linux/perf_event.h>. */
uint64_t time_conv_apply(const struct time_conv_record *conversion, uint64_t counter);

/* perf's name for a type without "PERF_RECORD_", or "UNKNOWN". */
const char *record_type_name(uint32_t type);
