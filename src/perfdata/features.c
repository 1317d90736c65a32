#include "perfdata/bounds.h"
#include "perfdata/state.h"
#include "perfdata/tracing_data.h"

const struct features *recording_features(const struct recording *recording)
{
    return &recording->features;
}

struct reader features_reader(const struct features *features, enum feature feature)
{
    return reader_make(features->sections[feature].data, features->sections[feature].size, features->swapped);
}

const char *read_feature_string(struct reader *reader)
{
    struct reader part = read_part(reader, read_u32(reader));
    return read_string(&part);
}

const char *features_pmu_name(const struct features *features, uint32_t type)
{
    vec_for_each (pmu, &features->pmus)
        if (pmu->type == type)
            return pmu->name;
    return NULL;
}

const char *features_capability(const struct features *features, const char *pmu, const char *name)
{
    vec_for_each (capability, &features->capabilities)
        if (strcmp(capability->name, name) == 0 && (!pmu || strcmp(capability->pmu, pmu) == 0))
            return capability->value;
    return NULL;
}

static const char *string_feature(const struct features *features, enum feature feature)
{
    struct reader reader = features_reader(features, feature);
    const char *string = read_feature_string(&reader);
    return reader.failed ? NULL : string;
}

static void read_simple_features(struct features *features)
{
    features->hostname = string_feature(features, FEATURE_HOSTNAME);
    features->os_release = string_feature(features, FEATURE_OSRELEASE);
    features->perf_version = string_feature(features, FEATURE_VERSION);
    features->arch = string_feature(features, FEATURE_ARCH);
    features->cpu_description = string_feature(features, FEATURE_CPUDESC);
    features->cpuid = string_feature(features, FEATURE_CPUID);

    struct reader reader = features_reader(features, FEATURE_NRCPUS);
    features->cpus_available = read_u32(&reader);
    features->cpus_online = read_u32(&reader);

    reader = features_reader(features, FEATURE_SAMPLE_TIME);
    features->first_sample_time = read_u64(&reader);
    features->last_sample_time = read_u64(&reader);

    reader = features_reader(features, FEATURE_CLOCK_DATA);
    uint32_t version = read_u32(&reader);
    features->clock.clock_id = read_u32(&reader);
    features->clock.wall_ns = read_u64(&reader);
    features->clock.clock_ns = read_u64(&reader);
    features->clock.present = version == 1 && !reader.failed;
}

/* Entries from before Linux 2.6.35 lack the machine's pid. */
static bool add_build_id_entry(struct recording *recording, struct reader entry, bool has_pid)
{
    read_u32(&entry);
    uint16_t misc = read_u16(&entry);
    read_u16(&entry);
    struct build_id_entry file = {.pid = has_pid ? (int32_t)read_u32(&entry) : -1,
                                  .cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK};
    const uint8_t *id = read_bytes(&entry, 24);
    const char *path = read_string(&entry);
    if (entry.failed || recording->features.build_ids.count >= MAX_FEATURE_ENTRIES)
        return false;
    file.path = arena_strdup(&recording->arena, path);
    file.id.size =
        misc & MISC_BUILD_ID_HAS_SIZE ? MIN(id[BUILD_ID_MAX_SIZE], BUILD_ID_MAX_SIZE) : BUILD_ID_MAX_SIZE;
    memcpy(file.id.bytes, id, file.id.size);
    vec_push(&recording->features.build_ids, file);
    return true;
}

bool add_build_id(struct recording *recording, struct reader entry)
{
    return add_build_id_entry(recording, entry, true);
}

static bool read_build_ids(struct recording *recording)
{
    static const char kernel[] = "[kernel.kallsyms]";
    struct reader reader = features_reader(&recording->features, FEATURE_BUILD_ID);
    bool has_pid =
        reader_left(&reader) < 32 + sizeof(kernel) || memcmp(reader.next + 32, kernel, sizeof(kernel)) != 0;
    while (reader_left(&reader)) {
        struct reader header = reader;
        read_bytes(&header, 6);
        if (!add_build_id_entry(recording, read_part(&reader, read_u16(&header)), has_pid))
            return false;
    }
    return true;
}

static bool read_pmus(struct features *features)
{
    struct reader reader = features_reader(features, FEATURE_PMU_MAPPINGS);
    for (uint32_t count = read_u32(&reader); count; count--) {
        struct pmu_mapping pmu = {.type = read_u32(&reader)};
        pmu.name = read_feature_string(&reader);
        if (reader.failed || features->pmus.count >= MAX_FEATURE_ENTRIES)
            return false;
        vec_push(&features->pmus, pmu);
    }
    return true;
}

