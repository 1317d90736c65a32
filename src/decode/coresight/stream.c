#include "decode/coresight/stream.h"

#include "base/search.h"
#include "decode/coresight/follower.h"
#include "decode/coresight/frames.h"
#include "decode/coresight/opencsd.h"
#include "decode/coresight/waypoints.h"

enum {
    SLICE_SIZE = 16 * FRAME_SIZE, /* decoded between looks at how full the batch is */
    ITEM_WEIGHT = 2,
};

/* A trace unit that has appeared in this buffer. */
struct channel {
    const struct etm_config *etm;
    struct decoder *decoder;   /* NULL if its trace cannot be decoded */
    struct follower *follower; /* NULL if the decoder follows the code itself */
    struct cpu_decoder *cpu_decoder;
    bool active; /* it has appeared since the decoders were last finished */
};

struct stream {
    struct cs_trace *trace;
    const struct fragment_queue *queue;
    struct workspace work;
    size_t fragment, offset; /* what comes next */
    uint64_t position;       /* the same, counted through all fragments */
    unsigned trace_id;       /* in force at that offset */
    VEC(struct channel) channels;
    cpu_decoder_list cpu_decoders;
    struct cpu_decoder *last_cpu_decoder; /* to be fed */
    uint32_t routes[TRACE_ID_COUNT];      /* for this fragment: 1 + the index of each ID's channel, or 0 */
    bool guessing;                        /* it may be on any thread, and may have misread the frames */
    bool cold;                            /* it began in the middle, with no model */
    bool spoilt;                          /* it met trace for which it has no decoder while guessing */
};

static void *create(const struct decoding *decoding, size_t index)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));
    stream->trace = decoding->state;
    stream->queue = &stream->trace->queues[index];
    return stream;
}

static void destroy(void *context)
{
    struct stream *stream = context;
    vec_for_each (channel, &stream->channels) {
        decoder_destroy(channel->decoder);
        free(channel->follower);
    }
    vec_for_each (cpu_decoder, &stream->cpu_decoders)
        cpu_decoder_destroy(*cpu_decoder);
    vec_free(&stream->channels);
    vec_free(&stream->cpu_decoders);
    free(stream);
}

static bool follows_thread(const struct stream *stream)
{
    return stream->queue->cpu == -1;
}

static struct channel *find_channel(const struct stream *stream, const struct etm_config *etm)
{
    vec_for_each (channel, &stream->channels)
        if (channel->etm == etm)
            return channel;
    return NULL;
}

static struct channel *add_channel(struct stream *stream, const struct etm_config *etm)
{
    if (!stream->cpu_decoders.count || !follows_thread(stream)) {
        vec_push(&stream->cpu_decoders, cpu_decoder_create(stream->trace, &stream->cpu_decoders));
        (*vec_last(&stream->cpu_decoders))->builder.work = stream->work;
    }
    struct cpu_decoder *cpu_decoder = *vec_last(&stream->cpu_decoders);
    /* For a snapshot the reference is Arm's own lister, to the last instruction. */
    bool follows = follower_supports(etm) && !stream->trace->config.snapshot;
    struct follower *follower = follows ? follower_create(etm, cpu_decoder) : NULL;
    struct decoder_client client = follows ? follower_client(follower) : cpu_decoder_client(cpu_decoder);
    vec_push(&stream->channels,
             (struct channel){etm, decoder_create(etm, &client), follower, cpu_decoder, false});
    if (!vec_last(&stream->channels)->decoder)
        warnings_add(stream->trace->setup->warnings, WARNING_UNSUPPORTED,
                     "trace instructions only, without data or conditional instructions",
                     "%s: the trace of CPU %d is left out, as OpenCSD %s does not support its settings",
                     recording_name(stream->trace->setup->recording), etm->cpu, opencsd.get_version_str());
    return vec_last(&stream->channels);
}

/* The unit that wrote the bytes with TRACE_ID in FRAGMENT, or NULL. */
static const struct etm_config *etm_in_fragment(const struct coresight_config *config,
                                                const struct aux_fragment *fragment, unsigned trace_id)
{
    return fragment->raw ? config_raw_etm(config, fragment->cpu)
                         : config_framed_etm(config, fragment->cpu, trace_id);
}

