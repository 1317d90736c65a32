#include "decode/pt/stream.h"

#include "decode/pt/scan.h"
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
    if (decoder->has_moved) {
        bool period_ran = state->period_running;
        pt_decode(decoder, lookup, goal->batch, goal->steps, pt_decoder_offset(decoder) + 1);
        if (state->tracing && decoder->guessed_phase)
            state->context.phase = decoder->guessed_phase;
        pt_join_period(decoder, period_ran && state->tracing);
        decoder->guessed_phase = PT_PHASE_OFF;
        decoder->has_moved = false;
    }
    pt_decode(decoder, lookup, goal->batch, goal->steps, goal->end);
    return state->sync == PT_FINISHED       ? DECODE_END
           : state->sync == PT_CODE_MISSING ? DECODE_WAITS
                                            : DECODE_MORE;
}

static void accept_batch(void *context, struct flow_batch *batch)
{
    struct pt_decoder *decoder = context;
    vec_for_each (entry, &decoder->tally_log)
        pt_tally_apply(&decoder->tally, entry, &decoder->trace->config, batch);
    decoder->tally_log.count = 0;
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
        memcpy(&decoder->state, &model->state, sizeof(decoder->state));
        decoder->payloads = model->payloads;
        decoder->calls.count = decoder->stale_calls = 0;
        decoder->ending = NULL;
        decoder->is_ahead = true;
        decoder->defers_samples = decoder->trace->plan.defers_samples;
    }
    decoder->state.epoch = epoch_at(decoder, offset);
    if (decoder->state.context.phase != PT_PHASE_OFF) {
        decoder->state.context.phase = PT_PHASE_NOT_TRACING;
        decoder->guessed_phase = model ? PT_PHASE_GUESSED : round % 2 ? PT_PHASE_UNKNOWN : PT_PHASE_RUNNING;
    }
    pt_decoder_move(decoder, offset);
    decoder->has_moved = true;
    return true;
}

/* Makes the counts of instructions relative, so that they no longer depend on where decoding began. */
static void count_from_here(struct pt_decoder *decoder)
{
    struct pt_state *state = &decoder->state;
    if (decoder->is_ahead) {
        decoder->tally_log.count = decoder->uncounted_cycles = 0;
        decoder->guess_mattered = false;
    }
    if (decoder->defers_samples)
        pt_log_restart(decoder);
    pt_tally_rebase(&decoder->tally, state->instructions);
    decoder->last_sample -= state->instructions;
    state->clock_mark -= state->instructions;
    state->reached_mark -= state->instructions;
    state->instructions = 0;
}

static bool is_within_event(const struct pt_decoder *decoder)
{
    for (size_t group = 0; group < PT_PEBS_GROUPS; group++)
        if (decoder->payloads.pebs_present[group])
            return true;
    return decoder->state.unbound || decoder->payloads.event_data_count || decoder->state.cursor.item_size;
}

static bool save(void *context, struct text *out)
{
    struct pt_decoder *decoder = context;
    count_from_here(decoder);
    text_add(out, &decoder->state, sizeof(decoder->state));
    text_add(out, &(uintptr_t){(uintptr_t)decoder->ending}, sizeof(uintptr_t));
    const struct pt_cursor *cursor = &decoder->state.cursor;
    if (cursor->end - cursor->next < PT_PSB_SIZE || !pt_is_psb(cursor->next)) {
        text_add(out, &decoder->stale_calls, sizeof(decoder->stale_calls));
        vec_for_each (call, &decoder->calls)
            text_add(out, &(uint64_t){step_end(*call)}, sizeof(uint64_t));
    }
    return !is_within_event(decoder) && decoder->state.sync < PT_CODE_MISSING;
}

static bool confirm(void *context, struct text *guess, const void *predecessor, struct bytes truth)
{
    struct pt_decoder *decoder = context;
    const struct pt_decoder *before = predecessor;
    if (!guess->size)
        return false;
    uint8_t *guessed = (uint8_t *)guess->data + offsetof(struct pt_state, context.phase);
    uint8_t phase = before->state.context.phase;
    if (*guessed == PT_PHASE_GUESSED &&
        (phase == PT_PHASE_RUNNING || (phase == PT_PHASE_UNKNOWN && !decoder->guess_mattered)))
        *guessed = phase;
    if (!bytes_equal(text_bytes(guess), truth))
        return false;
    if (decoder->state.context.phase == PT_PHASE_GUESSED)
        decoder->state.context.phase = phase;
    decoder->is_ahead = false;
    decoder->tally = before->tally;
    decoder->tally.cycles += before->uncounted_cycles;
    decoder->last_sample = before->last_sample;
    if (!decoder->defers_samples)
        return true;
    decoder->defers_samples = false;
    return pt_add_deferred_samples(decoder);
}

/* The saved pointers mean nothing here. Only perf's text has a use for `ending`, and that never seeks. */
static void load(void *context, struct bytes saved)
{
    struct pt_decoder *decoder = context;
    struct pt_state *state = &decoder->state;
    memcpy(state, saved.data, sizeof(*state));
    struct bytes buffer = decoder->queue->buffers.items[state->buffer].data;
    size_t left = (uintptr_t)state->cursor.end - (uintptr_t)state->cursor.next;
    state->cursor.end = buffer.data + buffer.size;
    state->cursor.next = state->cursor.end - left;
    state->context.task = NULL;
    pt_context_refresh(decoder);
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
    .confirm = confirm,
};
