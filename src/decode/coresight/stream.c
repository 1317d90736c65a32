#include "decode/coresight/stream.h"

#include "decode/coresight/follower.h"
#include "decode/coresight/frames.h"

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
    VEC(struct cpu_decoder *) cpu_decoders;
    struct cpu_decoder *last_cpu_decoder; /* to be fed */
    uint32_t routes[TRACE_ID_COUNT];      /* for this fragment: 1 + the index of each ID's channel, or 0 */
    bool guessing;                        /* it may be on any thread, and may have misread the frames */
    bool spoilt;                          /* it met trace for which it has no decoder while guessing */
};

struct stream *stream_create(struct cs_trace *trace, const struct fragment_queue *queue)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));
    stream->trace = trace;
    stream->queue = queue;
    return stream;
}

void stream_destroy(struct stream *stream)
{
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
        vec_push(&stream->cpu_decoders, cpu_decoder_create(stream->trace));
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
        warnings_add(stream->trace->setup.warnings, WARNING_UNSUPPORTED,
                     "trace instructions only, without data or conditional instructions",
                     "%s: the trace of CPU %d is left out, as OpenCSD %s does not support its settings",
                     recording_name(stream->trace->setup.recording), etm->cpu, ocsd_get_version_str());
    return vec_last(&stream->channels);
}

/* The unit that wrote the bytes with TRACE_ID in FRAGMENT, or NULL. */
static const struct etm_config *etm_in_fragment(const struct coresight_config *config,
                                                const struct aux_fragment *fragment, unsigned trace_id)
{
    return fragment->raw ? config_raw_etm(config, fragment->cpu)
                         : config_framed_etm(config, fragment->cpu, trace_id);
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
            warnings_add(trace->setup.warnings, WARNING_LEFT_OUT, NULL,
                         "%s: some trace is left out, as it comes from no CPU that the recording describes",
                         recording_name(trace->setup.recording));
        return NULL;
    }
    if (!channel)
        channel = add_channel(stream, etm);
    stream->routes[trace_id] = (uint32_t)(channel - stream->channels.items) + 1;
    locator_begin(&channel->cpu_decoder->locator, fragment, etm->cpu,
                  follows_thread(stream) ? stream->queue->tid : -1);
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
        !trace->setup.wants_runs)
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

void stream_decode(struct stream *stream, struct workspace work, uint64_t end, size_t limit)
{
    move_in(stream, work);
    while (stream->position < end && stream->fragment < stream->queue->fragments.count &&
           work.batch->steps.count + work.batch->items.count * ITEM_WEIGHT < limit)
        decode_slice(stream);
}

void stream_finish(struct stream *stream, struct workspace work)
{
    move_in(stream, work);
    vec_for_each (cpu_decoder, &stream->cpu_decoders)
        builder_finish(&(*cpu_decoder)->builder);
}

uint64_t stream_position(const struct stream *stream)
{
    return stream->position;
}

bool stream_is_describable(const struct stream *stream)
{
    vec_for_each (channel, &stream->channels)
        if (!channel->follower || !channel->decoder)
            return false;
    return stream->channels.count;
}

/* Puts STREAM at the last slice that starts by POSITION. A fragment starts with no trace ID in force. */
static void move_on(struct stream *stream, const struct stream *from, uint64_t position)
{
    const struct aux_fragment *fragments = stream->queue->fragments.items;
    uint64_t start = from->position - from->offset;
    for (stream->fragment = from->fragment; position - start >= fragments[stream->fragment].data.size;
         stream->fragment++)
        start += fragments[stream->fragment].data.size;
    stream->offset = (size_t)(position - start) / SLICE_SIZE * SLICE_SIZE;
    stream->position = start + stream->offset;
    stream->trace_id = stream->offset ? from->trace_id : TRACE_ID_NONE;
    if (stream->fragment == from->fragment)
        memcpy(stream->routes, from->routes, sizeof(stream->routes));
    else
        memset(stream->routes, 0, sizeof(stream->routes));
}

void stream_guess(struct stream *stream, const struct stream *from, uint64_t position, struct workspace work)
{
    move_in(stream, work);
    finish_channels(stream, false);
    stream->last_cpu_decoder = NULL;
    for (size_t i = 0; i < from->channels.count; i++) {
        const struct channel *model = &from->channels.items[i];
        if (i == stream->channels.count)
            add_channel(stream, model->etm);
        struct channel *channel = &stream->channels.items[i];
        cpu_decoder_copy(channel->cpu_decoder, model->cpu_decoder);
        follower_restart_like(channel->follower, model->follower);
        if (model->cpu_decoder == from->last_cpu_decoder)
            stream->last_cpu_decoder = channel->cpu_decoder;
    }
    move_on(stream, from, position);
    stream->guessing = true;
    stream->spoilt = false;
}

bool stream_confirm(struct stream *stream)
{
    stream->guessing = false;
    return !stream->spoilt;
}

bool stream_describe(const struct stream *stream, struct text *out)
{
    bool whole = true;
    DESCRIBE(out, stream->position, stream->trace_id, stream->channels.count);
    text_add(out, stream->routes, sizeof(stream->routes));
    vec_for_each (channel, &stream->channels) {
        DESCRIBE(out, channel->active, channel->cpu_decoder == stream->last_cpu_decoder);
        whole &= (channel->follower && follower_describe(channel->follower, out)) || !channel->active;
    }
    vec_for_each (cpu_decoder, &stream->cpu_decoders)
        cpu_decoder_describe(*cpu_decoder, out);
    return whole;
}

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