static uint32_t route_to(const struct stream *stream, const struct channel *channel)
{
    return (uint32_t)(channel - stream->channels.items) + 1;
}

static const struct etm_config *routed_etm(const struct stream *stream, size_t trace_id)
{
    return stream->channels.items[stream->routes[trace_id] - 1].etm;
}

/* The channel for TRACE_ID in the present fragment, or NULL. */
static struct channel *route(struct stream *stream, unsigned trace_id)
{
    if (stream->routes[trace_id])
        return &stream->channels.items[stream->routes[trace_id] - 1];
    const struct cs_trace *trace = stream->trace;
    const struct aux_fragment *fragment = &stream->queue->fragments.items[stream->fragment];
    const struct etm_config *etm = etm_in_fragment(&trace->config, fragment, trace_id);
    struct channel *channel = find_channel(stream, etm);
    if (!channel && stream->guessing) {
        stream->spoilt = true;
        return NULL;
    }
    if (!etm) {
        /* In a snapshot it is software trace, or a source that has been complained about. */
        if (!trace->config.snapshot)
            warnings_add(trace->setup->warnings, WARNING_LEFT_OUT, NULL,
                         "%s: some trace is left out, as it comes from no CPU that the recording describes",
                         recording_name(trace->setup->recording));
        return NULL;
    }
    if (!channel)
        channel = add_channel(stream, etm);
    stream->routes[trace_id] = route_to(stream, channel);
    locator_begin(&channel->cpu_decoder->locator, fragment, etm->cpu,
                  follows_thread(stream) ? stream->queue->tid : -1);
    if (fragment->lost_before) {
        channel->cpu_decoder->etm = etm;
        cpu_decoder_add_gap(channel->cpu_decoder, CS_GAP_LOST, 0);
    }
    return channel;
}

/* What follows does not continue what came before; with LOST, because some trace is missing. */
static void finish_channels(struct stream *stream, bool lost)
{
    vec_for_each (channel, &stream->channels) {
        if (!channel->active)
            continue;
        struct cpu_decoder *cpu_decoder = channel->cpu_decoder;
        cpu_decoder->etm = channel->etm;
        cpu_decoder->draining = true;
        decoder_finish(channel->decoder);
        cpu_decoder->draining = channel->active = false;
        if (lost)
            cpu_decoder_add_gap(cpu_decoder, CS_GAP_LOST, 0);
        cpu_decoder_release(cpu_decoder);
    }
}

static void feed(void *context, unsigned trace_id, struct bytes data)
{
    struct stream *stream = context;
    if (trace_id == TRACE_ID_BARRIER) {
        finish_channels(stream, true);
        return;
    }
    struct channel *channel = route(stream, trace_id);
    if (!channel || !channel->decoder)
        return;
    /* Without times, the order of the bytes is the best there is. Runs are followed CPU by CPU anyway. */
    const struct cs_trace *trace = stream->trace;
    if (stream->last_cpu_decoder && stream->last_cpu_decoder != channel->cpu_decoder && !trace->timed &&
        !trace->decoding->wants_runs)
        builder_release(&stream->last_cpu_decoder->builder);
    stream->last_cpu_decoder = channel->cpu_decoder;
    channel->active = true;
    channel->cpu_decoder->etm = channel->etm;
    if (!decoder_feed(channel->decoder, data))
        cpu_decoder_add_gap(channel->cpu_decoder, CS_GAP_DAMAGE, 0);
}

static void decode_slice(struct stream *stream)
{
    const struct aux_fragment *fragment = &stream->queue->fragments.items[stream->fragment];
    struct bytes slice = {fragment->data.data + stream->offset,
                          MIN(fragment->data.size - stream->offset, SLICE_SIZE)};
    if (fragment->raw)
        feed(stream, TRACE_ID_NONE, slice);
    else
        frames_unpack(slice, &stream->trace_id, feed, stream);
    stream->offset += slice.size;
    stream->position += slice.size;
    if (stream->offset == fragment->data.size) {
        finish_channels(stream, fragment->lost_after);
        memset(stream->routes, 0, sizeof(stream->routes));
        stream->trace_id = TRACE_ID_NONE;
        stream->offset = 0;
        stream->fragment++;
    }
}

