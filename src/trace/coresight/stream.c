#include "trace/coresight/stream.h"

#include "trace/coresight/follower.h"
#include "trace/coresight/frames.h"

enum {
    SLICE_SIZE = 16 * FRAME_SIZE, /* decoded between looks at how full the batch is */
    ITEM_WEIGHT = 2,
};

/* A trace unit that has appeared in this buffer. */
struct channel {
    const struct trace_unit *unit;
    struct decoder *decoder;   /* NULL if its trace cannot be decoded */
    struct follower *follower; /* NULL if the decoder follows the code itself */
    struct lane *lane;
    bool active; /* it has appeared since the decoders were last finished */
};

struct stream {
    struct session *session;
    const struct piece_queue *queue;
    struct workspace work;
    size_t piece, offset; /* what comes next */
    uint64_t position;    /* the same, counted through all pieces */
    unsigned trace_id;    /* in force at that offset */
    VEC(struct channel) channels;
    VEC(struct lane *) lanes;
    struct lane *last_lane;          /* to be fed */
    uint32_t routes[TRACE_ID_COUNT]; /* for this piece: 1 + the index of each ID's channel, or 0 */
    bool guessing;                   /* it may be on any thread, and may have misread the frames */
    bool spoilt;                     /* it met trace for which it has no decoder while guessing */
};

struct stream *stream_create(struct session *session, const struct piece_queue *queue)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));
    stream->session = session;
    stream->queue = queue;
    return stream;
}

void stream_destroy(struct stream *stream)
{
    vec_for_each (channel, &stream->channels) {
        decoder_destroy(channel->decoder);
        free(channel->follower);
    }
    vec_for_each (lane, &stream->lanes)
        lane_destroy(*lane);
    vec_free(&stream->channels);
    vec_free(&stream->lanes);
    free(stream);
}

static bool follows_thread(const struct stream *stream)
{
    return stream->queue->cpu == -1;
}

static struct channel *find_channel(const struct stream *stream, const struct trace_unit *unit)
{
    vec_for_each (channel, &stream->channels)
        if (channel->unit == unit)
            return channel;
    return NULL;
}

static struct channel *add_channel(struct stream *stream, const struct trace_unit *unit)
{
    if (!stream->lanes.count || !follows_thread(stream)) {
        vec_push(&stream->lanes, lane_create(stream->session));
        (*vec_last(&stream->lanes))->builder.work = stream->work;
    }
    struct lane *lane = *vec_last(&stream->lanes);
    /* For a snapshot the reference is Arm's own lister, to the last instruction. */
    bool follows = follower_supports(unit) && !stream->session->config.snapshot;
    struct follower *follower = follows ? follower_create(unit, lane) : NULL;
    struct decoder_client client = follows ? follower_client(follower) : lane_client(lane);
    vec_push(&stream->channels, (struct channel){unit, decoder_create(unit, &client), follower, lane, false});
    if (!vec_last(&stream->channels)->decoder)
        notes_add(stream->session->setup.notes,
                  "%s: the trace of CPU %d is left out, as OpenCSD %s does not support its settings; trace "
                  "instructions only, without data or conditional instructions",
                  recording_name(stream->session->setup.recording), unit->cpu, ocsd_get_version_str());
    return vec_last(&stream->channels);
}

/* The unit that wrote the bytes with TRACE_ID in PIECE, or NULL. */
static const struct trace_unit *unit_in_piece(const struct coresight_config *config,
                                              const struct piece *piece, unsigned trace_id)
{
    return piece->raw ? config_raw_unit(config, piece->cpu)
                      : config_framed_unit(config, piece->cpu, trace_id);
}

/* The channel for TRACE_ID in the present piece, or NULL. */
static struct channel *route(struct stream *stream, unsigned trace_id)
{
    if (stream->routes[trace_id])
        return &stream->channels.items[stream->routes[trace_id] - 1];
    const struct session *session = stream->session;
    const struct piece *piece = &stream->queue->pieces.items[stream->piece];
    const struct trace_unit *unit = unit_in_piece(&session->config, piece, trace_id);
    struct channel *channel = find_channel(stream, unit);
    if (!channel && stream->guessing) {
        stream->spoilt = true;
        return NULL;
    }
    if (!unit) {
        /* In a snapshot it is software trace, or a source that has been complained about. */
        if (!session->config.snapshot)
            notes_add(session->setup.notes,
                      "%s: some trace is left out, as it comes from no CPU that the "
                      "recording describes",
                      recording_name(session->setup.recording));
        return NULL;
    }
    if (!channel)
        channel = add_channel(stream, unit);
    stream->routes[trace_id] = (uint32_t)(channel - stream->channels.items) + 1;
    locator_begin(&channel->lane->locator, piece, unit->cpu,
                  follows_thread(stream) ? stream->queue->tid : -1);
    return channel;
}

