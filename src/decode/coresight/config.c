#include "decode/coresight/config.h"

#include "base/reader.h"
#include "perfdata/writer.h"

#include <inttypes.h>
#include <opencsd/ocsd_if_types.h>

#define MAGIC_ETM3 UINT64_C(0x3030303030303030) /* PTM too */
#define MAGIC_ETM4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum {
    NEWEST_VERSION = 2,
    /* Our own: version 1 with REG_COUNT registers, then the protocol, architecture, profile and sink. */
    SNAPSHOT_VERSION = 0x736e6170,
    SNAPSHOT_EXTRA_WORDS = 4,
    MAX_CPU = 65535,

    ETM3_TRACES_CONTEXT_ID = 3 << 14,
    ETM3_TRACES_TIME = 1 << 28,
    ETM4_TRACES_TIME = 1 << 11,
    ETM4_TRACES_CONTEXT_ID = 1 << 6,
    ETM4_TRACES_VMID = 1 << 7 | 1 << 15,
    TS_SOURCE_VIRTUAL = 1,
    OLD_TIMESTAMP_OPTION = 1 << 28, /* in attr.config, before Linux 7.0 */
};

/* One kind of per-CPU entry. */
struct entry_layout {
    uint64_t magic;
    enum protocol protocol;
    size_t first_count;           /* of registers in version 0, which does not store it */
    const char *names[REG_COUNT]; /* with the padding that perf prints */
};

#define ETM4_NAMES                                                                                           \
    "TRCCONFIGR\t\t", "TRCTRACEIDR\t\t", "TRCIDR0\t\t\t", "TRCIDR1\t\t\t", "TRCIDR2\t\t\t", "TRCIDR8\t\t\t", \
        "TRCAUTHSTATUS\t\t"

static const struct entry_layout layouts[] = {
    {MAGIC_ETM3, PROTOCOL_ETM3, 4, {"ETMCR\t\t\t", "ETMTRACEIDR\t\t", "ETMCCER\t\t\t", "ETMIDR\t\t\t"}},
    {MAGIC_ETM4, PROTOCOL_ETM4, 7, {ETM4_NAMES, "TS_SOURCE\t\t"}},
    {MAGIC_ETE, PROTOCOL_ETE, 8, {ETM4_NAMES, "TRCDEVARCH              ", "TS_SOURCE               "}},
};

struct header {
    uint64_t version, pmu_and_count, overwrite;
    struct reader entries;
};

struct header_entry {
    const struct entry_layout *layout; /* NULL if the magic number is unknown */
    uint64_t magic, cpu, count;
    struct reader values;
};

static struct header read_header(const struct record *info)
{
    struct auxtrace_info_record body = record_auxtrace_info(info);
    struct header header = {.entries = reader_make(body.words, body.count * sizeof(uint64_t), false)};
    header.version = read_u64(&header.entries);
    header.pmu_and_count = read_u64(&header.entries);
    header.overwrite = read_u64(&header.entries);
    return header;
}

static struct header_entry read_entry(struct header *header)
{
    struct header_entry entry = {.magic = read_u64(&header->entries)};
    entry.cpu = read_u64(&header->entries);
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (layouts[i].magic == entry.magic)
            entry.layout = &layouts[i];
    if (!entry.layout)
        return entry;
    entry.count = header->version ? read_u64(&header->entries) : entry.layout->first_count;
    entry.values = read_part(&header->entries, MIN(entry.count, UINT32_MAX) * sizeof(uint64_t));
    return entry;
}

/* perf does not record the CPU's architecture, but the trace unit's version implies it. */
static void infer_architecture(struct etm_config *etm)
{
    etm->profile = profile_CortexA;
    if (etm->protocol == PROTOCOL_ETM3) {
        if ((etm->registers[REG_ETM3_IDR] >> 8 & 3) == 3)
            etm->protocol = PROTOCOL_PTM;
        etm->architecture = ARCH_V7;
    } else {
        etm->architecture = etm_version(etm) >= 0x44 ? ARCH_AA64 : ARCH_V8;
    }
}

