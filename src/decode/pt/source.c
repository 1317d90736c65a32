#include "decode/pt/source.h"

#include "decode/pt/plan.h"
#include "decode/pt/stream.h"
#include "decode/pt/sync.h"
#include "perfdata/features.h"

static struct pt_source *from_source(const struct trace_source *source)
{
    return CONTAINER_OF(source, struct pt_source, base);
}

uint64_t pt_record_order(const struct pt_source *pt, const struct record *record)
{
    if (!pt->config.timed)
        return record->ordinal;
    return record->time && record->time != UINT64_MAX ? tsc_from_time(&pt->config.scale, record->time) : 0;
}

static uint64_t record_order(const struct trace_source *source, const struct record *record)
{
    return pt_record_order(from_source(source), record);
}

static struct pt_cpu *cpu_of(struct pt_source *pt, const struct sample *sample)
{
    uint32_t key = (uint32_t)(pt->config.per_cpu ? sample->cpu : sample->tid);
    struct pt_cpu *cpu = hashmap_get(&pt->cpus, key);
    if (!cpu) {
        cpu = arena_zalloc(&pt->arena, sizeof(*cpu));
        hashmap_put(&pt->cpus, key, cpu);
    }
    return cpu;
}

/* The next_pid field of a sched:sched_switch sample, which follows two names, two numbers and a long. */
static int32_t next_thread(const struct pt_source *pt, const struct sample *sample)
{
    const char *arch = recording_features(pt->base.setup->recording)->arch;
    struct reader fields = reader_make(sample->raw.data, sample->raw.size, sample->event->swapped);
    read_bytes(&fields, arch && arch[0] == 'i' ? 52 : 56);
    int32_t tid = (int32_t)read_u32(&fields);
    return fields.failed ? -1 : tid;
}

/* Says whether RECORD tells which thread runs next, and which. */
static bool read_switch(const struct pt_source *pt, const struct record *record, const struct sample *sample,
                        struct pt_switch *change)
{
    *change = (struct pt_switch){pt_record_order(pt, record), sample->pid, sample->tid};
    if (record->type == PERF_RECORD_ITRACE_START) {
        change->pid = record_itrace_start(record).pid;
        change->tid = record_itrace_start(record).tid;
        return true;
    }
    if (record->type == PERF_RECORD_SAMPLE) {
        if (pt->config.switch_records != PT_SWITCH_TRACEPOINT ||
            strcmp(sample->event->name, "sched:sched_switch") != 0)
            return false;
        *change = (struct pt_switch){change->order, -1, next_thread(pt, sample), .early = true};
        return true;
    }
    struct switch_record details = record_switch(record);
    if (details.out)
        *change = (struct pt_switch){change->order, details.other_pid, details.other_tid, .early = true};
    return !details.out || pt->config.switch_records == PT_SWITCH_CPU_WIDE;
}

static void observe_fields(struct pt_source *pt, const struct record *record)
{
    struct sample sample;
    struct pt_switch change;
    if (!sample_parse(record, &sample))
        return;
    if (sample.aux.size && pt->config.sampled)
        aux_queues_add_sample(&pt->queues, record, &sample, pt->config.per_cpu,
                              pt->config.timed ? pt_record_order(pt, record) : 0);
    if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID) {
        struct pt_cpu *cpu = cpu_of(pt, &sample);
        if (record_aux_output_hw_id(record) < ARRAY_SIZE(cpu->pebs_events))
            cpu->pebs_events[record_aux_output_hw_id(record)] = record->event;
    } else if (pt->config.per_cpu && read_switch(pt, record, &sample, &change)) {
        struct pt_cpu *cpu = cpu_of(pt, &sample);
        vec_push(&cpu->switches, change);
    }
}

static void observe(struct trace_source *source, const struct record *record)
{
    struct pt_source *pt = from_source(source);
    aux_queues_observe(&pt->queues, record);
    if (record_changes_tasks(record))
        timeline_add(&pt->machine_changes, pt_record_order(pt, record), record->ordinal);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        pt_note_recorded_sample(pt, record);
        if (pt->config.sampled || pt->config.switch_records == PT_SWITCH_TRACEPOINT)
            observe_fields(pt, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        pt_note_mapping(pt, record);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        observe_fields(pt, record);
        break;
    default:
        break;
    }
}

