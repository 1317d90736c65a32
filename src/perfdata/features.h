/* What a recording says about the machine and the session: its feature sections. */
#pragma once

#include "base/reader.h"
#include "base/vec.h"
#include "perfdata/records.h"

/* A file that the recording names, with its build ID. */
struct build_id_entry {
    const char *path;
    struct build_id id; /* old writers give no size: then it is 20, and a shorter ID is padded with zeros */
    int32_t pid;        /* of the machine: -1 is the host */
    uint8_t cpumode;    /* PERF_RECORD_MISC_USER and its kin */
};

struct pmu_mapping {
    uint32_t type; /* attr.type */
    const char *name;
};

struct pmu_capability {
    const char *pmu; /* "cpu" for those of FEATURE_CPU_PMU_CAPS */
    const char *name, *value;
};

/* Two clocks read at one moment, for turning sample times into the time of day. */
struct clock_reference {
    bool present;
    uint32_t clock_id;
    uint64_t wall_ns, clock_ns;
};

/*
 * Strings are NULL, and numbers 0, if the recording does not have them. In pipe mode build_ids may still grow
 * during recording_next(); nothing else changes after recording_open().
 */
struct features {
    bool pipe;              /* written in pipe mode */
    bool swapped;           /* written in the other byte order */
    uint8_t header_version; /* 0 if the magic is PERFFILE, else 1 */
    const char *hostname, *os_release, *perf_version;
    const char *arch; /* as uname -m says */
    const char *cpu_description, *cpuid;
    uint32_t cpus_available, cpus_online;
    uint64_t first_sample_time, last_sample_time;
    struct clock_reference clock;
    VEC(struct build_id_entry) build_ids;
    VEC(struct pmu_mapping) pmus;
    VEC(struct pmu_capability) capabilities;

    uint64_t data_offset, data_size, features_offset; /* of the file; 0 in pipe mode */
    int64_t modified;                                 /* when the file was, in seconds since 1970 */
    struct bytes sections[FEATURE_BITS];              /* as they were written; data is NULL if absent */
};

const struct features *recording_features(const struct recording *recording);

static inline bool features_has(const struct features *features, enum feature feature)
{
    return features->sections[feature].data != NULL;
}

/* A reader of a section in the writer's byte order; it is empty if the section is absent. */
struct reader features_reader(const struct features *features, enum feature feature);

/* Steps over a string as features store them, with its length first. Returns "" if the reader fails. */
const char *read_feature_string(struct reader *reader);

/* The name of the PMU with this attr.type, or NULL. */
const char *features_pmu_name(const struct features *features, uint32_t type);

/* The value of a capability such as "branches". PMU may be NULL for any. NULL if it was not recorded. */
const char *features_capability(const struct features *features, const char *pmu, const char *name);

/* The refusal of a recording that has FEATURE_STAT. */
ALLOCATOR struct error *stat_counts_error(const struct recording *recording);