static struct etm_config make_etm(struct header_entry *entry, bool snapshot)
{
    struct etm_config etm = {.cpu = (int32_t)entry->cpu, .protocol = entry->layout->protocol};
    for (size_t i = 0; i < REG_COUNT; i++)
        etm.registers[i] = (uint32_t)read_u64(&entry->values);
    if (snapshot) {
        etm.protocol = read_u64(&entry->values) & 3;
        etm.architecture = (uint32_t)read_u64(&entry->values);
        etm.profile = (uint32_t)read_u64(&entry->values);
        etm.sink = (uint32_t)read_u64(&entry->values);
    } else {
        infer_architecture(&etm);
    }
    return etm;
}

static enum thread_register thread_register_of(const struct etm_config *etm)
{
    uint32_t config = etm->registers[REG_CONFIG];
    if (etm->protocol < PROTOCOL_ETM4)
        return config & ETM3_TRACES_CONTEXT_ID ? THREAD_IN_CONTEXT_ID : THREAD_NOT_TRACED;
    if (config & ETM4_TRACES_VMID)
        return THREAD_IN_VMID;
    return config & ETM4_TRACES_CONTEXT_ID ? THREAD_IN_CONTEXT_ID : THREAD_NOT_TRACED;
}

static bool has_kernel_clock(const struct etm_config *etm)
{
    size_t source = etm->protocol == PROTOCOL_ETE ? REG_ETE_TS_SOURCE : REG_ETM4_TS_SOURCE;
    return etm->protocol >= PROTOCOL_ETM4 && etm->registers[source] == TS_SOURCE_VIRTUAL;
}

struct error *config_parse(const struct record *info, struct coresight_config *config)
{
    struct header header = read_header(info);
    config->snapshot = header.version == SNAPSHOT_VERSION;
    if (header.version > NEWEST_VERSION && !config->snapshot)
        return error_new(ERROR_UNSUPPORTED,
                         "its CoreSight header has version %" PRIu64 ", and retread knows 0 to %d",
                         header.version, NEWEST_VERSION);
    config->pmu_type = (uint32_t)(header.pmu_and_count >> 32);
    config->kernel_clock = true;
    for (uint32_t i = 0; i < (uint32_t)header.pmu_and_count; i++) {
        struct header_entry entry = read_entry(&header);
        if (header.entries.failed || entry.cpu > MAX_CPU)
            return error_advise(
                error_new(ERROR_DAMAGED, "its CoreSight header is damaged, so the trace cannot be decoded"),
                "record again");
        if (!entry.layout)
            return error_advise(error_new(ERROR_UNSUPPORTED,
                                          "CPU %" PRIu64
                                          " has a kind of trace unit that retread does not know (%#" PRIx64
                                          ")",
                                          entry.cpu, entry.magic),
                                "it knows ETMv3, PTM, ETMv4 and ETE");
        vec_push(&config->etms, make_etm(&entry, config->snapshot));
        config->kernel_clock &= has_kernel_clock(vec_last(&config->etms));
    }
    if (!config->etms.count)
        return error_advise(
            error_new(ERROR_DAMAGED, "its CoreSight header lists no CPU, so the trace cannot be decoded"),
            "record again");
    config->thread_register = thread_register_of(&config->etms.items[0]);
    return NULL;
}

void config_free(struct coresight_config *config)
{
    vec_free(&config->etms);
}

bool config_has_timestamps(const struct coresight_config *config, const struct perf_event_attr *attr)
{
    const struct etm_config *etm = config->etms.items;
    uint32_t setting = etm->protocol < PROTOCOL_ETM4 ? ETM3_TRACES_TIME : ETM4_TRACES_TIME;
    return !config->snapshot &&
           ((etm->registers[REG_CONFIG] & setting) || (attr->config & OLD_TIMESTAMP_OPTION));
}

