#include "decode/spe/data_source.h"

#include <linux/perf_event.h>

#define HIT(level) (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level))
#define CACHE_HIT(level) (HIT(level) | PERF_MEM_S(LVLNUM, level))
#define NO_LEVEL (PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA))
#define REMOTE ((uint64_t)PERF_MEM_REMOTE_REMOTE << PERF_MEM_REMOTE_SHIFT)
#define FROM_PEER                                                                                            \
    (UINT64_C(2) << PERF_MEM_SNOOPX_SHIFT) /* PERF_MEM_SNOOPX_PEER, which older headers lack                 \
                                            */

enum {
    IMPLEMENTER_ARM = 0x41,
    NEOVERSE_N1 = 0xd0c,
    NEOVERSE_V1 = 0xd40,
    NEOVERSE_N2 = 0xd49,
};

bool spe_knows_data_sources(uint64_t midr)
{
    unsigned part = midr >> 4 & 0xfff;
    return (midr >> 24 & 0xff) == IMPLEMENTER_ARM &&
           (part == NEOVERSE_N1 || part == NEOVERSE_V1 || part == NEOVERSE_N2);
}

/* The codes are in the Technical Reference Manuals of the Neoverse cores, which give none for a store. */
static uint64_t level_from_code(const struct spe_record *record)
{
    static const uint64_t levels[] = {
        [0x0] = CACHE_HIT(L1) | PERF_MEM_S(SNOOP, NONE),
        [0x8] = CACHE_HIT(L2) | PERF_MEM_S(SNOOP, NONE),
        [0x9] = CACHE_HIT(L2) | FROM_PEER,              /* another core */
        [0xa] = CACHE_HIT(L3) | FROM_PEER,              /* this cluster */
        [0xb] = CACHE_HIT(L3) | PERF_MEM_S(SNOOP, HIT), /* the system's cache */
        [0xc] = CACHE_HIT(L3) | FROM_PEER,              /* another cluster */
        [0xd] = NO_LEVEL | REMOTE | FROM_PEER,          /* another socket */
        [0xe] = HIT(LOC_RAM) | PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(SNOOP, NONE),
    };
    if (record->stores)
        return NO_LEVEL | PERF_MEM_S(SNOOP, NA);
    return record->data_source < ARRAY_SIZE(levels) ? levels[record->data_source] : 0;
}

static uint64_t level_from_events(uint64_t events)
{
    uint64_t level = events & SPE_LLC_MISS     ? PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVL, MISS)
                     : events & SPE_LLC_ACCESS ? HIT(L3)
                     : events & SPE_L1D_REFILL ? PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVL, MISS)
                     : events & SPE_L1D_ACCESS ? HIT(L1)
                                               : 0;
    return level | (events & SPE_REMOTE_ACCESS ? REMOTE : 0);
}

uint64_t spe_data_source(const struct spe_record *record, bool known)
{
    if (!record->loads && !record->stores)
        return 0;
    uint64_t translation = record->events & SPE_TLB_WALK     ? PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, MISS)
                           : record->events & SPE_TLB_ACCESS ? PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, HIT)
                                                             : 0;
    return (record->loads ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) | translation |
           (known ? level_from_code(record) : level_from_events(record->events));
}
