#include "decode/bts/samples.h"

#include "base/hashmap.h"
#include "decode/bts/decoder.h"

/* The state of one decoding. */
struct bts_samples {
    struct hashmap decoders; /* by thread */
    struct periodic_counts periodic;
    struct arena arena;
    uint32_t losses;
};

const struct event *bts_sampled_event(const struct recording *recording)
{
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_TID;
    for (size_t i = 0; i < recording_event_count(recording); i++) {
        const struct event *event = recording_event(recording, i);
        const struct perf_event_attr *attr = &event->attr;
        /* On a hybrid processor, the upper half of the configuration names the kind of core. */
        if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS &&
            !attr->freq && attr->sample_period == 1 && (attr->sample_type & needed) == needed)
            return event;
    }
    return NULL;
}

static struct bts_decoder *decoder_of(const struct decoding *decoding, int32_t tid)
{
    struct bts_samples *bts = decoding->state;
    struct bts_decoder *decoder = hashmap_get(&bts->decoders, (uint32_t)tid);
    if (!decoder) {
        decoder = arena_copy(&bts->arena, &(struct bts_decoder){decoding->source->setup, decoding},
                             sizeof(*decoder));
        hashmap_put(&bts->decoders, (uint32_t)tid, decoder);
    }
    return decoder;
}

static bool is_branch(const struct trace_source *source, const struct record *record)
{
    const struct perf_event_attr *traced = &source->traced_event->attr;
    return record->type == PERF_RECORD_SAMPLE && record->event->attr.type == traced->type &&
           (uint32_t)record->event->attr.config == (uint32_t)traced->config;
}

static bool translate(struct decoding *decoding, const struct record *record, struct flow_batch *batch)
{
    struct bts_samples *bts = decoding->state;
    struct sample sample;
    bts->losses += record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES;
    if (!is_branch(decoding->source, record) || !sample_parse(record, &sample))
        return false;
    struct bts_decoder *decoder = decoder_of(decoding, sample.tid);
    if (decoder->place.epoch != bts->losses)
        bts_break(decoder, batch);
    decoder->place = (struct flow_item){
        .time = sample.time,
        .task = machine_task(decoder->setup->machine, sample.pid, sample.tid, record->ordinal),
        .cpu = sample.cpu,
        .epoch = bts->losses,
    };
    bts_decode(decoder, (struct bts_record){sample.ip, sample.addr}, batch);
    periodic_add_samples(&bts->periodic, &decoding->periodic, decoder->setup->blocks, batch);
    return true;
}

static void open_decoding(struct decoding *decoding)
{
    bts_plan(decoding);
    decoding_plan_periods(decoding, PERIOD_OF_THREAD, 0);
    decoding->state = xcalloc(1, sizeof(struct bts_samples));
}

static void close_decoding(struct decoding *decoding)
{
    struct bts_samples *bts = decoding->state;
    hashmap_free(&bts->decoders);
    periodic_counts_free(&bts->periodic);
    arena_free(&bts->arena);
    free(bts);
}

static void destroy(struct trace_source *source)
{
    free(source);
}

struct trace_source *bts_samples_create(const struct trace_setup *setup)
{
    static const struct trace_source_ops ops = {
        .destroy = destroy, .open = open_decoding, .close = close_decoding, .translate = translate};
    const struct event *event = bts_sampled_event(setup->recording);
    if (!event)
        return NULL;
    struct trace_source *source = xmalloc(sizeof(*source));
    *source = (struct trace_source){
        .ops = &ops,
        .setup = setup,
        .sample_type = event->attr.sample_type & (PERF_SAMPLE_TIME | PERF_SAMPLE_CPU),
        .traced_event = event,
    };
    return source;
}
