#include "decode/spe/source.h"

#include "decode/spe/listing.h"
#include "decode/spe/samples.h"
#include "decode/spe/trace.h"

enum {
    CHUNK_SIZE = 32 << 10,
    AUX_PADDING = 8, /* perf makes each buffer a multiple of this */
};

static uint64_t record_order(const struct trace_source *source, const struct record *record)
{
    const struct spe_trace *trace = spe_trace_of(source);
    bool has_time = record->time && record->time != UINT64_MAX;
    return has_time ? spe_ticks_at(trace, record->time) : 0;
}

static void observe_switch(struct spe_trace *trace, const struct record *record)
{
    struct sample who;
    if (!sample_parse_identity(record, &who) || who.cpu == -1)
        return;
    uint64_t thread = spe_thread(who.pid, who.tid);
    if (record->type == PERF_RECORD_ITRACE_START) {
        thread = spe_thread(record_itrace_start(record).pid, record_itrace_start(record).tid);
    } else if (record_switch(record).out) {
        /* Unless the whole CPU is recorded, nothing is sampled until a thread comes in. */
        if (record->type != PERF_RECORD_SWITCH_CPU_WIDE)
            return;
        thread = spe_thread(record_switch(record).other_pid, record_switch(record).other_tid);
    }
    struct timeline *switches = hashmap_get(&trace->switches, (uint32_t)who.cpu);
    if (!switches)
        hashmap_put(&trace->switches, (uint32_t)who.cpu, switches = xcalloc(1, sizeof(*switches)));
    timeline_add(switches, record_order(&trace->source, record), thread);
}

static void observe(struct trace_source *source, const struct record *record)
{
    struct spe_trace *trace = spe_trace_of(source);
    aux_queues_observe(&trace->queues, record);
    if (record_changes_tasks(record))
        timeline_add(&trace->ordinals, record_order(source, record), record->ordinal);
    else if (record->type == PERF_RECORD_TIME_CONV)
        trace->conversion = record_time_conv(record);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE ||
             record->type == PERF_RECORD_ITRACE_START)
        observe_switch(trace, record);
}

/* The header does not say so, but a snapshot does not start where the buffer before it ended. */
static bool holds_snapshots(const struct aux_queues *queues)
{
    vec_for_each (queue, &queues->list) {
        const struct aux_buffer *buffers = (*queue)->buffers.items;
        for (size_t i = 1; i < (*queue)->buffers.count; i++)
            if (buffers[i - 1].position + buffers[i - 1].data.size - buffers[i].position >= AUX_PADDING)
                return true;
    }
    return false;
}

/* The first whole record, which shows the packets that were turned on. Without one, none are missed. */
static struct spe_record first_record(const struct aux_queues *queues)
{
    struct spe_record record;
    vec_for_each (queue, &queues->list)
        vec_for_each (buffer, &(*queue)->buffers)
            for (size_t offset = 0; offset < buffer->data.size;)
                if (spe_next_record(buffer->data, &offset, &record) == SPE_RECORD)
                    return record;
    return (struct spe_record){.timestamp = 1, .has_context = true};
}

static bool records_have_times(const struct recording *recording)
{
    for (size_t i = 0; i < recording_event_count(recording); i++)
        if (recording_event(recording, i)->attr.sample_type & PERF_SAMPLE_TIME)
            return true;
    return false;
}

static void choose_clock(struct spe_trace *trace, const struct spe_record *first)
{
    const struct trace_setup *setup = trace->source.setup;
    const char *name = recording_name(setup->recording);
    bool has_times = first->timestamp && records_have_times(setup->recording) && !setup->timeless;
    trace->timed = has_times && trace->conversion.multiplier;
    if (has_times && !trace->timed)
        warnings_add(setup->warnings, WARNING_TIME, NULL,
                     "%s does not say how to convert its SPE timestamps, so the samples have no times", name);
    else if (has_times && trace->config.event->attr.use_clockid)
        warnings_add(setup->warnings, WARNING_TIME, "record without -k, or add Z to --itrace",
                     "%s: SPE does not follow the clock of its other records, so samples may get the wrong "
                     "thread or mapping",
                     name);
}

