/* The names that perf makes up from an attribute. */
#include "base/text.h"
#include "perfdata/recording.h"

#include <linux/hw_breakpoint.h>

static void add_hardware_name(struct text *name, uint64_t config)
{
    static const char *const names[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
    };
    /* On a hybrid processor the upper half chooses the kind of core. */
    uint32_t event = (uint32_t)config;
    text_printf(name, config == event ? "%s" : "cpu/%s/",
                event < ARRAY_SIZE(names) ? names[event] : "unknown-hardware");
}

static const char *software_name(uint64_t config)
{
    static const char *const names[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
    };
    return config < ARRAY_SIZE(names) ? names[config] : "unknown-software";
}

static void add_cache_name(struct text *name, uint64_t config)
{
    static const struct {
        const char *name, *operations; /* the initials of those that it has */
    } caches[] = {{"L1-dcache", "lsp"}, {"L1-icache", "lp"}, {"LLC", "lsp"}, {"dTLB", "lsp"},
                  {"iTLB", "l"},        {"branch", "l"},     {"node", "lsp"}};
    static const char *const operations[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

    uint8_t cache = (uint8_t)config, operation = (uint8_t)(config >> 8), result = (uint8_t)(config >> 16);
    const char *unknown = cache >= ARRAY_SIZE(caches)           ? "type"
                          : operation >= ARRAY_SIZE(operations) ? "op"
                          : result > 1                          ? "result"
                                                                : NULL;
    if (unknown)
        text_printf(name, "unknown-ext-hardware-cache-%s", unknown);
    else if (!strchr(caches[cache].operations, operations[operation][0][0]))
        text_add_string(name, "invalid-cache");
    else
        text_printf(name, "%s-%s", caches[cache].name, operations[operation][result]);
}

static void add_modifiers(struct text *name, const struct perf_event_attr *attr)
{
    bool levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    /* Any other modifier leaves guests out unless told otherwise, so only the opposite is spelled out. */
    bool machines = attr->exclude_host || attr->exclude_guest == (levels || attr->precise_ip);
    size_t plain = name->size;
    text_printf(name, ":%s%s%s%.*s%s%s", levels && !attr->exclude_kernel ? "k" : "",
                levels && !attr->exclude_user ? "u" : "", levels && !attr->exclude_hv ? "h" : "",
                (int)attr->precise_ip, "ppp", machines && !attr->exclude_host ? "H" : "",
                machines && !attr->exclude_guest ? "G" : "");
    if (name->size == plain + 1)
        name->size = plain;
}

char *event_default_name(const struct perf_event_attr *attr)
{
    struct text name = {0};
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
        add_hardware_name(&name, attr->config);
        break;
    case PERF_TYPE_SOFTWARE:
        text_add_string(&name, software_name(attr->config));
        break;
    case PERF_TYPE_HW_CACHE:
        add_cache_name(&name, attr->config);
        break;
    case PERF_TYPE_RAW:
        text_printf(&name, "raw 0x%llx", attr->config);
        break;
    case PERF_TYPE_BREAKPOINT:
        text_printf(&name, "mem:0x%llx:%s%s%s", attr->bp_addr, attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
                    attr->bp_type & HW_BREAKPOINT_W ? "w" : "", attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
        break;
    case PERF_TYPE_TRACEPOINT:
        return xstrdup("unknown tracepoint");
    default:
        return xasprintf("unknown attr type: %d", (int)attr->type);
    }
    add_modifiers(&name, attr);
    return text_take(&name);
}
