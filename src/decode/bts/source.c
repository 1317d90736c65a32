#include "decode/bts/source.h"

#include "decode/bts/decoder.h"
#include "flow/aux_buffers.h"
#include "flow/timeline.h"
#include "flow/tsc.h"
#include "perfdata/records.h"

#include <inttypes.h>

/* The words of AUXTRACE_INFO. */
enum {
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_HAS_TIME_ZERO,
    INFO_SNAPSHOTS,
    INFO_COUNT,
};

enum {
    CHUNK_SIZE = 256 << 10,
    STEPS_PER_ITEM = 2, /* what an item counts for, toward the size of a batch */
    /* An order is the ordinal of a record, and in this many bits below it the number of a buffer. */
    BUFFER_BITS = 24,
};

struct bts_stream {
    const struct bts_source *source;
    const struct aux_queue *queue;
    struct bts_decoder decoder;
    uint64_t offset;
};

struct bts_source {
    struct trace_source source;
    struct tsc_scale scale;
    struct aux_queues queues;
    struct timeline records; /* the ordinal of the last record, by time in ticks */
};

static struct bts_source *from_source(const struct trace_source *source)
{
    return CONTAINER_OF(source, struct bts_source, source);
}

/* BTS has no time stamps: a buffer goes where it was read, or before its thread's exit if that is sooner. */
static uint64_t record_order(UNUSED const struct trace_source *source, const struct record *record)
{
    return record->ordinal << BUFFER_BITS;
}

static void observe(struct trace_source *source, const struct record *record)
{
    struct bts_source *bts = from_source(source);
    aux_queues_observe(&bts->queues, record);
    if (record->time && record->time != UINT64_MAX)
        timeline_add(&bts->records, tsc_from_time(&bts->scale, record->time), record->ordinal);
}

/* The ordinal of the last record before BUFFER. */
static uint64_t buffer_place(const struct bts_source *bts, const struct aux_queue *queue,
                             const struct aux_buffer *buffer)
{
    size_t earlier = buffer->reference ? timeline_position(&bts->records, buffer->reference - 1) : 0;
    uint64_t before =
        earlier < bts->records.entries.count ? bts->records.entries.items[earlier].value : UINT64_MAX;
    return MIN(before, aux_queue_exit(&bts->queues, queue)) - 1;
}

static bool trim_overlap(UNUSED const void *context, struct bytes previous, struct bytes *next)
{
    for (size_t start = 0; start < previous.size; start += BTS_RECORD_SIZE) {
        size_t length = previous.size - start;
        if (length <= next->size && memcmp(previous.data + start, next->data, length) == 0) {
            *next = (struct bytes){next->data + length, next->size - length};
            return true;
        }
    }
    return false;
}

static struct error *prepare(struct trace_source *source)
{
    struct bts_source *bts = from_source(source);
    aux_queues_finish(&bts->queues, source->windowed ? trim_overlap : NULL, NULL);
    vec_for_each (queue, &bts->queues.list)
        vec_push(&source->streams, (struct trace_stream){(*queue)->size, .cpu = -1, .tid = (*queue)->tid});
    return NULL;
}

static void open_decoding(struct decoding *decoding)
{
    bts_plan(decoding);
    struct itrace *itrace = &decoding->itrace;
    /* perf skips one branch more than it is told to. */
    itrace->skip += itrace->skip && itrace->skip < UINT64_MAX && !itrace->instructions;
    decoding_plan_periods(decoding, PERIOD_OF_STREAM, CHUNK_SIZE);
    decoding->warm_up = BTS_RECORD_SIZE;
}

static void *create_stream(const struct decoding *decoding, size_t index)
{
    const struct bts_source *bts = from_source(decoding->source);
    struct bts_stream *stream = xmalloc(sizeof(*stream));
    *stream = (struct bts_stream){bts, bts->queues.list.items[index], {bts->source.setup, decoding}};
    return stream;
}

static uint64_t offset_of(const void *context)
{
    const struct bts_stream *stream = context;
    return stream->offset;
}

static const struct aux_buffer *buffer_at(const struct bts_stream *stream, uint64_t offset)
{
    return &stream->queue->buffers.items[aux_queue_buffer_at(stream->queue, offset)];
}

static void enter_buffer(struct bts_stream *stream, const struct aux_buffer *buffer)
{
    const struct aux_queue *queue = stream->queue;
    uint64_t ordinal = buffer_place(stream->source, queue, buffer);
    stream->decoder.place = (struct flow_item){
        .order = ordinal << BUFFER_BITS | MIN(buffer->number, (1U << BUFFER_BITS) - 1),
        .task = machine_task(stream->decoder.setup->machine, -1, queue->tid, ordinal),
        .cpu = queue->cpu,
        .epoch = stream->decoder.decoding->perf_habits ? buffer->number : 0,
    };
}

static enum decode_status decode(void *context, const struct decode_goal *goal)
{
    struct bts_stream *stream = context;
    struct flow_batch *batch = goal->batch;
    const struct aux_buffer *buffer = NULL;
    while (stream->offset < MIN(goal->end, stream->queue->size) &&
           batch->steps.count + batch->items.count * STEPS_PER_ITEM < goal->steps) {
        if (!buffer || stream->offset == buffer->offset + buffer->data.size)
            buffer = buffer_at(stream, stream->offset);
        if (stream->offset == buffer->offset) {
            if (!aux_buffer_follows_on(buffer, stream->decoder.decoding->perf_habits))
                bts_break(&stream->decoder, batch);
            enter_buffer(stream, buffer);
        }
        struct bytes record = bytes_from(buffer->data, stream->offset - buffer->offset, BTS_RECORD_SIZE);
        if (record.size == BTS_RECORD_SIZE)
            bts_decode(&stream->decoder, bts_record_at(record.data), batch);
        stream->offset += record.size;
    }
    return stream->offset == stream->queue->size ? DECODE_END : DECODE_MORE;
}

