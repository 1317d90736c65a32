/* --header: the fields of an event's attribute. */
#include "script/records/parts.h"

#include <inttypes.h>

/* Lists of names are one string, with a space after each. Returns an empty name past the end. */
static struct bytes nth_name(const char *names, uint64_t index)
{
    for (; index && *names; index--)
        names = strchr(names, ' ') + 1;
    return (struct bytes){(const uint8_t *)names, strcspn(names, " ")};
}

static void add_name(struct text *out, const char *before, struct bytes name, const char *after)
{
    if (name.size)
        text_printf(out, "%s%.*s%s", before, (int)name.size, (const char *)name.data, after);
}

static void add_type(struct text *out, const struct features *features, uint32_t type)
{
    static const char *const fixed[] = {"PERF_TYPE_HARDWARE", "software", "tracepoint",
                                        "PERF_TYPE_HW_CACHE", "cpu",      "breakpoint"};
    const char *name = features_pmu_name(features, type);
    text_printf(out, ", type = %u", type);
    if (name || type < ARRAY_SIZE(fixed))
        add_name_between(out, " (", name ? name : fixed[type], ")");
}

static void add_cache_config(struct text *out, uint64_t config)
{
    struct bytes cache = nth_name("L1D L1I LL DTLB ITLB BPU NODE ", config & 0xff);
    struct bytes operation = nth_name("READ WRITE PREFETCH ", config >> 8 & 0xff);
    struct bytes result = nth_name("ACCESS MISS ", config >> 16 & 0xff);
    if (cache.size && operation.size && result.size) {
        add_name(out, " (PERF_COUNT_HW_CACHE_RESULT_", result, "");
        add_name(out, " | PERF_COUNT_HW_CACHE_OP_", operation, "");
        add_name(out, " | PERF_COUNT_HW_CACHE_", cache, ")");
    }
}

static void add_config(struct text *out, const struct perf_event_attr *attr, const char *event_name)
{
    static const char hardware[] =
        "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS "
        "BRANCH_MISSES BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES ";
    static const char software[] =
        "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN "
        "PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES ";
    text_printf(out, ", config = %#llx", attr->config);
    if (attr->type == PERF_TYPE_HARDWARE) {
        add_name(out, " (PERF_COUNT_HW_", nth_name(hardware, attr->config), ")");
    } else if (attr->type == PERF_TYPE_SOFTWARE) {
        add_name(out, " (PERF_COUNT_SW_", nth_name(software, attr->config), ")");
    } else if (attr->type == PERF_TYPE_HW_CACHE) {
        add_cache_config(out, attr->config);
    } else if (attr->type == PERF_TYPE_TRACEPOINT && strchr(event_name, ':')) {
        /* Leave out the modifiers and terms that may follow system:name. */
        const char *name = strchr(event_name, ':') + 1;
        text_add_string(out, " (");
        text_add_escaped(out, event_name, (size_t)(name - event_name) + strcspn(name, ":/"));
        text_add_char(out, ')');
    }
}

static void add_number(struct text *out, const char *name, uint64_t value)
{
    if (value)
        text_printf(out, ", %s = %" PRIu64, name, value);
}

static void add_hex(struct text *out, const char *name, uint64_t value)
{
    if (value)
        text_printf(out, ", %s = %#" PRIx64, name, value);
}

/* Names the bits of VALUE. ORDER lists the COUNT of them in the order to show; NULL is rising order. */
static void add_bits(struct text *out, const char *field, uint64_t value, const char *names,
                     const uint8_t *order, size_t count)
{
    if (value)
        text_printf(out, ", %s = ", field);
    size_t start = out->size;
    for (size_t i = 0; i < count; i++)
        if (value >> (order ? order[i] : i) & 1)
            add_name(out, out->size > start ? "|" : "", nth_name(names, i), "");
}

static void add_sample_type(struct text *out, uint64_t type)
{
    static const uint8_t order[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                    12, 13, 16, 18, 15, 14, 19, 20, 21, 22, 23, 24};
    add_bits(out, "sample_type", type,
             "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
             "IDENTIFIER REGS_INTR DATA_SRC WEIGHT PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE "
             "WEIGHT_STRUCT ",
             order, ARRAY_SIZE(order));
}

static void add_flags(struct text *out, const struct perf_event_attr *attr)
{
#define FLAG(name)                                                                                           \
    {                                                                                                        \
#name, attr->name                                                                                    \
    }
    const struct {
        const char *name;
        unsigned value;
    } flags[] = {
        FLAG(disabled),
        FLAG(inherit),
        FLAG(pinned),
        FLAG(exclusive),
        FLAG(exclude_user),
        FLAG(exclude_kernel),
        FLAG(exclude_hv),
        FLAG(exclude_idle),
        FLAG(mmap),
        FLAG(comm),
        FLAG(freq),
        FLAG(inherit_stat),
        FLAG(enable_on_exec),
        FLAG(task),
        FLAG(watermark),
        FLAG(precise_ip),
        FLAG(mmap_data),
        FLAG(sample_id_all),
        FLAG(exclude_host),
        FLAG(exclude_guest),
        FLAG(exclude_callchain_kernel),
        FLAG(exclude_callchain_user),
        FLAG(mmap2),
        FLAG(comm_exec),
        FLAG(use_clockid),
        FLAG(context_switch),
        FLAG(write_backward),
        FLAG(namespaces),
        FLAG(ksymbol),
        FLAG(bpf_event),
        FLAG(aux_output),
        FLAG(cgroup),
        FLAG(text_poke),
        FLAG(build_id),
        FLAG(inherit_thread),
        FLAG(remove_on_exec),
        FLAG(sigtrap),
    };
#undef FLAG
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        add_number(out, flags[i].name, flags[i].value);
}

void add_attr_fields(struct text *out, const struct features *features, const struct perf_event_attr *attr,
                     const char *name)
{
    add_type(out, features, attr->type);
    add_number(out, "size", attr->size);
    add_config(out, attr, name);
    add_number(out, "{ sample_period, sample_freq }", attr->sample_period);
    add_sample_type(out, attr->sample_type);
    add_bits(out, "read_format", attr->read_format, "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST ",
             NULL, 64);
    add_flags(out, attr);
    add_number(out, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
    add_number(out, "bp_type", attr->bp_type);
    add_hex(out, "{ bp_addr, config1 }", attr->config1);
    add_hex(out, "{ bp_len, config2 }", attr->config2);
    add_bits(
        out, "branch_sample_type", attr->branch_sample_type,
        "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL "
        "NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS ",
        NULL, 64);
    add_hex(out, "sample_regs_user", attr->sample_regs_user);
    add_number(out, "sample_stack_user", attr->sample_stack_user);
    if (attr->clockid)
        text_printf(out, ", clockid = %d", attr->clockid);
    add_hex(out, "sample_regs_intr", attr->sample_regs_intr);
    add_number(out, "aux_watermark", attr->aux_watermark);
    add_number(out, "sample_max_stack", attr->sample_max_stack);
    add_number(out, "aux_sample_size", attr->aux_sample_size);
    add_number(out, "sig_data", attr->sig_data);
}
