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
    RECORDS_PER_BATCH = 1024,
    /* An order is the ordinal of a record, and in this many bits below it the number of a buffer. */
    BUFFER_BITS = 24,
};

struct bts_stream {
    const struct aux_queue *queue;
    struct bts_decoder decoder;
    uint64_t released;
};

struct bts_source {
    struct trace_source source;
    const struct trace_setup *setup;
    struct tsc_scale scale;
    bool snapshots;
    struct aux_queues queues;
    struct timeline records; /* the ordinal of the last record, by time in ticks */
    VEC(struct bts_stream) streams;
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
    const struct trace_setup *setup = bts->setup;
    aux_queues_finish(&bts->queues, bts->snapshots ? trim_overlap : NULL, NULL);
    vec_for_each (queue, &bts->queues.list) {
        if (setup->wants_stream && !setup->wants_stream(setup->context, -1, (*queue)->tid))
            continue;
        vec_push(&bts->streams, (struct bts_stream){*queue, {setup, &source->itrace}});
        vec_push(&source->streams, (struct trace_stream){.size = (*queue)->size});
    }
    return NULL;
}

static bool fill(struct trace_source *source, size_t index, struct flow_batch *batch)
{
    struct bts_source *bts = from_source(source);
    struct bts_stream *stream = &bts->streams.items[index];
    const struct aux_queue *queue = stream->queue;
    uint64_t *offset = &source->streams.items[index].decoded;
    if (*offset == queue->size)
        return false;
    aux_queue_release(queue, bts->setup->recording, &stream->released, *offset);

    const struct aux_buffer *buffer = &queue->buffers.items[aux_queue_buffer_at(queue, *offset)];
    size_t next = (size_t)(*offset - buffer->offset);
    if (!next) {
        uint64_t ordinal = buffer_place(bts, queue, buffer);
        uint64_t order = ordinal << BUFFER_BITS | MIN(buffer->number, (1U << BUFFER_BITS) - 1);
        const struct task *task = machine_task(bts->setup->machine, -1, queue->tid, ordinal);
        stream->decoder.place =
            (struct flow_item){.order = order, .task = task, .cpu = queue->cpu, .epoch = buffer->number};
        stream->decoder.ip = buffer->continues ? stream->decoder.ip : 0;
    }
    for (int i = 0; i < RECORDS_PER_BATCH && buffer->data.size - next >= BTS_RECORD_SIZE;
         i++, next += BTS_RECORD_SIZE)
        bts_decode(&stream->decoder, bts_record_at(buffer->data.data + next), batch);
    *offset = buffer->offset + (buffer->data.size - next < BTS_RECORD_SIZE ? buffer->data.size : next);
    return true;
}

static void record_error(const struct trace_source *source, const struct record *record,
                         struct flow_batch *batch)
{
    static const struct gap_reason lost = {GAP_LOST, FULL_BUFFER_CAUSE, FULL_BUFFER_REMEDY, .perf_code = 9};
    trace_add_lost_data(from_source(source)->setup, record, &lost, source->itrace.hide_lost, batch);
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
    vec_free(&bts->streams);
    vec_free(&source->streams);
    free(bts);
}

struct error *bts_source_create(const struct trace_setup *setup, const struct record *record,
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
    struct auxtrace_info_record info = record_auxtrace_info(record);
    if (info.count < INFO_COUNT)
        return error_advise(error_new(ERROR_DAMAGED, "%s: the description of the Intel BTS trace is damaged",
                                      recording_name(setup->recording)),
                            "copy or record the file again");
    struct itrace itrace = bts_itrace(setup);
    /* perf skips one branch more than it is told to. */
    itrace.skip += itrace.skip && itrace.skip < UINT64_MAX && !itrace.instructions;

    struct bts_source *bts = xcalloc(1, sizeof(*bts));
    bts->source = (struct trace_source){.ops = &ops, .itrace = itrace};
    bts->setup = setup;
    bts->scale = tsc_scale_make(info.words[INFO_TIME_SHIFT], info.words[INFO_TIME_MULTIPLIER],
                                info.words[INFO_TIME_ZERO]);
    bts->snapshots = info.words[INFO_SNAPSHOTS];
    for (size_t i = recording_event_count(setup->recording); i-- > 0;)
        if (recording_event(setup->recording, i)->attr.type == info.words[INFO_PMU_TYPE])
            bts->source.traced_event = recording_event(setup->recording, i);
    *result = &bts->source;
    return NULL;
}
