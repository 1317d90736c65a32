#include "live/events.h"

#include "perfdata/recording.h"

enum {
    MOST_PRECISE = 3,
    GENERIC_EVENTS = 10, /* of hardware; the tenth of software counts nothing */
};

static char *plain_name(uint32_t type, uint64_t config)
{
    if (type == PERF_TYPE_RAW)
        return xasprintf("r%llx", (unsigned long long)config);
    return event_default_name(&(struct perf_event_attr){.type = type, .config = config, .exclude_guest = 1});
}

static bool try_event(const char *name, uint32_t type, uint64_t config, struct perf_event_attr *attr)
{
    char *known = plain_name(type, config);
    bool found = !strcasecmp(known, name) && !strstr(known, "invalid");
    free(known);
    *attr = (struct perf_event_attr){.type = type, .config = config};
    return found;
}

static bool find_event(const char *name, struct perf_event_attr *attr)
{
    static const char *const aliases[][2] = {{"cpu-cycles", "cycles"},
                                             {"branch-instructions", "branches"},
                                             {"faults", "page-faults"},
                                             {"cs", "context-switches"},
                                             {"migrations", "cpu-migrations"}};
    for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
        name = strcmp(name, aliases[i][0]) ? name : aliases[i][1];
    for (uint64_t config = 0; config < GENERIC_EVENTS; config++)
        if (try_event(name, PERF_TYPE_HARDWARE, config, attr) ||
            (config < PERF_COUNT_SW_DUMMY && try_event(name, PERF_TYPE_SOFTWARE, config, attr)))
            return true;
    for (uint64_t cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++)
        for (uint64_t operation = 0; operation < PERF_COUNT_HW_CACHE_OP_MAX; operation++)
            for (uint64_t result = 0; result < PERF_COUNT_HW_CACHE_RESULT_MAX; result++)
                if (try_event(name, PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16, attr))
                    return true;
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    *attr =
        (struct perf_event_attr){.type = PERF_TYPE_RAW, .config = digits ? strtoull(name + 1, NULL, 16) : 0};
    return digits && digits <= 2 * sizeof(attr->config) && !name[1 + digits];
}

static struct error *add_event(char *name, live_events *events)
{
    const char *bare = strsep(&name, ":"), *modifiers = name ? name : "";
    struct live_event event = {.has_levels = strpbrk(modifiers, "uk")};
    if (!find_event(bare, &event.attr))
        return error_advise(
            error_new(ERROR_UNSUPPORTED, "there is no event '%s'", bare),
            "choose a generic one such as cycles, cache-misses, cpu-clock or page-faults, or "
            "a raw one such as r01c2; "
            "for any other, use 'perf record -e EVENT --no-buffering -o - | retread top -i -'");
    unsigned precision = 0;
    for (const char *letter = modifiers; *letter; letter++)
        if (!strchr("ukp", *letter) || (precision += *letter == 'p') > MOST_PRECISE)
            return error_new(ERROR_UNSUPPORTED,
                             "the event %s takes u, k and up to three p after its colon, not '%s'", bare,
                             modifiers);
    event.attr.precise_ip = precision & MOST_PRECISE;
    event.attr.exclude_user = event.has_levels && !strchr(modifiers, 'u');
    event.attr.exclude_kernel = event.has_levels && !strchr(modifiers, 'k');
    event.attr.exclude_hv = event.has_levels;
    vec_push(events, event);
    return NULL;
}

struct error *live_events_parse(const char *list, live_events *events)
{
    struct error *error = NULL;
    char *copy = xstrdup(list);
    for (char *rest = copy, *name; !error && (name = strsep(&rest, ","));)
        error = add_event(name, events);
    free(copy);
    return error;
}

char *live_event_name(const struct live_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    char *plain = plain_name(attr->type, attr->config);
    const char *level = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";
    char *name = xasprintf("%s%s%s%.*s", plain, *level || attr->precise_ip ? ":" : "", level,
                           (int)attr->precise_ip, "ppp");
    free(plain);
    return name;
}
