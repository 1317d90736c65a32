/* --header: one writer for each feature. */
#include "perfdata/events.h"
#include "script/records/parts.h"

#include <inttypes.h>
#include <time.h>

/* The start of a function that writes the feature that READER holds. */
#define FEATURE_WRITER(name)                                                                                 \
    static void name(struct text *out, UNUSED const struct recording *recording, UNUSED struct reader *reader)

FEATURE_WRITER(add_string)
{
    add_name_between(out, "", read_feature_string(reader), "\n");
}

FEATURE_WRITER(add_cpu_counts)
{
    const struct features *features = recording_features(recording);
    text_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", features->cpus_online,
                features->cpus_available);
}

FEATURE_WRITER(add_total_memory)
{
    text_printf(out, "%" PRIu64 " kB\n", read_u64(reader));
}

FEATURE_WRITER(add_command_line)
{
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--) {
        for (const char *rest = read_feature_string(reader); *rest;) {
            size_t length = strcspn(rest, "'");
            text_add_escaped(out, rest, length);
            rest += length;
            if (*rest)
                text_printf(out, "\\%c", *rest++);
        }
        text_add_char(out, ' ');
    }
    text_add_char(out, '\n');
}

FEATURE_WRITER(add_events)
{
    uint32_t count = read_u32(reader), attr_size = read_u32(reader);
    for (; count; count--) {
        struct perf_event_attr attr = attr_read(read_part(reader, attr_size));
        uint64_t id_count = read_u32(reader);
        const char *name = read_feature_string(reader);
        struct reader ids = read_part(reader, id_count * sizeof(uint64_t));
        if (reader->failed)
            break;
        add_name_between(out, "# event : name = ", name, ", ");
        for (uint64_t i = 0; i < id_count; i++)
            text_printf(out, "%s %" PRIu64 "%s", i ? "," : ", id = {", read_u64(&ids),
                        i + 1 < id_count ? "" : " }");
        add_attr_fields(out, recording_features(recording), &attr, name);
        text_add_char(out, '\n');
    }
    if (reader->failed)
        text_add_string(out, "# event desc: not available or unable to read\n");
}

FEATURE_WRITER(add_pmus)
{
    const struct features *features = recording_features(recording);
    vec_for_each (pmu, &features->pmus) {
        add_name_between(out, pmu == features->pmus.items ? "" : ", ", pmu->name, " = ");
        text_add_unsigned(out, pmu->type, 0);
    }
    text_add_string(out, features->pmus.count ? "\n" : "not available\n");
}

FEATURE_WRITER(add_groups)
{
    for (size_t i = 0; i < recording_event_count(recording); i++) {
        const struct event *leader = recording_event(recording, i);
        if (leader->group_size < 2)
            continue;
        add_name_between(out, "# group: ", leader->group_name ? leader->group_name : "", "{");
        for (size_t member = 0; member < leader->group_size; member++)
            add_name_between(out, member ? "," : "", recording_event(recording, i + member)->name, "");
        text_add_string(out, "}\n");
    }
}

static void add_seconds(struct text *out, const char *before, uint64_t nanoseconds, const char *after)
{
    text_printf(out, "%s%" PRIu64 ".%06" PRIu64 "%s", before, nanoseconds / NSEC_PER_SEC,
                nanoseconds % NSEC_PER_SEC / 1000, after);
}

FEATURE_WRITER(add_sample_times)
{
    const struct features *features = recording_features(recording);
    add_seconds(out, "# time of first sample : ", features->first_sample_time, "\n");
    add_seconds(out, "# time of last sample : ", features->last_sample_time, "\n");
    text_printf(out, "# sample duration : %10.3f ms\n",
                (double)(features->last_sample_time - features->first_sample_time) / 1e6);
}

FEATURE_WRITER(add_clock_frequency)
{
    text_printf(out, "%" PRIu64 " MHz\n", read_u64(reader) * 1000);
}

