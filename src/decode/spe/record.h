/* Gathers packets into records, each of which describes one sampled operation. */
#pragma once

#include "decode/spe/packet.h"

enum {
    SPE_LONGEST_RECORD = 2048, /* the largest value of PMSIDR_EL1.MaxSize */
};

/* What the record does not give is zero. */
struct spe_record {
    uint64_t pc, target, virtual_address, physical_address;
    uint64_t timestamp;
    uint64_t events; /* enum spe_event */
    uint32_t context;
    uint16_t latency;     /* in cycles, from dispatch to completion */
    uint16_t data_source; /* in the processor's own code */
    bool has_context, loads, stores;
};

enum spe_result {
    SPE_RECORD,
    SPE_DAMAGE,  /* bytes that are no record were skipped, up to the next record or the end */
    SPE_NOTHING, /* only padding */
};

/* Reads what is at *OFFSET, which lies in BUFFER, and moves on. RECORD has a meaning only for SPE_RECORD. */
enum spe_result spe_next_record(struct bytes buffer, size_t *offset, struct spe_record *record);

/*
 * The stream has no synchronisation packets, but processors start a record with its PC. True if the byte at
 * OFFSET looks like that packet, and leads to a record with all the usual ones.
 */
bool spe_starts_record(struct bytes buffer, size_t offset);

/* The first such place from OFFSET on, or the size of BUFFER. */
size_t spe_find_record(struct bytes buffer, size_t offset);

/* An overlap_trimmer for snapshots. */
bool spe_trim_overlap(const void *context, struct bytes previous, struct bytes *next);
