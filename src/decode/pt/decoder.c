/* The decoder's main loop, and its place in the stream's buffers. */
#include "decode/pt/decoder.h"

#include "decode/pt/scan.h"
#include "decode/pt/sync.h"
#include "decode/pt/timing.h"

enum {
    STEPS_PER_ITEM = 4, /* what an item counts for, toward the size of a batch */
};

static const struct aux_buffer *current_buffer(const struct pt_decoder *decoder)
{
    return &decoder->queue->buffers.items[decoder->state.buffer];
}

static void enter_buffer(struct pt_decoder *decoder, size_t index)
{
    struct pt_state *state = &decoder->state;
    const struct pt_config *config = &decoder->trace->config;
    state->buffer = index;
    const struct aux_buffer *buffer = current_buffer(decoder);
    state->cursor.next = buffer->data.data;
    state->cursor.end = buffer->data.data + buffer->data.size;
    state->clock.reference = buffer->reference;
    if (!buffer->continues && decoder->trace->decoding->perf_habits)
        state->epoch = buffer->number;
    if (config->sampled && !config->timed) {
        state->context.order = buffer->ordinal - 1;
        state->context.pid = buffer->pid;
        state->context.tid = buffer->tid;
        pt_context_refresh(decoder);
    }
}

static void lose_sync(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    state->sync = PT_SEEKING_PSB;
    state->tnt = PT_TNT_EMPTY;
    state->clock.now = 0;
    state->clock.aligned = false;
    decoder->run_open = false;
}

void pt_decoder_init(struct pt_decoder *decoder, const struct pt_trace *trace, const struct aux_queue *queue)
{
    /* States are compared as bytes, so their padding must be zero too. */
    memset(decoder, 0, sizeof(*decoder));
    decoder->trace = trace;
    decoder->queue = queue;
    decoder->cpu =
        hashmap_get(&trace->source->cpus, (uint32_t)(trace->config.per_cpu ? queue->cpu : queue->tid));
    struct pt_context *context = &decoder->state.context;
    context->pid = context->announced_tid = -1;
    context->tid = trace->config.switch_records ? -1 : queue->tid;
    context->phase = trace->plan.switch_address ? PT_PHASE_NOT_TRACING : PT_PHASE_OFF;
    if (!trace->config.timed) {
        context->started = context->visible = context->sought = true;
        context->order = trace->config.sampled ? 0 : aux_queue_exit(&trace->source->queues, queue) - 1;
    }
    pt_context_refresh(decoder);
    enter_buffer(decoder, 0);
    lose_sync(decoder);
}

void pt_decoder_free(struct pt_decoder *decoder)
{
    vec_free(&decoder->calls);
    vec_free(&decoder->tally_log);
    pt_sample_log_free(&decoder->sample_log);
}

void pt_decoder_move(struct pt_decoder *decoder, uint64_t offset)
{
    enter_buffer(decoder, aux_queue_buffer_at(decoder->queue, offset));
    decoder->state.cursor.next += offset - current_buffer(decoder)->offset;
    decoder->state.psb_offset = offset;
    lose_sync(decoder);
}

uint64_t pt_decoder_offset(const struct pt_decoder *decoder)
{
    const struct aux_buffer *buffer = current_buffer(decoder);
    return buffer->offset + (uint64_t)(decoder->state.cursor.next - buffer->data.data);
}

/* Goes on to the next buffer. False if the trace ends or breaks off here. */
static bool next_buffer(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (state->buffer + 1 == decoder->queue->buffers.count) {
        if (!state->context.started)
            pt_add_quiet_gap(decoder, PT_GAP_NO_TIME);
        state->sync = PT_FINISHED;
        return false;
    }
    bool follows_on =
        aux_buffer_follows_on(current_buffer(decoder) + 1, decoder->trace->decoding->perf_habits);
    if (!follows_on)
        pt_add_break(decoder);
    enter_buffer(decoder, state->buffer + 1);
    if (!follows_on)
        lose_sync(decoder);
    return follows_on;
}

struct pt_packet pt_take_packet(struct pt_decoder *decoder)
{
    struct pt_packet packet;
    do {
        packet = pt_next_packet(&decoder->state.cursor);
    } while (packet.type == PT_END && next_buffer(decoder));
    if (packet.type == PT_BAD) {
        decoder->state.in_transaction = decoder->state.clock.aligned = false;
        pt_fail(decoder, PT_GAP_BAD_PACKET, PT_SEEKING_PSB);
        packet.type = PT_END;
    }
    if (!(PT_TYPE_BIT(packet.type) & PT_TIMING_TYPES))
        decoder->state.after_cyc = false;
    return packet;
}

struct pt_packet pt_peek_packet(const struct pt_decoder *decoder, uint64_t ignored)
{
    struct pt_cursor ahead = decoder->state.cursor;
    const struct aux_buffer *buffer = current_buffer(decoder);
    for (;;) {
        struct pt_packet packet = pt_next_packet(&ahead);
        if (packet.type == PT_END && buffer != vec_last(&decoder->queue->buffers) &&
            aux_buffer_follows_on(++buffer, decoder->trace->decoding->perf_habits))
            ahead = (struct pt_cursor){buffer->data.data, buffer->data.data + buffer->data.size};
        else if (!(PT_TYPE_BIT(packet.type) & ignored))
            return packet;
    }
}

