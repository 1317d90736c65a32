#include "capture/pt_header.h"

#include "capture/pt_encoder.h"

#include <stdlib.h>

/* The intel_pt event's config is the IA32_RTIT_CTL register. */
enum {
    PMU_TYPE = 8,
    CONFIG_PT = 1 << 0,
    CONFIG_CYC = 1 << 1,
    CONFIG_MTC = 1 << 9,
    CONFIG_TSC = 1 << 10,
    CONFIG_NO_RETURN_COMPRESSION = 1 << 11,
    CONFIG_BRANCH = 1 << 13,
    CONFIG_MTC_PERIOD_SHIFT = 14,
    CONFIG_PSB_PERIOD_SHIFT = 24,
    SWITCH_RECORDS_PER_TASK = 2, /* perf's code for PERF_RECORD_SWITCH */
};

static int32_t id_count(const struct capture_options *options)
{
    return options->per_thread ? 1 : (int32_t)options->cpus;
}

static uint64_t trace_config(const struct capture_options *options)
{
    uint64_t config = CONFIG_PT | CONFIG_BRANCH;
    if (!options->no_time)
        config |= CONFIG_TSC | CONFIG_MTC | PT_ENCODER_MTC_SHIFT << CONFIG_MTC_PERIOD_SHIFT;
    if (options->cycles)
        config |= CONFIG_CYC;
    if (options->no_return_compression)
        config |= CONFIG_NO_RETURN_COMPRESSION;
    for (uint32_t period = options->psb_period; period >= 4096; period /= 2)
        config += 1 << CONFIG_PSB_PERIOD_SHIFT;
    return config;
}

static void add_event(const struct capture_options *options, struct writer *writer, enum pt_event event,
                      struct perf_event_attr attr, const char *name)
{
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
    if (!options->no_time)
        attr.sample_type |= PERF_SAMPLE_TIME;
    if (!options->per_thread)
        attr.sample_type |= PERF_SAMPLE_CPU;
    attr.inherit = !options->per_thread;
    attr.context_switch = event == PT_EVENT_SIDE_BAND && !options->per_thread;

    uint64_t ids[CAPTURE_MAX_CPUS];
    for (int32_t cpu = 0; cpu < id_count(options); cpu++)
        ids[cpu] = pt_event_id(event, cpu);
    writer_add_event(writer, &attr, name, ids, (size_t)id_count(options));
}

static void write_id_index(const struct capture_options *options, struct writer *writer, int32_t pid)
{
    CLEANUP(text_free) struct text body = {0};
    for (enum pt_event event = 0; event < PT_EVENT_COUNT; event++) {
        body.size = 0;
        put_u64(&body, (uint64_t)id_count(options));
        for (int32_t cpu = 0; cpu < id_count(options); cpu++) {
            put_u64(&body, pt_event_id(event, cpu));
            put_u64(&body, (uint64_t)cpu);
            put_u64(&body, options->per_thread ? UINT64_MAX : (uint64_t)cpu);
            put_u64(&body, (uint64_t)pid);
        }
        writer_record(writer, PERF_RECORD_ID_INDEX, 0, body.data, body.size, NULL);
    }
}

static void write_trace_info(const struct capture_options *options, struct writer *writer)
{
    const uint64_t info[] = {
        AUXTRACE_INTEL_PT,
        PMU_TYPE,
        MODEL_TIME_SHIFT,
        MODEL_TIME_MULT,
        0,    /* the time when the counter was zero */
        true, /* that time is valid */
        CONFIG_TSC,
        CONFIG_NO_RETURN_COMPRESSION,
        options->per_thread ? 0 : SWITCH_RECORDS_PER_TASK,
        false, /* snapshot mode */
        !options->per_thread,
        CONFIG_MTC,
        0xf << CONFIG_MTC_PERIOD_SHIFT,
        MODEL_TSC_PER_CTC * 2, /* as a fraction */
        2,
        CONFIG_CYC,
        MODEL_BUS_RATIO,
        0,     /* the length of the address filter */
        false, /* event tracing */
    };
    writer_record(writer, PERF_RECORD_AUXTRACE_INFO, 0, info, sizeof(info), NULL);
}

void pt_header_write(const struct capture_options *options, struct writer *writer, int32_t pid)
{
    char *name = xasprintf("intel_pt/%s%s%s/u", options->no_time ? "tsc=0,mtc=0" : "tsc",
                           options->cycles ? ",cyc" : "", options->no_return_compression ? ",noretcomp" : "");
    bool usual = !options->no_time && !options->cycles && !options->no_return_compression;
    add_event(options, writer, PT_EVENT_TRACE, user_event_attr(PMU_TYPE, trace_config(options), false),
              usual ? "intel_pt//u" : name);
    add_event(options, writer, PT_EVENT_SIDE_BAND,
              user_event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, true), "dummy:u");
    free(name);

    struct text *pmus = writer_feature(writer, FEATURE_PMU_MAPPINGS);
    put_u32(pmus, 2);
    put_u32(pmus, PERF_TYPE_SOFTWARE);
    put_feature_string(pmus, "software");
    put_u32(pmus, PMU_TYPE);
    put_feature_string(pmus, "intel_pt");

    write_id_index(options, writer, pid);
    const uint64_t conversion[] = {MODEL_TIME_SHIFT, MODEL_TIME_MULT, 0};
    writer_record(writer, PERF_RECORD_TIME_CONV, 0, conversion, sizeof(conversion), NULL);
    write_trace_info(options, writer);
}
