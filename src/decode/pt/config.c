#include "decode/pt/config.h"

#include "perfdata/features.h"

#include <inttypes.h>

/* The words of AUXTRACE_INFO. Older writers stop early. The filter's text and one more word follow. */
enum {
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_HAS_TIME_ZERO,
    INFO_TSC_BIT,
    INFO_NO_RETURN_COMPRESSION_BIT,
    INFO_SWITCH_RECORDS,
    INFO_SNAPSHOTS,
    INFO_PER_CPU,
    INFO_MTC_BIT,
    INFO_MTC_PERIOD_BITS,
    INFO_CTC_NUMERATOR,
    INFO_CTC_DENOMINATOR,
    INFO_CYC_BIT,
    INFO_BASE_RATIO,
    INFO_FILTER_LENGTH,
    INFO_FILTER,
};

/* Bits of attr.config, which follows IA32_RTIT_CTL (Intel SDM table 33-6). */
#define CONTROL_EXPLICIT UINT64_C(1) /* without it, branches are traced whatever CONTROL_BRANCHES says */
#define CONTROL_CYCLES (UINT64_C(1) << 1)
#define CONTROL_POWER (UINT64_C(1) << 4)
#define CONTROL_BRANCHES (UINT64_C(1) << 13)
#define CONTROL_CYCLE_THRESHOLD (UINT64_C(15) << 19)
#define CONTROL_EVENTS (UINT64_C(1) << 31)
#define CONTROL_NO_TNT (UINT64_C(1) << 55)

static uint64_t word(const struct auxtrace_info_record *info, size_t index)
{
    return index < info->count ? info->words[index] : 0;
}

static size_t word_after_filter(const struct auxtrace_info_record *info)
{
    uint64_t length = word(info, INFO_FILTER_LENGTH);
    return INFO_FILTER + (size_t)(length ? length / 8 + 1 : 0);
}

static bool read_filter(struct pt_config *config, const struct auxtrace_info_record *info, bool swapped)
{
    size_t count = word_after_filter(info) - INFO_FILTER;
    if (!count)
        return true;
    if (count > info->count - INFO_FILTER)
        return false;
    uint64_t *words = xcalloc(count + 1, sizeof(*words));
    for (size_t i = 0; i < count; i++)
        words[i] = swapped ? __builtin_bswap64(info->words[INFO_FILTER + i]) : info->words[INFO_FILTER + i];
    config->filter_text = (char *)words;
    return pt_filters_parse(config);
}

static void read_events(struct pt_config *config, const struct recording *recording,
                        const struct auxtrace_info_record *info)
{
    bool records_have_time = true;
    for (size_t i = 0; i < recording_event_count(recording); i++) {
        const struct event *event = recording_event(recording, i);
        records_have_time &= !!(event->attr.sample_type & PERF_SAMPLE_TIME);
        config->sampled |= (event->attr.sample_type & PERF_SAMPLE_AUX) && event->attr.aux_sample_size;
        if (event->attr.type != word(info, INFO_PMU_TYPE))
            continue;
        config->traces_kernel |= !event->attr.exclude_kernel;
        if (!config->event)
            config->event = event;
    }
    uint64_t control = config->event ? config->event->attr.config : 0,
             period_bits = word(info, INFO_MTC_PERIOD_BITS);
    config->has_tsc = control & word(info, INFO_TSC_BIT);
    config->timed = config->has_tsc && records_have_time && word(info, INFO_HAS_TIME_ZERO);
    config->compresses_returns = !(control & word(info, INFO_NO_RETURN_COMPRESSION_BIT));
    config->mtc_shift =
        period_bits ? (uint8_t)((control & period_bits) >> __builtin_ctzll(period_bits) & 15) : 0;
    config->traces_branches = !(control & CONTROL_EXPLICIT) || (control & CONTROL_BRANCHES);
    config->traces_tnt = !(control & CONTROL_NO_TNT);
    config->traces_power = control & CONTROL_POWER;
    config->traces_events = control & CONTROL_EVENTS;
    config->has_cycles = control & CONTROL_CYCLES;
    config->has_cycle_threshold = config->has_cycles && (control & CONTROL_CYCLE_THRESHOLD);
}