static struct error *prepare(struct trace_source *source)
{
    struct spe_trace *trace = spe_trace_of(source);
    source->windowed = holds_snapshots(&trace->queues);
    aux_queues_finish(&trace->queues, source->windowed ? spe_trim_overlap : NULL, NULL);
    struct spe_record first = first_record(&trace->queues);
    choose_clock(trace, &first);
    source->sample_type =
        (source->traced_event->attr.sample_type & PERF_SAMPLE_CPU) | (trace->timed ? PERF_SAMPLE_TIME : 0);
    bool per_cpu = false;
    vec_for_each (slot, &trace->queues.list) {
        const struct aux_queue *queue = *slot;
        per_cpu |= queue->cpu != -1;
        vec_push(&source->streams, (struct trace_stream){.size = queue->size,
                                                         .timeless_before = trace->timed ? 0 : UINT64_MAX,
                                                         .cpu = queue->cpu,
                                                         .tid = queue->cpu == -1 ? queue->tid : -1});
    }
    if (per_cpu && !first.has_context && !(trace->timed && trace->switches.count))
        warnings_add(
            source->setup->warnings, WARNING_LOST_DATA,
            "record with timestamps and --switch-events, or with --per-thread",
            "%s does not say which thread each SPE record belongs to, so samples may get the wrong one",
            recording_name(source->setup->recording));
    return NULL;
}

static void open_decoding(struct decoding *decoding)
{
    spe_plan_samples(decoding);
    /* Periods depend on the whole trace before them, which no guess can know. */
    decoding->chunk_size = spe_instruction_period(decoding) > 1 ? 0 : CHUNK_SIZE;
    decoding->warm_up = SPE_LONGEST_RECORD / 4;
}

static void record_error(const struct decoding *decoding, const struct record *record,
                         struct flow_batch *batch)
{
    static const struct gap_reason lost = {GAP_LOST, FULL_BUFFER_CAUSE, FULL_BUFFER_REMEDY};
    trace_add_lost_data(decoding, record, &lost, batch);
}

static void dump(const struct trace_source *source, const struct record *record, struct text *out)
{
    if (record->type == PERF_RECORD_AUXTRACE_INFO)
        spe_config_list(&spe_trace_of(source)->config, out);
    else if (record->type == PERF_RECORD_AUXTRACE)
        spe_list_packets(record->payload, out);
}

static void destroy(struct trace_source *source)
{
    struct spe_trace *trace = spe_trace_of(source);
    map_for_each (slot, &trace->switches) {
        timeline_free(slot->value);
        free(slot->value);
    }
    hashmap_free(&trace->switches);
    timeline_free(&trace->ordinals);
    aux_queues_free(&trace->queues);
    spe_config_free(&trace->config);
    vec_free(&source->streams);
    free(trace);
}

struct error *spe_source_create(const struct trace_setup *setup, const struct record *info,
                                struct trace_source **result)
{
    static const struct trace_source_ops ops = {
        .observe = observe,
        .prepare = prepare,
        .destroy = destroy,
        .open = open_decoding,
        .close = spe_free_plan,
        .decoder = &spe_decoder_ops,
        .record_order = record_order,
        .record_error = record_error,
        .dump = dump,
    };
    struct spe_trace *trace = xcalloc(1, sizeof(*trace));
    struct error *error = spe_config_read(&trace->config, setup->recording, info);
    trace->source = (struct trace_source){
        .ops = &ops, .setup = setup, .traced_event = trace->config.event, .has_no_flow = true};
    if (error)
        destroy(&trace->source);
    else
        *result = &trace->source;
    return error;
}