static struct error *prepare(struct trace_source *source)
{
    struct pt_source *pt = from_source(source);
    const struct pt_config *config = &pt->config;
    aux_queues_finish(&pt->queues, source->windowed ? pt_trim_overlap : NULL, config);
    vec_for_each (queue, &pt->queues.list) {
        if (!(*queue)->size)
            continue;
        bool timeless = !config->timed && !config->sampled;
        vec_push(&pt->streams, *queue);
        vec_push(&source->streams, (struct trace_stream){
                                       .size = (*queue)->size,
                                       .timeless_before = timeless ? aux_queue_exit(&pt->queues, *queue) : 0,
                                       .cpu = config->per_cpu ? (*queue)->cpu : -1,
                                       .tid = config->per_cpu ? -1 : (*queue)->tid,
                                   });
    }
    return NULL;
}

static void open_decoding(struct decoding *decoding)
{
    const struct pt_source *pt = from_source(decoding->source);
    struct pt_trace *trace = decoding->state = xmalloc(sizeof(*trace));
    *trace = (struct pt_trace){
        .source = pt,
        .setup = pt->base.setup,
        .decoding = decoding,
        .config = pt->config,
        .lookups = xcalloc(decoding_threads(decoding), sizeof(*trace->lookups)),
        .failed_reads = xcalloc(image_store_count(pt->base.setup->images), sizeof(*trace->failed_reads)),
    };
    pt_make_plan(trace, decoding);
}

static void close_decoding(struct decoding *decoding)
{
    struct pt_trace *trace = decoding->state;
    hashmap_free(&trace->first_samples);
    arena_free(&trace->arena);
    free(trace->lookups);
    free(trace->failed_reads);
    free(trace);
}

static void record_error(const struct decoding *decoding, const struct record *record,
                         struct flow_batch *batch)
{
    trace_add_lost_data(decoding, record, &pt_gaps[PT_GAP_FULL_BUFFER], batch);
}

static void dump(const struct trace_source *source, const struct record *record, struct text *out)
{
    struct sample sample;
    if (record->type == PERF_RECORD_AUXTRACE_INFO) {
        pt_config_list(&from_source(source)->config, record, out);
    } else if (record->type == PERF_RECORD_AUXTRACE) {
        text_add_string(out, ".\n");
        pt_list_packets(record->payload, out);
    } else if (sample_parse(record, &sample) && sample.aux.size) {
        text_add_char(out, '\n');
        pt_list_packets(sample.aux, out);
    }
}

static void destroy(struct trace_source *source)
{
    struct pt_source *pt = from_source(source);
    map_for_each (slot, &pt->cpus)
        vec_free(&((struct pt_cpu *)slot->value)->switches);
    hashmap_free(&pt->cpus);
    hashmap_free(&pt->first_samples);
    vec_free(&pt->vdso_users);
    timeline_free(&pt->machine_changes);
    aux_queues_free(&pt->queues);
    pt_config_free(&pt->config);
    arena_free(&pt->arena);
    vec_free(&source->streams);
    vec_free(&pt->streams);
    free(pt);
}

struct error *pt_source_create(const struct trace_setup *setup, const struct record *info,
                               struct trace_source **result)
{
    static const struct trace_source_ops ops = {
        .observe = observe,
        .prepare = prepare,
        .open = open_decoding,
        .close = close_decoding,
        .decoder = &pt_decoder_ops,
        .record_order = record_order,
        .record_error = record_error,
        .dump = dump,
        .destroy = destroy,
    };
    struct pt_config config;
    struct error *error = pt_config_read(&config, setup->recording, info);
    if (error)
        return error;
    config.timed &= !setup->timeless;
    struct pt_source *pt = xcalloc(1, sizeof(*pt));
    pt->config = config;
    pt->base = (struct trace_source){
        .ops = &ops,
        .setup = setup,
        .traced_event = config.event,
        .sample_type = config.timed ? PERF_SAMPLE_TIME : 0,
        .windowed = config.snapshots || config.sampled,
    };
    if (config.per_cpu && config.event)
        pt->base.sample_type |= config.event->attr.sample_type & PERF_SAMPLE_CPU;
    *result = &pt->base;
    return NULL;
}