FEATURE_WRITER(add_directory_version)
{
    text_printf(out, "%" PRIu64 "\n", read_u64(reader));
}

FEATURE_WRITER(add_compression)
{
    read_u32(reader); /* version */
    uint32_t method = read_u32(reader), level = read_u32(reader), ratio = read_u32(reader);
    text_printf(out, "%s, level = %d, ratio = %d\n", method == 1 ? "Zstd" : "Unknown", (int32_t)level,
                (int32_t)ratio);
}

static void add_date(struct text *out, const char *before, int64_t seconds, bool numeric)
{
    struct tm parts = {0};
    char date[64];
    localtime_r(&(time_t){(time_t)seconds}, &parts);
    text_add_string(out, before);
    text_add(out, date, strftime(date, sizeof(date), numeric ? "%F %T" : "%a %b %e %T %Y", &parts));
}

FEATURE_WRITER(add_clock)
{
    static const char *const names[] = {
        [0] = "realtime", [1] = "monotonic", [4] = "monotonic_raw", [7] = "boottime", [11] = "tai"};
    const struct clock_reference *clock = &recording_features(recording)->clock;
    if (!clock->present) {
        text_add_string(out, "# reference time disabled\n");
        return;
    }
    const char *name = clock->clock_id < ARRAY_SIZE(names) && names[clock->clock_id] ? names[clock->clock_id]
                                                                                     : "(not found)";
    text_printf(out, "# clockid: %s (%u)\n", name, clock->clock_id);
    add_date(out, "# reference time: ", (int64_t)(clock->wall_ns / NSEC_PER_SEC), true);
    text_printf(out, ".%06" PRIu64, clock->wall_ns % NSEC_PER_SEC / 1000);
    add_seconds(out, " = ", clock->wall_ns, " (TOD)");
    text_printf(out, " = %" PRIu64 ".%09" PRIu64 " (%s)\n", clock->clock_ns / NSEC_PER_SEC,
                clock->clock_ns % NSEC_PER_SEC, name);
}

/* The name of the PMU follows the list, unless PMU gives it. */
static void add_capability_list(struct text *out, struct reader *reader, const char *pmu)
{
    struct text list = {0};
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--) {
        add_name_between(&list, list.size ? ", " : "", read_feature_string(reader), "=");
        text_add_name(&list, read_feature_string(reader), 0);
    }
    add_name_between(out, "# ", pmu ? pmu : read_feature_string(reader), " pmu capabilities: ");
    text_printf(out, "%s\n", list.size ? text_string(&list) : "not available");
    text_free(&list);
}

FEATURE_WRITER(add_cpu_capabilities)
{
    add_capability_list(out, reader, "cpu");
}

FEATURE_WRITER(add_capabilities)
{
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--)
        add_capability_list(out, reader, NULL);
    const struct features *features = recording_features(recording);
    const char *precision = features_capability(features, "cpu", "max_precise");
    vec_for_each (pmu, &features->pmus) {
        if (precision && strcmp(precision, "0") == 0 && strcmp(pmu->name, "ibs_op") == 0) {
            text_add_string(
                out, "# AMD systems uses ibs_op// PMU for some precise events, e.g.: cycles:p, see the "
                     "'perf list' man page for further details.\n");
            break;
        }
    }
}

