/* Where the data of a load or store was found, as union perf_mem_data_src of <linux/perf_event.h>. */
#pragma once

#include "decode/spe/record.h"

/* True if the data source packets of the processor with this MIDR_EL1 are understood. */
bool spe_knows_data_sources(uint64_t midr);

/* 0 if RECORD is no load or store. Unless its data source is KNOWN, the level is told from its events. */
uint64_t spe_data_source(const struct spe_record *record, bool known);
