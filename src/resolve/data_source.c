/* union perf_mem_data_src of <linux/perf_event.h> in words. */
#include "resolve/words.h"

static unsigned bits(uint64_t value, int shift, int count)
{
    return (unsigned)(value >> shift) & ((1U << count) - 1);
}

/* The name of each set bit, with " or " between; "N/A" if there is none. */
static void add_alternatives(struct text *out, unsigned set, const char *const *names)
{
    if (!set)
        text_add_string(out, "N/A");
    for (; set; set &= set - 1) {
        text_add_string(out, names[__builtin_ctz(set)]);
        text_add_string(out, set & (set - 1) ? " or " : "");
    }
}

static void add_operation(struct text *out, uint64_t value)
{
    static const char *const names[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No"};
    text_add_string(out, names[__builtin_ctz(bits(value, PERF_MEM_OP_SHIFT, 5) | 1 << 5)]);
}

static void add_numbered_level(struct text *out, uint64_t value, unsigned number)
{
    static const char *const names[16] = {
        NULL,  "L1",  "L2",        "L3",      "L4",  "L2 MHB", "Memory-side Cache", NULL, "Uncached",
        "CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM",
    };
    static const char *const hops[8] = {
        "", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", "",
    };
    text_add_string(out, bits(value, PERF_MEM_REMOTE_SHIFT, 1) ? "Remote " : "");
    text_add_string(out, hops[bits(value, 43, 3)]);
    if (names[number])
        text_add_string(out, names[number]);
    else
        text_printf(out, "Unknown level %u", number);
}

static void add_level(struct text *out, uint64_t value)
{
    static const char *const names[] = {
        "L1",
        "LFB/MAB",
        "L2",
        "L3",
        "Local RAM",
        "Remote RAM (1 hop)",
        "Remote RAM (2 hops)",
        "Remote Cache (1 hop)",
        "Remote Cache (2 hops)",
        "I/O",
        "Uncached",
    };
    unsigned level = bits(value, PERF_MEM_LVL_SHIFT, 14), number = bits(value, PERF_MEM_LVLNUM_SHIFT, 4);
    bool numbered = number && number != PERF_MEM_LVLNUM_NA;
    if (numbered)
        add_numbered_level(out, value, number);
    else
        add_alternatives(out, level / PERF_MEM_LVL_L1, names);
    if (numbered || level >= PERF_MEM_LVL_L1)
        text_add_string(out, level & PERF_MEM_LVL_HIT ? " hit" : level & PERF_MEM_LVL_MISS ? " miss" : " ");
}

static void add_snoop(struct text *out, uint64_t value)
{
    static const char *const names[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    add_alternatives(out, bits(value, PERF_MEM_SNOOP_SHIFT, 5) | bits(value, PERF_MEM_SNOOPX_SHIFT, 2) << 5,
                     names);
}

static void add_tlb(struct text *out, uint64_t value)
{
    static const char *const names[] = {"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"};
    unsigned tlb = bits(value, PERF_MEM_TLB_SHIFT, 7);
    add_alternatives(out, tlb & ~(unsigned)(PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS), names);
    text_add_string(out, tlb & PERF_MEM_TLB_HIT ? " hit" : "");
    text_add_string(out, tlb & PERF_MEM_TLB_MISS ? " miss" : "");
}

static void add_lock(struct text *out, uint64_t value)
{
    static const char *const names[] = {"No", "N/A", "Yes", "N/A"};
    text_add_string(out, names[bits(value, PERF_MEM_LOCK_SHIFT, 2)]);
}

static void add_blocking(struct text *out, uint64_t value)
{
    static const char *const names[] = {" N/A", " Data", " Addr", " Data Addr"};
    unsigned blocked = bits(value, PERF_MEM_BLK_SHIFT, 3);
    text_add_string(out, names[blocked & PERF_MEM_BLK_NA ? 0 : blocked / PERF_MEM_BLK_DATA]);
}

void add_data_source_words(struct text *out, uint64_t value)
{
    static const struct {
        const char *title;
        void (*add)(struct text *out, uint64_t value);
    } parts[] = {
        {"|OP ", add_operation}, {"|LVL ", add_level}, {"|SNP ", add_snoop},
        {"|TLB ", add_tlb},      {"|LCK ", add_lock},  {"|BLK ", add_blocking},
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        text_add_string(out, parts[i].title);
        parts[i].add(out, value);
    }
}