static void move_in(struct stream *stream, struct workspace work)
{
    stream->work = work;
    vec_for_each (cpu_decoder, &stream->cpu_decoders)
        (*cpu_decoder)->builder.work = work;
}

static enum decode_status decode(void *context, const struct decode_goal *goal)
{
    struct stream *stream = context;
    const struct flow_batch *batch = goal->batch;
    move_in(stream, (struct workspace){goal->batch, &stream->trace->waypoints[goal->thread]});
    while (stream->position < MIN(goal->end, stream->queue->size) &&
           batch->steps.count + batch->items.count * ITEM_WEIGHT < goal->steps)
        decode_slice(stream);
    if (stream->position < stream->queue->size)
        return DECODE_MORE;
    vec_for_each (cpu_decoder, &stream->cpu_decoders)
        builder_finish(&(*cpu_decoder)->builder);
    return DECODE_END;
}

static uint64_t offset_of(const void *context)
{
    const struct stream *stream = context;
    return stream->position;
}

/* perf has a stack of branches for each buffer, which holds nothing from before the trace last began. */
static void number_epochs(void *context, struct flow_batch *batch)
{
    const struct stream *stream = context;
    const struct cs_trace *trace = stream->trace;
    if (!trace->decoding->keeps_stacks || !builder_is_like_perf(trace->decoding))
        return;
    uint32_t *begun = &trace->epochs[stream->queue - trace->queues];
    vec_for_each (item, &batch->items) {
        item->epoch = (stream->queue->index << 20) + *begun;
        *begun += item->kind == FLOW_BRANCH && item->flags == (BRANCH_FLAG_BRANCH | BRANCH_FLAG_TRACE_BEGIN);
    }
}

/* The fragment that holds POSITION, which is less than the queue's size. */
static const struct aux_fragment *fragment_at(const struct stream *stream, uint64_t position)
{
    const struct aux_fragment *fragments = stream->queue->fragments.items;
    return &fragments[partition_point(i, stream->queue->fragments.count - 1,
                                      fragments[i + 1].position <= position)];
}

static void release(const void *context, uint64_t start, uint64_t end)
{
    const struct stream *stream = context;
    while (start < end) {
        const struct aux_fragment *fragment = fragment_at(stream, start);
        struct bytes part = bytes_from(fragment->data, start - fragment->position, end - start);
        recording_release(stream->trace->setup->recording, part);
        start += part.size;
    }
}

static uint64_t previous_slice(const void *stream, uint64_t position)
{
    return position - (position - fragment_at(stream, position)->position) % SLICE_SIZE;
}

static uint64_t next_slice(const void *context, uint64_t position)
{
    const struct stream *stream = context;
    if (position >= stream->queue->size)
        return stream->queue->size;
    const struct aux_fragment *fragment = fragment_at(stream, position);
    uint64_t previous = previous_slice(stream, position);
    return previous == position ? position
                                : MIN(previous + SLICE_SIZE, fragment->position + fragment->data.size);
}

/* False if it has met no trace yet, or some that cannot be decoded. */
static bool is_model(const struct stream *stream)
{
    vec_for_each (channel, &stream->channels)
        if (!channel->decoder)
            return false;
    return stream->channels.count;
}

/* Guesses that all but the path is as it is in MODEL. */
static void imitate(struct stream *stream, const struct stream *model)
{
    struct flow_batch rubbish = {0};
    move_in(stream, (struct workspace){&rubbish, stream->trace->waypoints});
    finish_channels(stream, false);
    flow_batch_free(&rubbish);
    stream->last_cpu_decoder = NULL;
    memset(stream->routes, 0, sizeof(stream->routes));
    vec_for_each (known, &model->channels) {
        struct channel *channel = find_channel(stream, known->etm);
        if (!channel)
            channel = add_channel(stream, known->etm);
        cpu_decoder_copy(channel->cpu_decoder, known->cpu_decoder);
        if (known->cpu_decoder == model->last_cpu_decoder)
            stream->last_cpu_decoder = channel->cpu_decoder;
    }
    if (stream->offset)
        stream->trace_id = model->trace_id;
    for (size_t id = 0; stream->fragment == model->fragment && id < TRACE_ID_COUNT; id++)
        if (model->routes[id])
            stream->routes[id] = route_to(stream, find_channel(stream, routed_etm(model, id)));
    stream->guessing = true;
    stream->spoilt = false;
}

