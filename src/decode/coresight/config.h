/* The trace units of a recording and their settings, from its AUXTRACE_INFO and AUX_OUTPUT_HW_ID records. */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "perfdata/records.h"

enum protocol {
    PROTOCOL_ETM3,
    PROTOCOL_PTM,
    PROTOCOL_ETM4,
    PROTOCOL_ETE,
};

/* Indexes of a unit's registers, in the order in which perf stores them. */
enum {
    REG_CONFIG, /* ETMCR or TRCCONFIGR */
    REG_TRACE_ID,

    REG_ETM3_CCER = 2,
    REG_ETM3_IDR,

    REG_IDR0 = 2,
    REG_IDR1,
    REG_IDR2,
    REG_IDR8,
    REG_AUTHSTATUS,
    REG_ETM4_TS_SOURCE,

    REG_ETE_DEVARCH = REG_ETM4_TS_SOURCE,
    REG_ETE_TS_SOURCE,
    REG_COUNT,
};

/* What traces one CPU. */
struct etm_config {
    int32_t cpu;
    uint32_t protocol; /* enum protocol */
    uint32_t registers[REG_COUNT];
    uint32_t architecture, profile; /* of the CPU, as OpenCSD numbers them */
    uint32_t sink;                  /* where its trace goes, or 0; trace IDs are unique only within a sink */
    bool announced;                 /* a record gave its trace ID, which overrides the header's */
};

/* Which register holds the thread's ID. */
enum thread_register {
    THREAD_NOT_TRACED,
    THREAD_IN_CONTEXT_ID, /* CONTEXTIDR or CONTEXTIDR_EL1 */
    THREAD_IN_VMID,       /* CONTEXTIDR_EL2, as the kernel runs at EL2 */
};

struct coresight_config {
    VEC(struct etm_config) etms;
    uint32_t pmu_type; /* attr.type of the event that recorded the trace */
    enum thread_register thread_register;
    bool kernel_clock; /* timestamps are values of the counter behind the recording's times */
    bool snapshot;     /* made from a snapshot directory: memory belongs to cores, see snapshot_pid() */
};

/* Arm's separate physical address spaces and translation regimes, as far as snapshots tell them apart. */
enum memory_space {
    SPACE_SECURE_EL1,
    SPACE_NORMAL_EL1,
    SPACE_NORMAL_EL2,
    SPACE_EL3,
    SPACE_SECURE_EL2,
    SPACE_COUNT,
};

/* The process whose mappings stand for what a core of a snapshot sees in SPACE. */
static inline int32_t snapshot_pid(int32_t cpu, enum memory_space space)
{
    return 1 + cpu * SPACE_COUNT + (int32_t)space;
}

/* Fills the zeroed CONFIG, which must be freed whatever the result. */
MUST_USE struct error *config_parse(const struct record *info, struct coresight_config *config);
void config_free(struct coresight_config *config);

/* True if the trace that the event with ATTR recorded is to be ordered by its timestamps. */
bool config_has_timestamps(const struct coresight_config *config, const struct perf_event_attr *attr);

/* Appends the body of the AUXTRACE_INFO record for a snapshot with these ETMS. */
void config_write_snapshot(const struct etm_config *etms, size_t count, uint32_t pmu_type, struct text *body);

/* Appends perf script -D's listing of INFO, which config_parse() has accepted. */
void config_dump(const struct record *info, struct text *out);

/* Takes in the payload of an AUX_OUTPUT_HW_ID record from CPU. False if its format is unknown. */
bool config_announce(struct coresight_config *config, int32_t cpu, uint64_t hardware_id);

/* The unit behind the trace in a buffer that CPU, which may be -1, wrote without or with frames; or NULL. */
const struct etm_config *config_raw_etm(const struct coresight_config *config, int32_t cpu);
const struct etm_config *config_framed_etm(const struct coresight_config *config, int32_t cpu,
                                           unsigned trace_id);

static inline uint8_t etm_trace_id(const struct etm_config *etm)
{
    return etm->registers[REG_TRACE_ID] & 0x7f;
}

/* The version of an ETMv4 or ETE unit: 0x43 is ETMv4.3, and 0x51 is ETE 1.1. */
static inline unsigned etm_version(const struct etm_config *etm)
{
    if (etm->protocol == PROTOCOL_ETE)
        return 0x50 | (etm->registers[REG_ETE_DEVARCH] >> 16 & 15);
    return etm->registers[REG_IDR1] >> 4 & 0xff;
}
