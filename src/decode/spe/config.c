#include "decode/spe/config.h"

#include "decode/spe/data_source.h"
#include "perfdata/features.h"

#include <inttypes.h>

#define CPU_MAGIC UINT64_C(0x1010101010101010)

enum {
    VERSION_1_WORDS = 2, /* the PMU's type and a flag; only this count tells the version */
    VERSION_2_WORDS = 4, /* before the first CPU */
};

/* Reads version 2, which gives the size of each part, and so can grow. False if it is damaged. */
static bool read_cpus(struct spe_config *config, struct reader *words, uint64_t *pmu_type)
{
    uint64_t header_words = read_u64(words);
    *pmu_type = read_u64(words);
    uint64_t count = read_u64(words);
    read_array(words, header_words - VERSION_2_WORDS, sizeof(uint64_t));
    for (; count && !words->failed; count--) {
        uint64_t magic = read_u64(words), number = read_u64(words), size = read_u64(words);
        struct reader parameters = read_part(words, MIN(size, UINT32_MAX) * sizeof(uint64_t));
        if (magic != CPU_MAGIC)
            return false;
        vec_push(&config->cpus, (struct spe_cpu){number, read_u64(&parameters)});
    }
    return !words->failed;
}

struct error *spe_config_read(struct spe_config *config, const struct recording *recording,
                              const struct record *info)
{
    const char *name = recording_name(recording), *cpuid = recording_features(recording)->cpuid;
    struct auxtrace_info_record body = record_auxtrace_info(info);
    struct reader words = reader_make(body.words, body.count * sizeof(uint64_t), false);
    uint64_t pmu_type = read_u64(&words);
    config->version = body.count <= VERSION_1_WORDS ? 1 : pmu_type;
    config->midr = cpuid ? strtoull(cpuid, NULL, 16) : 0;
    if (config->version > 2)
        return error_advise(error_new(ERROR_UNSUPPORTED,
                                      "%s: its Arm SPE header has version %" PRIu64
                                      ", and retread knows 1 and 2",
                                      name, config->version),
                            "use the perf that recorded it");
    if (body.count != VERSION_1_WORDS && (config->version != 2 || !read_cpus(config, &words, &pmu_type)))
        return error_advise(error_new(ERROR_DAMAGED, "%s: its Arm SPE header is damaged", name),
                            "copy or record the file again");
    for (size_t i = 0; i < recording_event_count(recording) && !config->event; i++)
        if (recording_event(recording, i)->attr.type == pmu_type)
            config->event = recording_event(recording, i);
    if (!config->event)
        return error_advise(error_new(ERROR_DAMAGED, "%s has an Arm SPE header but no arm_spe event", name),
                            "copy or record the file again");
    return NULL;
}

void spe_config_free(struct spe_config *config)
{
    vec_free(&config->cpus);
}

bool spe_config_knows_data_sources(const struct spe_config *config, int32_t cpu)
{
    bool listed = false, known = true;
    vec_for_each (one, &config->cpus) {
        if (cpu == -1 || one->number == (uint64_t)cpu) {
            listed = true;
            known &= spe_knows_data_sources(one->midr);
        }
    }
    return listed ? known : spe_knows_data_sources(config->midr);
}

void spe_config_list(const struct spe_config *config, struct text *out)
{
    text_printf(out, "  PMU Type           %" PRIu32 "\n", config->event->attr.type);
    vec_for_each (cpu, &config->cpus)
        text_printf(out, "  CPU %-14" PRIu64 " MIDR %#" PRIx64 "\n", cpu->number, cpu->midr);
}