/* Reads the capabilities of one PMU, whose name follows them unless PMU gives it. */
static bool read_capability_list(struct features *features, struct reader *reader, const char *pmu)
{
    size_t first = features->capabilities.count;
    for (uint32_t count = read_u32(reader); count; count--) {
        struct pmu_capability capability = {"cpu", read_feature_string(reader)};
        capability.value = read_feature_string(reader);
        if (reader->failed || features->capabilities.count >= MAX_FEATURE_ENTRIES)
            return false;
        vec_push(&features->capabilities, capability);
    }
    pmu = pmu ? pmu : read_feature_string(reader);
    for (size_t i = first; i < features->capabilities.count; i++)
        features->capabilities.items[i].pmu = pmu;
    return true;
}

static bool read_capabilities(struct features *features)
{
    struct reader reader = features_reader(features, FEATURE_CPU_PMU_CAPS);
    if (!read_capability_list(features, &reader, "cpu"))
        return false;
    reader = features_reader(features, FEATURE_PMU_CAPS);
    for (uint32_t count = read_u32(&reader); count; count--)
        if (!read_capability_list(features, &reader, NULL) || reader.failed)
            return false;
    return true;
}

static bool read_event_names(struct recording *recording)
{
    struct reader reader = features_reader(&recording->features, FEATURE_EVENT_DESC);
    uint32_t count = read_u32(&reader), attr_size = read_u32(&reader);
    for (uint32_t i = 0; i < count && i < recording->described_events; i++) {
        read_bytes(&reader, attr_size);
        uint32_t id_count = read_u32(&reader);
        const char *name = read_feature_string(&reader);
        read_array(&reader, id_count, sizeof(uint64_t));
        if (reader.failed)
            return false;
        struct event *event = recording->events.events.items[i];
        event->name = event->name ? event->name : name;
    }
    return true;
}

static bool name_remaining_events(struct recording *recording)
{
    struct tracing_data tracing = {0};
    bool whole = !features_has(&recording->features, FEATURE_TRACING_DATA) ||
                 tracing_data_parse(recording->features.sections[FEATURE_TRACING_DATA], &tracing);
    vec_for_each (slot, &recording->events.events) {
        struct event *event = *slot;
        if (event->name)
            continue;
        const struct tracepoint_format *format =
            event->attr.type == PERF_TYPE_TRACEPOINT ? tracing_data_find(&tracing, event->attr.config) : NULL;
        char *name = format ? xasprintf("%.127s:%.*s", format->system, (int)MIN(format->name.size, 127),
                                        (const char *)format->name.data)
                            : event_default_name(&event->attr);
        event->name = arena_strdup(&recording->events.arena, name);
        free(name);
    }
    tracing_data_free(&tracing);
    return whole;
}

static bool read_groups(struct recording *recording)
{
    struct event **events = recording->events.events.items;
    struct reader reader = features_reader(&recording->features, FEATURE_GROUP_DESC);
    uint64_t free_from = 0;
    for (uint32_t count = read_u32(&reader); count; count--) {
        const char *name = read_feature_string(&reader);
        uint32_t leader = read_u32(&reader), size = read_u32(&reader);
        if (reader.failed || !size || leader < free_from ||
            (uint64_t)leader + size > recording->events.events.count)
            return false;
        free_from = leader + size;
        events[leader]->group_size = size;
        events[leader]->group_name = strcmp(name, "{anon_group}") == 0 ? NULL : name;
        for (uint32_t i = 1; i < size; i++)
            events[leader + i]->leader = events[leader];
    }
    return true;
}

/* If any event of a group logs its count with each branch, every branch stack of the group has the counts. */
static void find_branch_counters(struct event_table *table)
{
    vec_for_each (slot, &table->events)
        if ((*slot)->attr.branch_sample_type & BRANCH_SAMPLE_COUNTERS)
            table->events.items[((*slot)->leader ? (*slot)->leader : *slot)->index]->branch_counters = true;
    vec_for_each (slot, &table->events)
        if ((*slot)->leader)
            (*slot)->branch_counters = (*slot)->leader->branch_counters;
}

struct error *read_features(struct recording *recording)
{
    const char *damaged = NULL;
    read_simple_features(&recording->features);
    if (!read_build_ids(recording))
        damaged = "build IDs";
    if (!read_pmus(&recording->features) || !read_capabilities(&recording->features))
        damaged = "PMUs";
    if (!read_event_names(recording))
        damaged = "event names";
    if (!name_remaining_events(recording))
        damaged = "tracepoint formats";
    if (!read_groups(recording))
        damaged = "event groups";
    find_branch_counters(&recording->events);
    if (!damaged)
        return NULL;
    return error_new(ERROR_DAMAGED,
                     "%s has a damaged header: its list of %s is broken or past the limit of %d entries",
                     recording->name, damaged, MAX_FEATURE_ENTRIES);
}

struct error *stat_counts_error(const struct recording *recording)
{
    return error_advise(error_new(ERROR_UNSUPPORTED,
                                  "%s holds the counts of 'perf stat record', which retread does not show",
                                  recording_name(recording)),
                        "read it with 'perf stat report' or 'perf script'");
}