/* What follows does not continue what came before; with LOST, because some trace is missing. */
static void finish_channels(struct stream *stream, bool lost)
{
    vec_for_each (channel, &stream->channels) {
        if (!channel->active)
            continue;
        struct lane *lane = channel->lane;
        lane->unit = channel->unit;
        lane->draining = true;
        decoder_finish(channel->decoder);
        lane->draining = channel->active = false;
        if (lost)
            lane_add_gap(lane, GAP_LOST, 0);
        lane_release(lane);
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
    const struct session *session = stream->session;
    if (stream->last_lane && stream->last_lane != channel->lane && !session->timed &&
        !session->setup.wants_runs)
        builder_release(&stream->last_lane->builder);
    stream->last_lane = channel->lane;
    channel->active = true;
    channel->lane->unit = channel->unit;
    if (!decoder_feed(channel->decoder, data))
        lane_add_gap(channel->lane, GAP_DAMAGE, 0);
}

static void decode_slice(struct stream *stream)
{
    const struct piece *piece = &stream->queue->pieces.items[stream->piece];
    struct bytes slice = {piece->data.data + stream->offset,
                          MIN(piece->data.size - stream->offset, SLICE_SIZE)};
    if (piece->raw)
        feed(stream, TRACE_ID_NONE, slice);
    else
        frames_unpack(slice, &stream->trace_id, feed, stream);
    stream->offset += slice.size;
    stream->position += slice.size;
    if (stream->offset == piece->data.size) {
        finish_channels(stream, piece->lost_after);
        memset(stream->routes, 0, sizeof(stream->routes));
        stream->trace_id = TRACE_ID_NONE;
        stream->offset = 0;
        stream->piece++;
    }
}

static void move_in(struct stream *stream, struct workspace work)
{
    stream->work = work;
    vec_for_each (lane, &stream->lanes)
        (*lane)->builder.work = work;
}

void stream_decode(struct stream *stream, struct workspace work, uint64_t end, size_t limit)
{
    move_in(stream, work);
    while (stream->position < end && stream->piece < stream->queue->pieces.count &&
           work.batch->steps.count + work.batch->items.count * ITEM_WEIGHT < limit)
        decode_slice(stream);
}

void stream_finish(struct stream *stream, struct workspace work)
{
    move_in(stream, work);
    vec_for_each (lane, &stream->lanes)
        builder_finish(&(*lane)->builder);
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

/* Puts STREAM at the last slice that starts by POSITION. A piece starts with no trace ID in force. */
static void move_on(struct stream *stream, const struct stream *from, uint64_t position)
{
    const struct piece *pieces = stream->queue->pieces.items;
    uint64_t start = from->position - from->offset;
    for (stream->piece = from->piece; position - start >= pieces[stream->piece].data.size; stream->piece++)
        start += pieces[stream->piece].data.size;
    stream->offset = (size_t)(position - start) / SLICE_SIZE * SLICE_SIZE;
    stream->position = start + stream->offset;
    stream->trace_id = stream->offset ? from->trace_id : TRACE_ID_NONE;
    if (stream->piece == from->piece)
        memcpy(stream->routes, from->routes, sizeof(stream->routes));
    else
        memset(stream->routes, 0, sizeof(stream->routes));
}

void stream_guess(struct stream *stream, const struct stream *from, uint64_t position, struct workspace work)
{
    move_in(stream, work);
    finish_channels(stream, false);
    stream->last_lane = NULL;
    for (size_t i = 0; i < from->channels.count; i++) {
        const struct channel *model = &from->channels.items[i];
        if (i == stream->channels.count)
            add_channel(stream, model->unit);
        struct channel *channel = &stream->channels.items[i];
        lane_copy(channel->lane, model->lane);
        follower_restart_like(channel->follower, model->follower);
        if (model->lane == from->last_lane)
            stream->last_lane = channel->lane;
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
        DESCRIBE(out, channel->active, channel->lane == stream->last_lane);
        whole &= (channel->follower && follower_describe(channel->follower, out)) || !channel->active;
    }
    vec_for_each (lane, &stream->lanes)
        lane_describe(*lane, out);
    return whole;
}

void piece_dump(const struct coresight_config *config, const struct piece *piece, struct text *out)
{
    const struct trace_unit *units[TRACE_ID_COUNT];
    size_t count = 0;
    for (unsigned trace_id = 1; trace_id < (piece->raw ? 2 : TRACE_ID_COUNT); trace_id++)
        if ((units[count] = unit_in_piece(config, piece, trace_id)))
            count++;
    text_printf(out, "\n. ... CoreSight %s Trace data: size %#zx bytes\n",
                decoder_name(count ? units[count - 1] : config->units.items), piece->data.size);
    if (count)
        decoder_list_packets(units, count, piece, out);
}
