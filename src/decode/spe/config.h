/* What the AUXTRACE_INFO record and the header say about a recording of SPE. */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "perfdata/records.h"

struct spe_cpu {
    uint64_t number, midr;
};

struct spe_config {
    uint64_t version;          /* of the record: 2 from perf 6.13 on, and 1 before */
    const struct event *event; /* that recorded the trace */
    VEC(struct spe_cpu) cpus;  /* none in version 1 */
    uint64_t midr;             /* of the CPU that the header describes, or 0 */
};

/* Fills the zeroed CONFIG, which must be freed whatever the result. */
MUST_USE struct error *spe_config_read(struct spe_config *config, const struct recording *recording,
                                       const struct record *info);
void spe_config_free(struct spe_config *config);

/* True if the data source packets of CPU are understood; for -1, if those of every CPU are. */
bool spe_config_knows_data_sources(const struct spe_config *config, int32_t cpu);

/* Appends perf script -D's listing of the record. */
void spe_config_list(const struct spe_config *config, struct text *out);