static const struct feature_text {
    const char *name;
    const char *start; /* of its text */
    void (*add_rest)(struct text *out, const struct recording *recording, struct reader *reader);
    bool long_form; /* only -I shows it */
} texts[FEATURE_KNOWN_END] = {
#define FEATURE(name, ...) [FEATURE_##name] = {#name, __VA_ARGS__}
    FEATURE(TRACING_DATA, ""),
    FEATURE(BUILD_ID, ""),
    FEATURE(HOSTNAME, "# hostname : ", add_string),
    FEATURE(OSRELEASE, "# os release : ", add_string),
    FEATURE(VERSION, "# perf version : ", add_string),
    FEATURE(ARCH, "# arch : ", add_string),
    FEATURE(NRCPUS, "", add_cpu_counts),
    FEATURE(CPUDESC, "# cpudesc : ", add_string),
    FEATURE(CPUID, "# cpuid : ", add_string),
    FEATURE(TOTAL_MEM, "# total memory : ", add_total_memory),
    FEATURE(CMDLINE, "# cmdline : ", add_command_line),
    FEATURE(EVENT_DESC, "", add_events),
    FEATURE(CPU_TOPOLOGY, "", add_cpu_topology, true),
    FEATURE(NUMA_TOPOLOGY, "", add_numa_topology, true),
    FEATURE(BRANCH_STACK, "# contains samples with branch stack\n"),
    FEATURE(PMU_MAPPINGS, "# pmu mappings: ", add_pmus),
    FEATURE(GROUP_DESC, "", add_groups),
    FEATURE(AUXTRACE, "# contains AUX area data (e.g. instruction trace)\n"),
    FEATURE(STAT, "# contains stat data\n"),
    FEATURE(CACHE, "", add_caches, true),
    FEATURE(SAMPLE_TIME, "", add_sample_times),
    FEATURE(MEM_TOPOLOGY, "", add_memory_topology, true),
    FEATURE(CLOCKID, "# clockid frequency: ", add_clock_frequency),
    FEATURE(DIR_FORMAT, "# directory data version : ", add_directory_version),
    /* As in a perf built without libbpf, which neither shows these two nor has names for them. */
    [FEATURE_BPF_PROG_INFO] = {"(null)", ""},
    [FEATURE_BPF_BTF] = {"(null)", ""},
    FEATURE(COMPRESSED, "# compressed : ", add_compression),
    FEATURE(CPU_PMU_CAPS, "", add_cpu_capabilities),
    FEATURE(CLOCK_DATA, "", add_clock),
    FEATURE(HYBRID_TOPOLOGY, "", add_hybrid_topology, true),
    FEATURE(PMU_CAPS, "", add_capabilities),
#undef FEATURE
};

static void add_feature(struct text *out, const struct recording *recording, uint64_t feature,
                        struct reader reader, bool full)
{
    if (!feature || feature >= FEATURE_KNOWN_END)
        return;
    const struct feature_text *text = &texts[feature];
    if (text->long_form && !full) {
        text_printf(out, "# %s info available, use -I to display\n", text->name);
        return;
    }
    text_add_string(out, text->start);
    if (text->add_rest)
        text->add_rest(out, recording, &reader);
}

void feature_record_text(const struct recording *recording, const struct record *record, bool full,
                         struct text *out)
{
    struct reader body = record_body(record);
    uint64_t feature = read_u64(&body);
    body.swap = recording_features(recording)->swapped;
    add_feature(out, recording, feature, body, full);
}

void header_text(const struct recording *recording, bool full, struct text *out)
{
    const struct features *features = recording_features(recording);
    add_date(out, "# ========\n# captured on    : ", features->modified, false);
    text_printf(out,
                "\n# header version : %u\n# data offset    : %" PRIu64 "\n# data size      : %" PRIu64
                "\n# feat offset    : %" PRIu64 "\n",
                features->header_version, features->data_offset, features->data_size,
                features->features_offset);
    if (!features->pipe) {
        for (enum feature feature = FEATURE_TRACING_DATA; feature < FEATURE_KNOWN_END; feature++)
            if (features_has(features, feature))
                add_feature(out, recording, feature, features_reader(features, feature), full);
        text_add_string(out, "# missing features: ");
        for (enum feature feature = FEATURE_TRACING_DATA; feature < FEATURE_KNOWN_END; feature++)
            if (!features_has(features, feature))
                text_printf(out, "%s ", texts[feature].name);
        text_add_char(out, '\n');
    }
    text_add_string(out, "# ========\n#\n");
}