/* Takes one step toward the next PSB, so that the main loop can stop just before it. */
static void seek_psb(struct pt_decoder *decoder)
{
    struct pt_cursor *cursor = &decoder->state.cursor;
    const uint8_t *psb = pt_find_psb(cursor->next, cursor->end);
    if (cursor->next == cursor->end) {
        next_buffer(decoder);
    } else if (psb != cursor->next) {
        cursor->next = psb;
    } else if (decoder->state.sync == PT_SEEKING_PSB) {
        pt_take_packet(decoder);
        pt_on_first_psb(decoder);
    } else {
        struct pt_packet packet = pt_take_packet(decoder);
        pt_on_packet_ip_only(decoder, &packet);
    }
}

/* Skips to the last PSB before the range of time that is wanted next. */
static void seek_range(struct pt_decoder *decoder)
{
    const struct decoding *decoding = decoder->trace->decoding;
    struct pt_state *state = &decoder->state;
    state->context.sought = true;
    if (!decoding->range_count || decoder->trace->plan.hides)
        return;
    uint64_t offset = pt_last_sync_before(decoder->queue, &decoder->trace->config, pt_decoder_offset(decoder),
                                          decoding->ranges[state->context.range].start);
    if (offset == UINT64_MAX)
        return;
    if (state->context.phase != PT_PHASE_OFF)
        pt_context_settle_switch(decoder, PT_PHASE_NOT_TRACING);
    /* Like perf, keep call stacks across CPUs from here on. */
    if (aux_queue_buffer_at(decoder->queue, offset) != state->buffer)
        state->epoch = 0;
    pt_decoder_move(decoder, offset);
}

/* If the way to a TIP packet's branch is lost, its target still holds: the packet, at START, is read again.
 */
static void follow_packet(struct pt_decoder *decoder, const struct pt_packet *packet, const uint8_t *start)
{
    struct pt_state *state = &decoder->state;
    pt_on_packet(decoder, packet);
    if (UNLIKELY(state->sync != PT_SYNCED) && packet->type == PT_TIP && packet->detail != PT_IP_SUPPRESSED &&
        !decoder->trace->decoding->perf_habits && pt_has_code(decoder, state->last_ip))
        state->cursor.next = start;
}

static void decode_some(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    unsigned quick = decoder->trace->plan.ip_only;
    if (UNLIKELY(!state->context.sought)) {
        seek_range(decoder);
    } else if (state->sync == PT_SEEKING_PSB || quick > 1) {
        seek_psb(decoder);
    } else if (state->tnt != PT_TNT_EMPTY) {
        pt_walk_tnt_bit(decoder);
    } else {
        pt_expect_packet(decoder);
        const uint8_t *start = state->cursor.next;
        struct pt_packet packet = pt_take_packet(decoder);
        if (packet.type == PT_END)
            return;
        if (state->sync == PT_SEEKING_IP)
            pt_on_packet_while_lost(decoder, &packet);
        else if (quick)
            pt_on_packet_ip_only(decoder, &packet);
        else
            follow_packet(decoder, &packet, start);
    }
}

/* Padding is passed over here, so that the offset is that of the next packet. */
static bool is_at(struct pt_decoder *decoder, uint64_t offset)
{
    struct pt_state *state = &decoder->state;
    struct pt_cursor *cursor = &state->cursor;
    if (state->tnt != PT_TNT_EMPTY)
        return false;
    if (cursor->next < cursor->end && !*cursor->next)
        cursor->next = pt_skip_padding(cursor->next, cursor->end);
    if (UNLIKELY(cursor->next == cursor->end) && state->buffer + 1 < decoder->queue->buffers.count)
        next_buffer(decoder);
    return pt_decoder_offset(decoder) >= offset;
}

static void decode_fast(struct pt_decoder *decoder, uint64_t offset)
{
    const struct pt_state *state = &decoder->state;
    uint64_t here = pt_decoder_offset(decoder), left = (uint64_t)(state->cursor.end - state->cursor.next);
    if (state->sync != PT_SEEKING_PSB && state->context.sought && decoder->trace->plan.ip_only < 2 &&
        left >= PT_LONGEST_IP_PACKET && here < offset)
        pt_decode_fast(decoder, state->cursor.next + MIN(offset - here, left - (PT_LONGEST_IP_PACKET - 1)));
}

void pt_decode(struct pt_decoder *decoder, struct pt_lookup *lookup, struct flow_batch *batch, size_t steps,
               uint64_t offset)
{
    struct pt_state *state = &decoder->state;
    decoder->batch = batch;
    decoder->lookup = lookup;
    decoder->run_open = false;
    while (state->sync < PT_CODE_MISSING &&
           batch->steps.count + batch->items.count * STEPS_PER_ITEM < steps) {
        decode_fast(decoder, offset);
        if (is_at(decoder, offset))
            break;
        decode_some(decoder);
        if (UNLIKELY(state->context.range && state->context.range == decoder->trace->decoding->range_count))
            state->sync = PT_FINISHED;
    }
}