/* False if a CPU that is silent for long could hold back something that no decoder in the middle knows of. */
static bool can_start_cold(const struct stream *stream)
{
    const struct coresight_config *config = &stream->trace->config;
    if (config->snapshot)
        return false;
    if (follows_thread(stream))
        return true;
    const struct aux_fragment *first = stream->queue->fragments.items;
    vec_for_each (fragment, &stream->queue->fragments)
        if (fragment->raw != first->raw || fragment->cpu != first->cpu)
            return false;
    size_t units = 0;
    for (unsigned id = 1; !first->raw && id < TRACE_ID_COUNT; id++)
        units += config_framed_etm(config, first->cpu, id) != NULL;
    return units <= 1;
}

static bool seek(void *context, const void *model, uint64_t position, UNUSED unsigned round)
{
    struct stream *stream = context;
    if (!(model ? is_model(model) : can_start_cold(stream)))
        return false;
    const struct aux_fragment *fragment = fragment_at(stream, position);
    stream->fragment = (size_t)(fragment - stream->queue->fragments.items);
    stream->offset = (size_t)(position - fragment->position);
    stream->position = position;
    stream->trace_id = TRACE_ID_NONE;
    stream->cold = !model;
    if (model)
        imitate(stream, model);
    return true;
}

static bool confirm(void *context, struct text *guess, UNUSED const void *before, struct bytes truth)
{
    struct stream *stream = context;
    stream->guessing = false;
    return !stream->spoilt && guess->size && bytes_equal(text_bytes(guess), truth);
}

static bool describe(void *context, struct text *out)
{
    const struct stream *stream = context;
    bool whole = true;
    DESCRIBE(out, stream->position, stream->trace_id, stream->cpu_decoders.count);
    for (size_t id = 0; id < TRACE_ID_COUNT; id++)
        if (stream->routes[id])
            DESCRIBE(out, id, (uintptr_t)routed_etm(stream, id));
    vec_for_each (channel, &stream->channels) {
        if (!channel->active)
            continue;
        DESCRIBE(out, (uintptr_t)channel->etm);
        whole &= channel->follower ? follower_describe(channel->follower, out)
                                   : decoder_describe(channel->decoder, out);
    }
    vec_for_each (cpu_decoder, &stream->cpu_decoders) {
        DESCRIBE(out, *cpu_decoder == stream->last_cpu_decoder);
        cpu_decoder_describe(*cpu_decoder, out);
        whole &= !stream->cold || !stream->trace->timed || (*cpu_decoder)->clock.now;
    }
    return whole;
}

const struct decoder_ops cs_decoder_ops = {
    .create = create,
    .destroy = destroy,
    .offset = offset_of,
    .decode = decode,
    .accept = number_epochs,
    .release = release,
    .next_sync = next_slice,
    .previous_sync = previous_slice,
    .seek = seek,
    .save = describe,
    .confirm = confirm,
};

void fragment_dump(const struct coresight_config *config, const struct aux_fragment *fragment,
                   struct text *out)
{
    const struct etm_config *etms[TRACE_ID_COUNT];
    size_t count = 0;
    for (unsigned trace_id = 1; trace_id < (fragment->raw ? 2 : TRACE_ID_COUNT); trace_id++)
        if ((etms[count] = etm_in_fragment(config, fragment, trace_id)))
            count++;
    text_printf(out, "\n. ... CoreSight %s Trace data: size %#zx bytes\n",
                decoder_name(count ? etms[count - 1] : config->etms.items), fragment->data.size);
    if (count)
        decoder_list_packets(etms, count, fragment, out);
}