void config_write_snapshot(const struct etm_config *etms, size_t count, uint32_t pmu_type, struct text *body)
{
    static const uint64_t magics[] = {MAGIC_ETM3, MAGIC_ETM3, MAGIC_ETM4, MAGIC_ETE};
    put_u32(body, AUXTRACE_CORESIGHT);
    put_u32(body, 0);
    put_u64(body, SNAPSHOT_VERSION);
    put_u64(body, (uint64_t)pmu_type << 32 | count);
    put_u64(body, 0);
    for (const struct etm_config *etm = etms; etm < etms + count; etm++) {
        put_u64(body, magics[etm->protocol]);
        put_u64(body, (uint64_t)etm->cpu);
        put_u64(body, REG_COUNT + SNAPSHOT_EXTRA_WORDS);
        for (size_t i = 0; i < REG_COUNT; i++)
            put_u64(body, etm->registers[i]);
        put_u64(body, etm->protocol);
        put_u64(body, etm->architecture);
        put_u64(body, etm->profile);
        put_u64(body, etm->sink);
    }
}

static void dump_word(const char *name, uint64_t value, struct text *out)
{
    bool decimal = !strncmp(name, "CPU", 3) || !strncmp(name, "TS_SOURCE", 9);
    text_printf(out, "\t%s       ", name);
    if (decimal)
        text_add_signed(out, (int64_t)value, 0);
    else
        text_add_hex(out, value, 0);
    text_add_char(out, '\n');
}

void config_dump(const struct record *info, struct text *out)
{
    struct header header = read_header(info);
    dump_word("Header version\t\t", header.version, out);
    dump_word("PMU type/num cpus\t", header.pmu_and_count, out);
    dump_word("Snapshot\t\t", header.overwrite, out);
    for (uint32_t i = 0; i < (uint32_t)header.pmu_and_count; i++) {
        struct header_entry entry = read_entry(&header);
        if (!entry.layout || header.entries.failed)
            return;
        dump_word("Magic number\t\t", entry.magic, out);
        dump_word("CPU\t\t\t", entry.cpu, out);
        if (header.version)
            dump_word("NR_TRC_PARAMS\t\t", entry.count, out);
        for (size_t k = 0; k < entry.count; k++) {
            uint64_t value = read_u64(&entry.values);
            if (k < REG_COUNT && entry.layout->names[k])
                dump_word(entry.layout->names[k], value, out);
            else
                text_printf(out, "\tUnknown parameter [%zu]\t       %" PRIx64 "\n", k + 3, value);
        }
    }
}

bool config_announce(struct coresight_config *config, int32_t cpu, uint64_t hardware_id)
{
    unsigned major_version = (unsigned)(hardware_id >> 60), minor_version = hardware_id >> 56 & 15;
    if (major_version)
        return false;
    vec_for_each (etm, &config->etms) {
        if (etm->cpu == cpu) {
            etm->registers[REG_TRACE_ID] = hardware_id & 0xff;
            etm->sink = minor_version ? (uint32_t)(hardware_id >> 8) : 0;
            etm->announced = true;
        }
    }
    return true;
}

/* The unit of CPU, or in a snapshot the first of the buffer with that number. */
static const struct etm_config *etm_of_buffer(const struct coresight_config *config, int32_t cpu)
{
    vec_for_each (etm, &config->etms)
        if (cpu == (config->snapshot ? (int32_t)etm->sink : etm->cpu))
            return etm;
    return NULL;
}

const struct etm_config *config_raw_etm(const struct coresight_config *config, int32_t cpu)
{
    return cpu == -1 ? config->etms.items : etm_of_buffer(config, cpu);
}

const struct etm_config *config_framed_etm(const struct coresight_config *config, int32_t cpu,
                                           unsigned trace_id)
{
    const struct etm_config *writer = etm_of_buffer(config, cpu), *best = NULL;
    int best_rank = -1;
    vec_for_each (etm, &config->etms) {
        bool sinks_known = writer && (config->snapshot || (writer->announced && etm->announced));
        int rank = etm->announced * 2 + (etm == writer);
        if (etm_trace_id(etm) == trace_id && (!sinks_known || etm->sink == writer->sink) &&
            rank > best_rank) {
            best = etm;
            best_rank = rank;
        }
    }
    return best;
}
