#include "base/search.h"
#include "decode/pt/decoder.h"

/* A step, and the instructions before it. */
struct step_count {
    size_t step;
    uint64_t instructions;
};

static struct pt_prospect *log_prospect(struct pt_decoder *decoder, size_t place, uint64_t ticks)
{
    const struct pt_context *context = &decoder->state.context;
    struct pt_sample_log *log = &decoder->sample_log;
    vec_push(&log->prospects, (struct pt_prospect){
                                  .ticks = ticks,
                                  .order = context->order,
                                  .task = context->task,
                                  .place = (uint32_t)place,
                                  .item = (uint32_t)decoder->batch->items.count,
                                  .tally = (uint32_t)decoder->tally_log.count,
                                  .epoch = decoder->state.epoch,
                                  .flags = (uint16_t)pt_state_flags(decoder),
                              });
    return vec_last(&log->prospects);
}

/* For a place at which only a sample would make the decoder report anything. */
static struct pt_prospect *log_quiet_place(struct pt_decoder *decoder, size_t place)
{
    const struct pt_state *state = &decoder->state;
    const struct pt_context *context = &state->context;
    bool timed = decoder->trace->config.timed;
    uint64_t ticks = timed ? MAX(context->ticks, state->reached_time) : 0;
    struct pt_prospect *prospect = log_prospect(decoder, place, ticks);
    /* A time that leaves the order alone leaves no sign of whether the decoder got there without the sample.
     */
    bool moves_unseen = ticks != context->ticks && ticks <= context->order;
    prospect->disturbs = moves_unseen || (timed && MAX(ticks, context->order) >= context->task_until) ||
                         !context->visible || !state->frequency_shown ||
                         state->reported_ratio != pt_clock_ratio(&state->clock);
    return prospect;
}

static void log_anchor(struct pt_decoder *decoder, bool is_unshown)
{
    vec_push(&decoder->sample_log.anchors,
             (struct pt_anchor){decoder->state.instructions, (uint32_t)decoder->batch->steps.count,
                                is_unshown, !decoder->state.context.visible});
}

/* The long array stays with the decoder, as many batches may be waiting to be rendered. */
static void swap_steps(struct pt_decoder *decoder)
{
    flow_steps steps = decoder->batch->steps;
    decoder->batch->steps = decoder->sample_log.spare;
    decoder->sample_log.spare = steps;
    decoder->batch->steps.count = 0;
}

void pt_log_restart(struct pt_decoder *decoder)
{
    struct pt_sample_log *log = &decoder->sample_log;
    log->anchors.count = log->prospects.count = 0;
    if (log->spare.capacity > decoder->batch->steps.capacity)
        swap_steps(decoder);
}

void pt_log_start(struct pt_decoder *decoder)
{
    log_anchor(decoder, false);
    log_quiet_place(decoder, 2 * decoder->batch->steps.count);
}

void pt_log_unshown(struct pt_decoder *decoder)
{
    log_anchor(decoder, true);
}

void pt_log_exit(struct pt_decoder *decoder, const step_t *step, bool disturbs)
{
    log_quiet_place(decoder, 2 * (size_t)(step - decoder->batch->steps.items) + 1)->disturbs_here = disturbs;
}

void pt_log_moment(struct pt_decoder *decoder, uint32_t flags)
{
    log_prospect(decoder, 2 * decoder->batch->steps.count + 1, decoder->state.context.ticks)->flags =
        (uint16_t)flags;
}

/* Applies the tally's log from *NEXT up to END. */
static void apply_tally(struct pt_decoder *decoder, size_t *next, size_t end)
{
    for (; *next < end; ++*next)
        pt_tally_apply(&decoder->tally, &decoder->tally_log.items[*next], &decoder->trace->config,
                       decoder->batch);
}

/* Moves AT on to the step that holds the instruction with this NUMBER, which comes after ANCHOR. */
static void find_step(const struct flow_batch *batch, const struct pt_anchor *anchor, uint64_t number,
                      struct step_count *at)
{
    if (anchor->instructions >= at->instructions)
        *at = (struct step_count){anchor->step, anchor->instructions};
    for (unsigned count;
         at->instructions + (count = step_block(batch->steps.items[at->step])->count) < number; at->step++)
        at->instructions += count;
}

