#include "decode/pt/stream.h"

#include "decode/pt/sync.h"

static void *create(const struct decoding *decoding, size_t stream)
{
    struct pt_trace *trace = decoding->state;
    struct pt_decoder *decoder = xmalloc(sizeof(*decoder));
    pt_decoder_init(decoder, trace, trace->source->streams.items[stream]);
    return decoder;
}

static void destroy(void *decoder)
{
    pt_decoder_free(decoder);
    free(decoder);
}

static uint64_t offset_of(const void *context)
{
    const struct pt_decoder *decoder = context;
    return pt_decoder_offset(decoder) - (decoder->state.tnt != PT_TNT_EMPTY);
}

static enum decode_status decode(void *context, const struct decode_goal *goal)
{
    struct pt_decoder *decoder = context;
    struct pt_state *state = &decoder->state;
    struct pt_lookup *lookup = &decoder->trace->lookups[goal->thread];
    if (state->sync == PT_CODE_MISSING && !goal->ahead) {
        decoder->batch = goal->batch;
        pt_resolve_missing_code(decoder);
        return DECODE_MORE;
    }
    if (decoder->guessed_phase) {
        pt_decode(decoder, lookup, goal->batch, goal->steps, pt_decoder_offset(decoder) + 1);
        if (state->tracing)
            state->context.phase = decoder->guessed_phase;
        decoder->guessed_phase = PT_PHASE_OFF;
    }
    pt_decode(decoder, lookup, goal->batch, goal->steps, goal->end);
    return state->sync == PT_FINISHED       ? DECODE_END
           : state->sync == PT_CODE_MISSING ? DECODE_WAITS
                                            : DECODE_MORE;
}

static void accept_batch(void *context, struct flow_batch *batch)
{
    const struct pt_decoder *decoder = context;
    pt_note_samples(decoder->trace->decoding->state, batch);
}

static void release(const void *context, uint64_t start, uint64_t end)
{
    const struct pt_decoder *decoder = context;
    aux_queue_release(decoder->queue, decoder->trace->setup->recording, start, end);
}

static uint64_t next_sync(const void *context, uint64_t offset)
{
    const struct pt_decoder *decoder = context;
    return pt_next_sync(decoder->queue, offset);
}

static uint64_t previous_sync(const void *context, uint64_t offset)
{
    const struct pt_decoder *decoder = context;
    return pt_previous_sync(decoder->queue, offset);
}

/* The epoch that a decoder is in at OFFSET, if it goes on from where DECODER is. */
static uint32_t epoch_at(const struct pt_decoder *decoder, uint64_t offset)
{
    for (size_t i = aux_queue_buffer_at(decoder->queue, offset);
         decoder->trace->decoding->perf_habits && i > decoder->state.buffer; i--)
        if (!decoder->queue->buffers.items[i].continues)
            return decoder->queue->buffers.items[i].number;
    return decoder->state.epoch;
}

static bool seek(void *context, const void *before, uint64_t offset, unsigned round)
{
    struct pt_decoder *decoder = context;
    const struct pt_decoder *model = before;
    if (model) {
        if (!model->state.context.sought)
            return false;
        /* What changes seldom is best guessed to stay as it is now. */
        __typeof__(decoder->calls) calls = decoder->calls;
        memcpy(decoder, model, sizeof(*decoder));
        decoder->calls = calls;
        decoder->calls.count = decoder->stale_calls = 0;
        decoder->ending = NULL;
    }
    decoder->state.epoch = epoch_at(decoder, offset);
    if (decoder->state.context.phase != PT_PHASE_OFF) {
        decoder->state.context.phase = PT_PHASE_NOT_TRACING;
        decoder->guessed_phase = round % 2 ? PT_PHASE_UNKNOWN : PT_PHASE_RUNNING;
    }
    pt_decoder_move(decoder, offset);
    return true;
}

static bool save(void *context, struct text *out)
{
    struct pt_decoder *decoder = context;
    pt_state_normalize(&decoder->state);
    text_add(out, &decoder->state, sizeof(decoder->state));
    text_add(out, &(uintptr_t){(uintptr_t)decoder->ending}, sizeof(uintptr_t));
    return !decoder->state.unbound && decoder->state.sync < PT_CODE_MISSING;
}

static void load(void *context, struct bytes saved)
{
    struct pt_decoder *decoder = context;
    memcpy(&decoder->state, saved.data, sizeof(decoder->state));
    memcpy(&decoder->ending, saved.data + sizeof(decoder->state), sizeof(uintptr_t));
}

const struct decoder_ops pt_decoder_ops = {
    .create = create,
    .destroy = destroy,
    .offset = offset_of,
    .decode = decode,
    .accept = accept_batch,
    .release = release,
    .next_sync = next_sync,
    .previous_sync = previous_sync,
    .seek = seek,
    .save = save,
    .load = load,
};
