#include "decode/pt/source.h"

#include "base/pool.h"
#include "decode/pt/plan.h"
#include "decode/pt/stream.h"
#include "decode/pt/sync.h"
#include "perfdata/features.h"

struct pt_source {
    struct pt_trace trace;
    VEC(const struct aux_queue *) queues; /* by stream */
    struct pt_stream **streams;           /* each exists only from its first batch to its last */
    struct pt_lookup *lookups;
    atomic_uchar *failed_reads;
};

static struct pt_source *from_source(const struct trace_source *source)
{
    return CONTAINER_OF(source, struct pt_source, trace.source);
}

uint64_t pt_record_order(const struct pt_trace *trace, const struct record *record)
{
    if (!trace->config.timed)
        return record->ordinal;
    return record->time && record->time != UINT64_MAX ? tsc_from_time(&trace->config.scale, record->time) : 0;
}

static uint64_t record_order(const struct trace_source *source, const struct record *record)
{
    return pt_record_order(&from_source(source)->trace, record);
}

static struct pt_cpu *cpu_of(struct pt_trace *trace, const struct sample *sample)
{
    uint32_t key = (uint32_t)(trace->config.per_cpu ? sample->cpu : sample->tid);
    struct pt_cpu *cpu = hashmap_get(&trace->cpus, key);
    if (!cpu) {
        cpu = arena_zalloc(&trace->arena, sizeof(*cpu));
        hashmap_put(&trace->cpus, key, cpu);
    }
    return cpu;
}

/* The next_pid field of a sched:sched_switch sample, which follows two names, two numbers and a long. */
static int32_t next_thread(const struct pt_trace *trace, const struct sample *sample)
{
    const char *arch = recording_features(trace->setup->recording)->arch;
    struct reader fields = reader_make(sample->raw.data, sample->raw.size, sample->event->swapped);
    read_bytes(&fields, arch && arch[0] == 'i' ? 52 : 56);
    int32_t tid = (int32_t)read_u32(&fields);
    return fields.failed ? -1 : tid;
}

/* Says whether RECORD tells which thread runs next, and which. */
static bool read_switch(const struct pt_trace *trace, const struct record *record,
                        const struct sample *sample, struct pt_switch *change)
{
    *change = (struct pt_switch){pt_record_order(trace, record), sample->pid, sample->tid};
    if (record->type == PERF_RECORD_ITRACE_START) {
        change->pid = record_itrace_start(record).pid;
        change->tid = record_itrace_start(record).tid;
        return true;
    }
    if (record->type == PERF_RECORD_SAMPLE) {
        if (trace->config.switch_records != PT_SWITCH_TRACEPOINT ||
            strcmp(sample->event->name, "sched:sched_switch") != 0)
            return false;
        *change = (struct pt_switch){change->order, -1, next_thread(trace, sample), .early = true};
        return true;
    }
    struct switch_record details = record_switch(record);
    if (details.out)
        *change = (struct pt_switch){change->order, details.other_pid, details.other_tid, .early = true};
    return !details.out || trace->config.switch_records == PT_SWITCH_CPU_WIDE;
}

static void observe_fields(struct pt_trace *trace, const struct record *record)
{
    struct sample sample;
    struct pt_switch change;
    if (!sample_parse(record, &sample))
        return;
    if (sample.aux.size && trace->config.sampled)
        aux_queues_add_sample(&trace->queues, record, &sample, trace->config.per_cpu,
                              trace->config.timed ? pt_record_order(trace, record) : 0);
    if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID) {
        struct pt_cpu *cpu = cpu_of(trace, &sample);
        if (record_aux_output_hw_id(record) < ARRAY_SIZE(cpu->pebs_events))
            cpu->pebs_events[record_aux_output_hw_id(record)] = record->event;
    } else if (trace->config.per_cpu && read_switch(trace, record, &sample, &change)) {
        struct pt_cpu *cpu = cpu_of(trace, &sample);
        vec_push(&cpu->switches, change);
    }
}

static void observe(struct trace_source *source, const struct record *record)
{
    struct pt_trace *trace = &from_source(source)->trace;
    aux_queues_observe(&trace->queues, record);
    if (record_changes_tasks(record))
        timeline_add(&trace->machine_changes, pt_record_order(trace, record), record->ordinal);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        pt_note_recorded_sample(trace, record);
        if (trace->config.sampled || trace->config.switch_records == PT_SWITCH_TRACEPOINT)
            observe_fields(trace, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        pt_note_mapping(trace, record);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        observe_fields(trace, record);
        break;
    default:
        break;
    }
}