static void release(const void *context, uint64_t start, uint64_t end)
{
    const struct bts_stream *stream = context;
    aux_queue_release(stream->queue, stream->decoder.setup->recording, start, end);
}

/* Each record is a sync point. */
static uint64_t previous_sync(const void *stream, uint64_t offset)
{
    return offset - (offset - buffer_at(stream, offset)->offset) % BTS_RECORD_SIZE;
}

static uint64_t next_sync(const void *context, uint64_t offset)
{
    const struct bts_stream *stream = context;
    if (offset >= stream->queue->size)
        return stream->queue->size;
    const struct aux_buffer *buffer = buffer_at(stream, offset);
    uint64_t previous = previous_sync(stream, offset);
    return previous == offset ? offset : MIN(previous + BTS_RECORD_SIZE, buffer->offset + buffer->data.size);
}

static bool seek(void *context, UNUSED const void *model, uint64_t offset, UNUSED unsigned round)
{
    struct bts_stream *stream = context;
    stream->offset = offset;
    stream->decoder.ip = 0;
    enter_buffer(stream, buffer_at(stream, offset));
    return true;
}

static bool save(void *context, struct text *out)
{
    const struct bts_stream *stream = context;
    text_add(out, &stream->decoder.ip, sizeof(stream->decoder.ip));
    return true;
}

static const struct decoder_ops decoder_ops = {
    .create = create_stream,
    .destroy = free,
    .offset = offset_of,
    .decode = decode,
    .release = release,
    .next_sync = next_sync,
    .previous_sync = previous_sync,
    .seek = seek,
    .save = save,
};

static void record_error(const struct decoding *decoding, const struct record *record,
                         struct flow_batch *batch)
{
    static const struct gap_reason lost = {GAP_LOST, FULL_BUFFER_CAUSE, FULL_BUFFER_REMEDY, .perf_code = 9};
    trace_add_lost_data(decoding, record, &lost, batch);
}

static void list_records(struct bytes data, struct text *out)
{
    text_printf(out, ".\n. ... Intel BTS data: size %zu bytes\n", data.size);
    for (size_t start = 0; start < data.size; start += BTS_RECORD_SIZE) {
        size_t size = MIN(data.size - start, BTS_RECORD_SIZE);
        text_printf(out, ".  %08zx: ", start);
        for (size_t i = 0; i < size; i++)
            text_printf(out, " %02x", data.data[start + i]);
        if (size < BTS_RECORD_SIZE) {
            text_printf(out, "%*s Bad record!\n", (int)(BTS_RECORD_SIZE - size) * 3, "");
            break;
        }
        struct bts_record record = bts_record_at(data.data + start);
        text_printf(out, " %" PRIx64 " -> %" PRIx64 " %s\n", record.from, record.to,
                    record.flags & BTS_PREDICTED ? "pred" : "miss");
    }
}

static void dump(UNUSED const struct trace_source *source, const struct record *record, struct text *out)
{
    static const char *const labels[INFO_COUNT] = {"PMU Type",  "Time Shift",    "Time Muliplier",
                                                   "Time Zero", "Cap Time Zero", "Snapshot mode"};
    if (record->type == PERF_RECORD_AUXTRACE)
        list_records(record->payload, out);
    if (record->type != PERF_RECORD_AUXTRACE_INFO)
        return;
    struct auxtrace_info_record info = record_auxtrace_info(record);
    for (size_t i = 0; i < MIN(info.count, INFO_COUNT); i++)
        text_printf(out, "  %-19s%" PRIu64 "\n", labels[i], info.words[i]);
}

static void destroy(struct trace_source *source)
{
    struct bts_source *bts = from_source(source);
    aux_queues_free(&bts->queues);
    timeline_free(&bts->records);
    vec_free(&source->streams);
    free(bts);
}

struct error *bts_source_create(const struct trace_setup *setup, const struct record *record,
                                struct trace_source **result)
{
    static const struct trace_source_ops ops = {
        .observe = observe,
        .prepare = prepare,
        .open = open_decoding,
        .decoder = &decoder_ops,
        .record_order = record_order,
        .record_error = record_error,
        .dump = dump,
        .destroy = destroy,
    };
    struct auxtrace_info_record info = record_auxtrace_info(record);
    if (info.count < INFO_COUNT)
        return error_advise(error_new(ERROR_DAMAGED, "%s: the description of the Intel BTS trace is damaged",
                                      recording_name(setup->recording)),
                            "copy or record the file again");
    struct bts_source *bts = xcalloc(1, sizeof(*bts));
    bts->source = (struct trace_source){.ops = &ops, .setup = setup, .windowed = info.words[INFO_SNAPSHOTS]};
    bts->scale = tsc_scale_make(info.words[INFO_TIME_SHIFT], info.words[INFO_TIME_MULTIPLIER],
                                info.words[INFO_TIME_ZERO]);
    for (size_t i = recording_event_count(setup->recording); i-- > 0;)
        if (recording_event(setup->recording, i)->attr.type == info.words[INFO_PMU_TYPE])
            bts->source.traced_event = recording_event(setup->recording, i);
    *result = &bts->source;
    return NULL;
}