static void read_clocks(struct pt_config *config, const struct auxtrace_info_record *info)
{
    config->scale = tsc_scale_make(word(info, INFO_TIME_SHIFT), word(info, INFO_TIME_MULTIPLIER),
                                   word(info, INFO_TIME_ZERO));
    if ((uint32_t)word(info, INFO_CTC_NUMERATOR) && (uint32_t)word(info, INFO_CTC_DENOMINATOR)) {
        config->ctc_numerator = (uint32_t)word(info, INFO_CTC_NUMERATOR);
        config->ctc_denominator = (uint32_t)word(info, INFO_CTC_DENOMINATOR);
    }
    const uint64_t usual_bus_hz = 100000000, tsc_hz = tsc_ticks_in(&config->scale, NSEC_PER_SEC);
    config->base_ratio = (uint32_t)word(info, INFO_BASE_RATIO);
    if (!config->base_ratio)
        config->base_ratio = (uint32_t)((tsc_hz + usual_bus_hz / 2) / usual_bus_hz);
    config->bus_khz = config->base_ratio ? (uint32_t)(tsc_hz / config->base_ratio / 1000) : 0;
}

struct error *pt_config_read(struct pt_config *config, const struct recording *recording,
                             const struct record *record)
{
    const struct features *features = recording_features(recording);
    struct auxtrace_info_record info = record_auxtrace_info(record);
    static const char goldmont[] = "GenuineIntel,6,92,";
    *config = (struct pt_config){
        .switch_records = (uint8_t)word(&info, INFO_SWITCH_RECORDS),
        .snapshots = word(&info, INFO_SNAPSHOTS),
        .per_cpu = word(&info, INFO_PER_CPU),
        .has_interrupt_flag = word(&info, word_after_filter(&info)),
        .fup_after_branch = features->cpuid && strncmp(features->cpuid, goldmont, strlen(goldmont)) == 0,
    };
    if (info.count <= INFO_PER_CPU || !read_filter(config, &info, features->swapped)) {
        pt_config_free(config);
        return error_advise(error_new(ERROR_DAMAGED, "%s: the description of the Intel PT trace is damaged",
                                      recording_name(recording)),
                            "copy or record the file again");
    }
    read_events(config, recording, &info);
    read_clocks(config, &info);
    return NULL;
}

void pt_config_free(struct pt_config *config)
{
    free(config->filter_text);
    free(config->filter_paths);
    vec_free(&config->filters);
}

void pt_config_list(const struct pt_config *config, const struct record *record, struct text *out)
{
    static const struct {
        const char *label;
        bool hex;
    } fields[INFO_FILTER] = {
        {"PMU Type"},           {"Time Shift"},          {"Time Muliplier"},      {"Time Zero"},
        {"Cap Time Zero"},      {"TSC bit", true},       {"NoRETComp bit", true}, {"Have sched_switch"},
        {"Snapshot mode"},      {"Per-cpu maps"},        {"MTC bit", true},       {"MTC freq bits", true},
        {"TSC:CTC numerator"},  {"TSC:CTC denominator"}, {"CYC bit", true},       {"Max non-turbo ratio"},
        {"Filter string len."},
    };
    struct auxtrace_info_record info = record_auxtrace_info(record);
    for (size_t i = 0; i < MIN(info.count, ARRAY_SIZE(fields)); i++)
        text_printf(out, fields[i].hex ? "  %-20s%#" PRIx64 "\n" : "  %-20s%" PRIu64 "\n", fields[i].label,
                    info.words[i]);
    if (info.count > INFO_FILTER_LENGTH) {
        text_add_string(out, "  Filter string       ");
        text_add_name(out, config->filter_text ? config->filter_text : "", 0);
        text_add_char(out, '\n');
    }
    if (word_after_filter(&info) < info.count)
        text_printf(out, "  Cap Event Trace     %d\n", config->has_interrupt_flag);
}