/* False if nothing in QUEUE can pass the filters. */
static bool is_wanted(const struct pt_trace *trace, const struct aux_queue *queue)
{
    const struct trace_setup *setup = trace->setup;
    if (!setup->wants_stream)
        return true;
    if (!trace->config.per_cpu)
        return setup->wants_stream(setup->context, -1, queue->tid);
    const struct pt_cpu *cpu = hashmap_get(&trace->cpus, (uint32_t)queue->cpu);
    if (!cpu || !cpu->switches.count)
        return setup->wants_stream(setup->context, queue->cpu, -1);
    vec_for_each (change, &cpu->switches)
        if (setup->wants_stream(setup->context, queue->cpu, change->tid))
            return true;
    return false;
}

static struct error *prepare(struct trace_source *source)
{
    struct pt_source *pt = from_source(source);
    struct pt_trace *trace = &pt->trace;
    const struct pt_config *config = &trace->config;
    pt_make_plan(trace);
    aux_queues_finish(&trace->queues, config->snapshots || config->sampled ? pt_trim_overlap : NULL, config);
    vec_for_each (queue, &trace->queues.list) {
        if (!(*queue)->size || !is_wanted(trace, *queue))
            continue;
        bool timeless = !config->timed && !config->sampled;
        vec_push(&pt->queues, *queue);
        vec_push(&source->streams,
                 (struct trace_stream){
                     .timeless_before = timeless ? aux_queue_exit(&trace->queues, *queue) : 0,
                     .size = (*queue)->size,
                 });
    }
    pt->streams = xcalloc(pt->queues.count, sizeof(*pt->streams));
    pt->lookups = xcalloc(trace->setup->pool ? pool_size(trace->setup->pool) : 1, sizeof(*pt->lookups));
    pt->failed_reads = xcalloc(image_store_count(trace->setup->images), sizeof(*pt->failed_reads));
    return NULL;
}

static bool fill(struct trace_source *source, size_t index, struct flow_batch *batch)
{
    struct pt_source *pt = from_source(source);
    struct pt_stream **stream = &pt->streams[index];
    if (!*stream)
        *stream = pt_stream_create(&pt->trace, pt->queues.items[index], pt->lookups, pt->failed_reads);
    bool more = pt_stream_fill(*stream, batch);
    pt_note_samples(&pt->trace, batch);
    source->streams.items[index].decoded = pt_stream_offset(*stream);
    if (!more) {
        pt_stream_destroy(*stream);
        *stream = NULL;
    }
    return more;
}

static void record_error(const struct trace_source *source, const struct record *record,
                         struct flow_batch *batch)
{
    trace_add_lost_data(from_source(source)->trace.setup, record, &pt_gaps[PT_GAP_FULL_BUFFER],
                        source->itrace.hide_lost, batch);
}

static void dump(const struct trace_source *source, const struct record *record, struct text *out)
{
    struct sample sample;
    if (record->type == PERF_RECORD_AUXTRACE_INFO) {
        pt_config_list(&from_source(source)->trace.config, record, out);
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
    struct pt_trace *trace = &pt->trace;
    for (size_t i = 0; pt->streams && i < pt->queues.count; i++)
        pt_stream_destroy(pt->streams[i]);
    map_for_each (slot, &trace->cpus)
        vec_free(&((struct pt_cpu *)slot->value)->switches);
    hashmap_free(&trace->cpus);
    hashmap_free(&trace->first_samples);
    vec_free(&trace->vdso_users);
    timeline_free(&trace->machine_changes);
    aux_queues_free(&trace->queues);
    pt_config_free(&trace->config);
    arena_free(&trace->arena);
    vec_free(&source->streams);
    vec_free(&source->synth_events);
    vec_free(&pt->queues);
    free(pt->streams);
    free(pt->lookups);
    free(pt->failed_reads);
    free(pt);
}

struct error *pt_source_create(const struct trace_setup *setup, const struct record *info,
                               struct trace_source **result)
{
    static const struct trace_source_ops ops = {
        .observe = observe,
        .prepare = prepare,
        .fill = fill,
        .record_order = record_order,
        .record_error = record_error,
        .dump = dump,
        .destroy = destroy,
    };
    struct pt_config config;
    struct error *error = pt_config_read(&config, setup->recording, info);
    if (error)
        return error;
    config.timed &= !setup->itrace.timeless;
    struct pt_source *pt = xcalloc(1, sizeof(*pt));
    pt->trace.setup = setup;
    pt->trace.config = config;
    pt->trace.source = (struct trace_source){
        .ops = &ops,
        .itrace = itrace_or_default(setup->itrace),
        .traced_event = config.event,
        .sample_type = config.timed ? PERF_SAMPLE_TIME : 0,
    };
    if (config.per_cpu && config.event)
        pt->trace.source.sample_type |= config.event->attr.sample_type & PERF_SAMPLE_CPU;
    *result = &pt->trace.source;
    return NULL;
}
