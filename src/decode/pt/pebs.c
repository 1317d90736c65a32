/* Samples from the PEBS records that the processor writes into the trace (Intel SDM 33.4.2.27). */
#include "decode/pt/decoder.h"

/* The types of BBP packets, and the IDs of the items in each. */
enum {
    GROUP_REGISTERS = 1,
    GROUP_BASIC = 4,
    GROUP_MEMORY = 5,
    GROUP_FIRST_LBR = 8,
    GROUP_LAST_LBR = 10,
    GROUP_XMM = 16,

    REGISTER_IP = 1,
    REGISTER_AX = 2,
    BASIC_IP = 0,
    BASIC_COUNTERS = 1,
    BASIC_TIME = 2,
    MEMORY_ADDRESS = 0,
    MEMORY_LATENCY = 2,
    MEMORY_TSX = 3,

    FIRST_XMM_BIT = 32, /* in a mask of perf's registers */
};

/* Sets *VALUE and returns true if the record has the item. */
static bool item(const struct pt_payloads *record, unsigned group, unsigned id, uint64_t *value)
{
    bool present = record->pebs_present[group] >> id & 1;
    if (present)
        *value = record->pebs[group][id];
    return present;
}

static void set_registers(struct sample *sample, const struct pt_payloads *record, struct arena *arena)
{
    /* The item for each of perf's x86 registers; the segment registers have none. */
    static const int8_t ids[] = {2,  5,  3,  4,  8,  9,  7,  6,  1,  0,  -1, -1,
                                 -1, -1, -1, -1, 10, 11, 12, 13, 14, 15, 16, 17};
    if (!record->pebs_present[GROUP_REGISTERS] && !record->pebs_present[GROUP_XMM])
        return;
    struct sample_registers *registers = &sample->interrupt_registers;
    uint64_t *next = arena_alloc(arena, 64 * sizeof(*next));
    registers->values = next;
    registers->abi = record->pebs_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    for (unsigned bit = 0; bit < 64; bit++) {
        if (!(sample->event->attr.sample_regs_intr >> bit & 1))
            continue;
        if (bit >= FIRST_XMM_BIT ? item(record, GROUP_XMM, bit - FIRST_XMM_BIT, next)
                                 : bit < ARRAY_SIZE(ids) && ids[bit] >= 0 &&
                                       item(record, GROUP_REGISTERS, (unsigned)ids[bit], next)) {
            registers->mask |= UINT64_C(1) << bit;
            next++;
        }
    }
}

/* From an LBR_INFO register to the flags of a branch entry. */
static uint64_t branch_flags(uint64_t info)
{
    uint64_t mispredicted = info >> 63, in_transaction = info >> 62 & 1, aborted = info >> 61 & 1;
    return mispredicted | (mispredicted ^ 1) << 1 | in_transaction << 2 | aborted << 3 | (info & 0xffff) << 4;
}

static void set_branches(struct sample *sample, const struct pt_payloads *record, struct arena *arena)
{
    struct branch_entry *entries = arena_alloc(arena, PT_PEBS_ITEMS * sizeof(*entries)), entry;
    sample->branches = entries;
    for (unsigned group = GROUP_FIRST_LBR; group <= GROUP_LAST_LBR; group++) {
        for (unsigned id = 0; id + 2 < PT_PEBS_ITEMS; id += 3) {
            if (item(record, group, id, &entry.from) && item(record, group, id + 1, &entry.to) &&
                item(record, group, id + 2, &entry.flags)) {
                entry.flags = branch_flags(entry.flags);
                entries[sample->branch_count++] = entry;
            }
        }
    }
}

static void set_memory_fields(struct sample *sample, const struct pt_payloads *record)
{
    uint64_t latency = 0, tsx = 0, ax = 0;
    item(record, GROUP_MEMORY, MEMORY_ADDRESS, &sample->addr);
    item(record, GROUP_MEMORY, MEMORY_LATENCY, &latency);
    item(record, GROUP_MEMORY, MEMORY_TSX, &tsx);
    item(record, GROUP_REGISTERS, REGISTER_AX, &ax);
    /* Newer processors pack the cache's latency above the instruction's. */
    sample->weight = latency >> 32 ? (uint16_t)(latency >> 32) : latency;
    sample->instruction_latency = latency >> 32 ? (uint16_t)latency : 0;
    if (!sample->weight)
        sample->weight = (uint32_t)tsx;
    sample->transaction = (uint8_t)(tsx >> 32);
    if ((sample->transaction & PERF_TXN_TRANSACTION) && (ax & 1))
        sample->transaction |= (ax >> 24 & 0xff) << PERF_TXN_ABORT_SHIFT;
    sample->data_src = PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) |
                       PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA) | PERF_MEM_S(LVLNUM, NA);
}

static void add(struct pt_decoder *decoder, const struct pt_moment *moment, const struct event *event)
{
    const struct pt_payloads *record = &decoder->payloads;
    uint64_t ip = moment->from, ticks = 0;
    if (!item(record, GROUP_BASIC, BASIC_IP, &ip))
        item(record, GROUP_REGISTERS, REGISTER_IP, &ip);
    struct flow_item place = pt_item(decoder, FLOW_SYNTH, 0);
    struct sample sample = flow_sample(decoder->trace->setup->machine, event, &place, ip, 0);
    sample.misc |= PERF_RECORD_MISC_EXACT_IP;
    sample.period = event->attr.freq ? 0 : event->attr.sample_period;
    if (item(record, GROUP_BASIC, BASIC_TIME, &ticks) && ticks)
        sample.time = tsc_to_time(&decoder->trace->config.scale, ticks);
    if (event->attr.sample_type & PERF_SAMPLE_REGS_INTR)
        set_registers(&sample, record, &decoder->batch->arena);
    if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        set_branches(&sample, record, &decoder->batch->arena);
    set_memory_fields(&sample, record);
    pt_add_sample(decoder, &sample);
}

void pt_add_pebs(struct pt_decoder *decoder, const struct pt_moment *moment)
{
    uint64_t counters = 0;
    item(&decoder->payloads, GROUP_BASIC, BASIC_COUNTERS, &counters);
    do {
        const struct event *event =
            counters && decoder->cpu ? decoder->cpu->pebs_events[__builtin_ctzll(counters)] : NULL;
        add(decoder, moment, event ? event : decoder->trace->pebs_event);
        counters = event ? counters & (counters - 1) : 0;
    } while (counters);
}
