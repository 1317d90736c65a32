/* Reads the records of one CPU or thread, and gives each its thread and time. */
#include "decode/spe/samples.h"
#include "decode/spe/trace.h"

enum {
    STEPS_PER_SAMPLE = 8, /* in a goal: a sample takes as much memory as many steps */
};

static const struct gap_reason damage = {GAP_BAD_PACKET,
                                         "an SPE record is damaged or cut short, and is left out"};

struct spe_decoder {
    const struct spe_trace *trace;
    const struct aux_queue *queue;
    const struct timeline *switches; /* or NULL */
    struct spe_sink sink;
    uint64_t offset;
    uint64_t thread;      /* see spe_thread() */
    size_t switches_seen; /* by the present order */
    uint64_t task_until;  /* the order at which the task must be looked up again */
};

static void *create(const struct decoding *decoding, size_t stream)
{
    const struct spe_trace *trace = spe_trace_of(decoding->source);
    const struct aux_queue *queue = trace->queues.list.items[stream];
    struct spe_decoder *decoder = xmalloc(sizeof(*decoder));
    *decoder = (struct spe_decoder){
        .trace = trace,
        .queue = queue,
        .switches = trace->timed ? hashmap_get(&trace->switches, (uint32_t)queue->cpu) : NULL,
        .sink = {decoding,
                 {.kind = FLOW_SYNTH, .cpu = queue->cpu},
                 .knows_data_sources = spe_config_knows_data_sources(&trace->config, queue->cpu)},
        .thread = spe_thread(-1, queue->tid),
    };
    return decoder;
}

static void follow_switches(struct spe_decoder *decoder)
{
    const struct timeline *switches = decoder->switches;
    size_t seen = timeline_position(switches, decoder->sink.place.order);
    if (seen > decoder->switches_seen)
        decoder->thread = switches->entries.items[seen - 1].value;
    decoder->switches_seen = seen;
    if (seen < switches->entries.count)
        decoder->task_until = switches->entries.items[seen].time;
}

/* Without times, a thread has the mappings with which it ended. */
static NOINLINE void find_task(struct spe_decoder *decoder, const struct spe_record *record, bool by_context)
{
    const struct spe_trace *trace = decoder->trace;
    struct flow_item *place = &decoder->sink.place;
    decoder->task_until = UINT64_MAX;
    if (decoder->switches)
        follow_switches(decoder);
    if (by_context && record->context != (uint32_t)decoder->thread)
        decoder->thread = spe_thread(-1, (int32_t)record->context);

    uint64_t ordinal = UINT64_MAX, time = UINT64_MAX, next_load = UINT64_MAX;
    if (trace->timed) {
        ordinal = timeline_value(&trace->ordinals, place->order, 0, &decoder->task_until);
        time = time_conv_apply(&trace->conversion, place->order);
    }
    place->task = machine_task_at(trace->source.setup->machine, (int32_t)(decoder->thread >> 32),
                                  (int32_t)decoder->thread, ordinal, time, &next_load);
    if (trace->timed && next_load != UINT64_MAX)
        decoder->task_until = MIN(decoder->task_until, spe_ticks_at(trace, next_load));
}

static ALWAYS_INLINE void place_record(struct spe_decoder *decoder, const struct spe_record *record)
{
    struct flow_item *place = &decoder->sink.place;
    if (decoder->trace->timed && record->timestamp) {
        place->order = MAX(place->order, record->timestamp);
        place->time = time_conv_apply(&decoder->trace->conversion, record->timestamp);
    }
    bool by_context = record->has_context && decoder->queue->cpu != -1;
    if (place->order >= decoder->task_until || (by_context && record->context != (uint32_t)decoder->thread))
        find_task(decoder, record, by_context);
}

static void add_gap(struct spe_decoder *decoder, struct flow_batch *batch)
{
    place_record(decoder, &(struct spe_record){0});
    struct flow_item item = decoder->sink.place;
    item.kind = FLOW_GAP;
    flow_add_event(
        batch, item,
        &(struct flow_event){.reason = &damage, .quiet = spe_gaps_are_quiet(decoder->sink.decoding)});
}

static const struct aux_buffer *buffer_at(const struct spe_decoder *decoder, uint64_t offset)
{
    return &decoder->queue->buffers.items[aux_queue_buffer_at(decoder->queue, offset)];
}

static enum decode_status decode(void *context, const struct decode_goal *goal)
{
    struct spe_decoder *decoder = context;
    struct flow_batch *batch = goal->batch;
    const struct aux_buffer *buffer = NULL;
    while (decoder->offset < MIN(goal->end, decoder->queue->size) &&
           batch->items.count * STEPS_PER_SAMPLE < goal->steps) {
        if (!buffer || decoder->offset == buffer->offset + buffer->data.size)
            buffer = buffer_at(decoder, decoder->offset);
        struct spe_record record;
        size_t offset = (size_t)(decoder->offset - buffer->offset);
        enum spe_result result = spe_next_record(buffer->data, &offset, &record);
        decoder->offset = buffer->offset + offset;
        if (result == SPE_RECORD) {
            place_record(decoder, &record);
            spe_add_samples(&decoder->sink, &record, batch);
        } else if (result == SPE_DAMAGE) {
            add_gap(decoder, batch);
        }
    }
    return decoder->offset == decoder->queue->size ? DECODE_END : DECODE_MORE;
}

static uint64_t offset_of(const void *context)
{
    const struct spe_decoder *decoder = context;
    return decoder->offset;
}

static void release(const void *context, uint64_t start, uint64_t end)
{
    const struct spe_decoder *decoder = context;
    aux_queue_release(decoder->queue, decoder->trace->source.setup->recording, start, end);
}

static uint64_t next_sync(const void *context, uint64_t offset)
{
    const struct spe_decoder *decoder = context;
    if (offset >= decoder->queue->size)
        return decoder->queue->size;
    const struct aux_buffer *buffer = buffer_at(decoder, offset);
    return offset == buffer->offset
               ? offset
               : buffer->offset + spe_find_record(buffer->data, (size_t)(offset - buffer->offset));
}

static uint64_t previous_sync(const void *context, uint64_t offset)
{
    const struct aux_buffer *buffer = buffer_at(context, offset);
    for (size_t start = (size_t)(offset - buffer->offset); start; start--)
        if (spe_starts_record(buffer->data, start))
            return buffer->offset + start;
    return buffer->offset;
}

static bool seek(void *context, const void *model, uint64_t offset, UNUSED unsigned round)
{
    struct spe_decoder *decoder = context;
    if (model)
        *decoder = *(const struct spe_decoder *)model;
    decoder->offset = offset;
    return true;
}

static bool save(void *context, struct text *state)
{
    const struct spe_decoder *decoder = context;
    const struct spe_sink *sink = &decoder->sink;
    const uint64_t words[] = {decoder->offset,   decoder->thread,  decoder->switches_seen,
                              sink->place.order, sink->place.time, sink->since_instruction};
    text_add(state, words, sizeof(words));
    return true;
}

const struct decoder_ops spe_decoder_ops = {
    .create = create,
    .destroy = free,
    .offset = offset_of,
    .decode = decode,
    .release = release,
    .next_sync = next_sync,
    .previous_sync = previous_sync,
    .seek = seek,
    .save = save,
};
