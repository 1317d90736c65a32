/* Constants of the perf.data format that <linux/perf_event.h> lacks, or lacks on older systems. */
#pragma once

#include <linux/perf_event.h>

#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" as a little-endian writer stores it */

/* Newer kernels' PERF_RECORD_CALLCHAIN_DEFERRED and PERF_CONTEXT_USER_DEFERRED. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Types of the records that perf writes, rather than the kernel. */
enum {
    PERF_RECORD_USER_TYPE_START = 64,
    PERF_RECORD_HEADER_ATTR = 64,
    PERF_RECORD_HEADER_EVENT_TYPE,
    PERF_RECORD_HEADER_TRACING_DATA,
    PERF_RECORD_HEADER_BUILD_ID,
    PERF_RECORD_FINISHED_ROUND,
    PERF_RECORD_ID_INDEX,
    PERF_RECORD_AUXTRACE_INFO,
    PERF_RECORD_AUXTRACE,
    PERF_RECORD_AUXTRACE_ERROR,
    PERF_RECORD_THREAD_MAP,
    PERF_RECORD_CPU_MAP,
    PERF_RECORD_STAT_CONFIG,
    PERF_RECORD_STAT,
    PERF_RECORD_STAT_ROUND,
    PERF_RECORD_EVENT_UPDATE,
    PERF_RECORD_TIME_CONV,
    PERF_RECORD_HEADER_FEATURE,
    PERF_RECORD_COMPRESSED,
    PERF_RECORD_FINISHED_INIT,
    PERF_RECORD_COMPRESSED2,
    PERF_RECORD_BPF_METADATA,
    PERF_RECORD_SCHEDSTAT_CPU,
    PERF_RECORD_SCHEDSTAT_DOMAIN,
    PERF_RECORD_USER_TYPE_END,

    /* Not in any file: a sample whose ID is unknown, whose counters did not move, or that is to come later.
     */
    RECORD_EMPTY_SAMPLE = 0x7fffffff,
};

/* The optional sections after the data; in pipe mode, the contents of FEATURE records. */
enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID,
    FEATURE_HOSTNAME,
    FEATURE_OSRELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_NRCPUS,
    FEATURE_CPUDESC,
    FEATURE_CPUID,
    FEATURE_TOTAL_MEM,
    FEATURE_CMDLINE,
    FEATURE_EVENT_DESC,
    FEATURE_CPU_TOPOLOGY,
    FEATURE_NUMA_TOPOLOGY,
    FEATURE_BRANCH_STACK,
    FEATURE_PMU_MAPPINGS,
    FEATURE_GROUP_DESC,
    FEATURE_AUXTRACE,
    FEATURE_STAT,
    FEATURE_CACHE,
    FEATURE_SAMPLE_TIME,
    FEATURE_MEM_TOPOLOGY,
    FEATURE_CLOCKID,
    FEATURE_DIR_FORMAT,
    FEATURE_BPF_PROG_INFO,
    FEATURE_BPF_BTF,
    FEATURE_COMPRESSED,
    FEATURE_CPU_PMU_CAPS,
    FEATURE_CLOCK_DATA,
    FEATURE_HYBRID_TOPOLOGY,
    FEATURE_PMU_CAPS,
    FEATURE_KNOWN_END,
    FEATURE_BITS = 256,
};

/* The kinds of trace that an AUXTRACE_INFO record announces. */
enum auxtrace_type {
    AUXTRACE_INTEL_PT = 1,
    AUXTRACE_INTEL_BTS,
    AUXTRACE_CORESIGHT,
    AUXTRACE_ARM_SPE,
    AUXTRACE_S390_CPUMSF,
    AUXTRACE_HISI_PTT,
};

/* What an EVENT_UPDATE record sets. */
enum event_update_kind {
    EVENT_UPDATE_UNIT,
    EVENT_UPDATE_SCALE,
    EVENT_UPDATE_NAME,
    EVENT_UPDATE_CPUS,
};

/* How a CPU_MAP record lists its CPUs. */
enum cpu_map_kind {
    CPU_MAP_LIST,
    CPU_MAP_MASK,
    CPU_MAP_RANGE,
};

enum {
    RECORD_HEADER_SIZE = 8,
    AUXTRACE_MESSAGE_SIZE = 64,
    BUILD_ID_MAX_SIZE = 20,
    MISC_BUILD_ID_HAS_SIZE = 1 << 15,   /* in the misc field of a build ID entry */
    MISC_LOST_SAMPLES_BY_BPF = 1 << 15, /* in the misc field of LOST_SAMPLES: a filter dropped them */
    BRANCH_SAMPLE_COUNTERS = 1 << 19,   /* in attr.branch_sample_type */
    ATTR_FLAG_DEFER_CALLCHAIN = 38,     /* the place of the bit among those after attr.read_format */
    AUX_ACTION_PAUSE = 1,               /* likewise, in the word after attr.aux_sample_size */
    REGS_ABI_SIMD = 1 << 2,             /* in a sample's register ABI: vector registers follow the others */
    BPF_PROGRAM_NAME_SIZE = 512,        /* in BPF_METADATA, as are the next two */
    BPF_METADATA_KEY_SIZE = 64,
    BPF_METADATA_VALUE_SIZE = 256,
};

/* attr.type of the events whose samples are made from a trace. */
#define PERF_TYPE_SYNTH 0x80000000U