/* Lists the sample of the instruction with this NUMBER, in the step AT. False if it must not be there. */
static bool list_sample(struct pt_decoder *decoder, struct step_count at, uint64_t number, size_t *tallied)
{
    struct pt_sample_log *log = &decoder->sample_log;
    step_t step = decoder->batch->steps.items[at.step];
    unsigned count = (unsigned)(number - at.instructions);
    bool ends_step = count == step_block(step)->count;
    size_t place = 2 * at.step + ends_step;
    const struct pt_prospect *prospect = log->prospects.items;
    prospect += partition_point(i, log->prospects.count, prospect[i].place <= place) - 1;
    if (prospect->disturbs || (prospect->disturbs_here && prospect->place == place))
        return false;

    step_t sampled = step_prefix(decoder->trace->setup->blocks, step, count);
    struct flow_event event = {.from = step_last_address(sampled), .block = step_block(sampled)};
    apply_tally(decoder, tallied, prospect->tally);
    event.period = pt_tally_take_period(&decoder->tally, number);
    if (decoder->trace->plan.counts_cycles)
        event.ipc = pt_tally_take_ipc(&decoder->tally, PT_IPC_OF_INSTRUCTIONS, number);
    vec_push(&log->samples, (struct pt_deferred_sample){prospect, at.step, ends_step, event});
    return true;
}

static bool list_samples(struct pt_decoder *decoder)
{
    struct pt_sample_log *log = &decoder->sample_log;
    struct step_count at = {0};
    size_t tallied = 0;
    log->samples.count = 0;
    while (decoder->state.instructions - decoder->last_sample >= decoder->trace->plan.period) {
        uint64_t number = decoder->last_sample += decoder->trace->plan.period;
        const struct pt_anchor *anchor = log->anchors.items;
        anchor += partition_point(i, log->anchors.count, anchor[i].instructions < number) - 1;
        if (anchor->is_unshown)
            continue;
        if (anchor->has_no_steps)
            return false;
        find_step(decoder->batch, anchor, number, &at);
        if (!list_sample(decoder, at, number, &tallied))
            return false;
    }
    apply_tally(decoder, &tallied, decoder->tally_log.count);
    decoder->tally_log.count = 0;
    return true;
}

/* Where the branch that ends STEP went, if it was taken. The splice stands just before it. */
static uint64_t branch_target(const struct splice *splice, size_t step)
{
    const struct flow_batch *batch = splice->batch;
    if (!(batch->steps.items[step] & STEP_TAKEN))
        return 0;
    const struct flow_item *item = &batch->items.items[splice->next];
    while (item->kind != FLOW_RUN || !item->run.count)
        item++;
    return item->run.count > 1 ? step_address(batch->steps.items[step + 1]) : item->run.next_address;
}

/* False if SAMPLE moves the time to where the decoder did not go next anyway. */
static bool insert_sample(struct pt_decoder *decoder, struct pt_deferred_sample *sample)
{
    const struct pt_config *config = &decoder->trace->config;
    const struct pt_prospect *prospect = sample->prospect;
    struct splice *splice = &decoder->sample_log.splice;
    splice_move(splice, prospect->item, sample->step);
    sample->event.to = sample->ends_step ? branch_target(splice, sample->step) : 0;
    const struct flow_item item = {
        .order = MAX(prospect->order, prospect->ticks),
        .time = config->timed ? tsc_to_time(&config->scale, prospect->ticks) : 0,
        .task = prospect->task,
        .cpu = decoder->queue->cpu,
        .epoch = prospect->epoch,
        .flags = (uint16_t)(prospect->flags | block_branch_flags(sample->event.block)),
        .kind = FLOW_INSTRUCTION,
    };
    splice_add(splice, item, &sample->event);

    struct flow_item *rest = &decoder->batch->items.items[splice->next];
    if (rest->order >= item.order)
        return true;
    rest->time = item.time;
    return rest != vec_last(&decoder->batch->items) && rest[1].order >= item.order;
}

/* They were only kept for the samples, but their runs still mark the order. */
static void drop_steps(struct pt_decoder *decoder)
{
    vec_for_each (item, &decoder->batch->items)
        if (item->kind == FLOW_RUN)
            item->run = (struct flow_run){0};
    swap_steps(decoder);
}

bool pt_add_deferred_samples(struct pt_decoder *decoder)
{
    struct pt_sample_log *log = &decoder->sample_log;
    /* Damage can look like a CYC packet, after which not every sample tells of cycles. */
    if (decoder->state.cycles.exact || !list_samples(decoder))
        return false;
    splice_begin(&log->splice, decoder->batch);
    vec_for_each (sample, &log->samples)
        if (!insert_sample(decoder, sample))
            return false;
    splice_end(&log->splice);
    if (!decoder->trace->plan.steps)
        drop_steps(decoder);
    return true;
}

void pt_sample_log_free(struct pt_sample_log *log)
{
    vec_free(&log->anchors);
    vec_free(&log->prospects);
    vec_free(&log->samples);
    vec_free(&log->spare);
    splice_free(&log->splice);
}
