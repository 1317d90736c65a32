#include "view/replay.h"

enum {
    KEPT_BYTES = 48 << 20,
    MOST_KEPT = 256,
};

struct replay_job {
    struct replayer *replayer;
    struct replayed_piece *out;
    struct call_stack *stack;
    struct level_state state;
    uint32_t instructions, gaps;
    const struct gap_reason *gap;
};

struct error *replayer_open(struct replayer *replayer, const struct session *session,
                            const struct query *query)
{
    *replayer = (struct replayer){0};
    const struct query alone = {.checkpoints = query->checkpoints, .only_cuts = true, .jobs = 1};
    return trace_reader_open(&replayer->reader, session, &alone, "view");
}

static size_t size_of(const struct replayed_piece *replayed)
{
    return replayed->steps.count * (sizeof(step_t) + sizeof(uint32_t)) +
           replayed->levels.changes.count * sizeof(struct level_change) +
           replayed->runs.count * sizeof(struct replayed_run);
}

static void free_replayed(struct replayed_piece *replayed)
{
    vec_free(&replayed->steps);
    vec_free(&replayed->offsets);
    level_tree_free(&replayed->levels);
    vec_free(&replayed->runs);
    free(replayed);
}

void replayer_close(struct replayer *replayer)
{
    vec_for_each (replayed, &replayer->kept)
        free_replayed(*replayed);
    vec_free(&replayer->kept);
    vec_free(&replayer->ran.bits);
    level_follower_free(&replayer->follower);
    replayer->reader.has_ended = false; /* the index has told of all that */
    error_free(trace_reader_close(&replayer->reader));
}

/* Puts them in FRAMES, outermost first. */
static void kept_frames_copy(struct kept_frames kept, struct call_frame *frames)
{
    for (const struct kept_frame *frame = kept.innermost; frame; frame = frame->outer)
        frames[--kept.count] = frame->frame;
}

/* Returns its number of instructions. */
static uint32_t take_run(struct replay_job *job, const struct run *run)
{
    struct replayed_piece *out = job->out;
    struct level_follower *follower = &job->replayer->follower;
    const struct flow_item *item = run->item;
    const struct replayed_run *last = out->runs.count ? vec_last(&out->runs) : NULL;
    if (!last || last->time != item->time || last->task != item->task || job->gap)
        vec_push(&out->runs,
                 (struct replayed_run){job->instructions, job->gaps, job->gap, item->time, item->task});
    job->gap = NULL;

    struct run_levels levels;
    levels_follow(follower, &job->state, thread_stacks_enter(&follower->stacks, run), run,
                  &job->replayer->ran, &levels);
    vec_reserve(&out->steps, run->count);
    vec_reserve(&out->offsets, run->count);
    for (size_t i = 0; i < run->count; i++) {
        out->steps.items[out->steps.count++] = run->steps[i];
        out->offsets.items[out->offsets.count++] = job->instructions + levels.offsets[i];
    }
    for (const struct level_change *change = levels.changes; change < levels.changes + levels.count; change++)
        if (!out->levels.changes.count || vec_last(&out->levels.changes)->level != change->level)
            vec_push(&out->levels.changes,
                     (struct level_change){job->instructions + change->offset, change->level});
    job->instructions += levels.offsets[run->count];
    return levels.offsets[run->count];
}

/* Drops the first steps of ITEM that have up to *COUNT instructions, and takes those off COUNT. */
static void drop_steps(const struct flow_batch *batch, struct flow_item *item, uint64_t *count)
{
    for (; *count && item->run.count; item->run.count--, item->run.first++)
        *count -= MIN(*count, step_block(batch->steps.items[item->run.first])->count);
}

/* Takes as much of ITEM, a run, as the turn has LEFT. Runs need not be cut as they were for the index. */
static void take_steps(struct replay_job *job, const struct flow_batch *batch, struct flow_item item,
                       uint64_t *left)
{
    if (*left < (uint64_t)item.run.count * BLOCK_MAX_INSTRUCTIONS) {
        struct flow_item rest = item;
        drop_steps(batch, &rest, &(uint64_t){*left});
        item.run.count -= rest.run.count;
        if (rest.run.count)
            item.run.next_address = step_address(batch->steps.items[rest.run.first]);
    }
    struct flow_item slice;
    for (struct run run = {0}; run_next_slice(&run, batch, &item, &slice);) {
        uint32_t count = take_run(job, &run);
        *left -= MIN(*left, count);
    }
}

static void take_turn(struct replay_job *job, struct piece_turn turn)
{
    const struct trace_piece *piece = job->out->piece;
    struct trace_reader *reader = &job->replayer->reader;
    if (!trace_reader_seek(reader, &(struct position){turn.stream, turn.offset}))
        return;
    while (turn.count && job->instructions < piece->count && trace_reader_next(reader)) {
        if (reader->record)
            continue;
        struct flow_item item = *reader->item;
        bool is_own =
            thread_key(item.task ? item.task->tid : -1, item.cpu) == thread_key(piece->task->tid, piece->cpu);
        if (item.kind == FLOW_RUN) {
            drop_steps(reader->batch, &item, &turn.skipped);
            if (is_own)
                take_steps(job, reader->batch, item, &turn.count);
        } else if (turn.skipped) {
            turn.skipped--;
        } else if (is_own) {
            turn.count--;
            levels_event(&job->replayer->follower, &job->state, job->stack, &item);
            job->gaps += item_loses_flow(&item);
            job->gap = item_loses_flow(&item) ? item.event->reason : job->gap;
        }
    }
}

/* Gives OUT the length that its users count on. */
static void make_up(struct replayed_piece *out)
{
    const struct trace_piece *piece = out->piece;
    out->steps.count = out->offsets.count = out->levels.changes.count = out->runs.count = 0;
    for (uint32_t offset = 0; offset < piece->count;
         offset += step_block(piece->contour.landmarks[0].step)->count) {
        vec_push(&out->steps, piece->contour.landmarks[0].step);
        vec_push(&out->offsets, offset);
    }
    vec_push(&out->levels.changes, (struct level_change){0, piece->contour.lowest});
    level_tree_build(&out->levels);
    vec_push(&out->runs, (struct replayed_run){.task = piece->task});
}

static void decode_piece(struct replayer *replayer, struct replayed_piece *out)
{
    const struct trace_piece *piece = out->piece;
    struct thread_stacks *stacks = &replayer->follower.stacks;
    thread_stacks_free(stacks);
    thread_stacks_init(stacks, replayer->reader.decoding, 0);
    struct replay_job job = {replayer, out, thread_stacks_get(stacks, piece->task->tid, piece->cpu),
                             piece->state, .gap = piece->gap};
    *job.stack = piece->stack;
    vec_reserve(&job.stack->frames, piece->frames.count);
    vec_reserve(&job.state.jumpers, piece->jumpers.count);
    job.stack->frames.count = piece->frames.count;
    job.state.jumpers.count = piece->jumpers.count;
    kept_frames_copy(piece->frames, job.stack->frames.items);
    kept_frames_copy(piece->jumpers, job.state.jumpers.items);
    for (size_t i = 0; i < piece->turn_count && job.instructions < piece->count; i++)
        take_turn(&job, piece->turns[i]);
    vec_free(&job.state.jumpers);

    level_tree_build(&out->levels);
    const struct level_range range = level_tree_range(&out->levels);
    if (job.instructions != piece->count || range.low != piece->contour.lowest ||
        range.high != piece->contour.highest) {
        replayer->has_failed = true;
        make_up(out);
    }
}

static void drop_oldest(struct replayer *replayer)
{
    struct replayed_piece **oldest = replayer->kept.items;
    vec_for_each (replayed, &replayer->kept)
        oldest = (*replayed)->last_use < (*oldest)->last_use ? replayed : oldest;
    replayer->kept_size -= size_of(*oldest);
    free_replayed(*oldest);
    *oldest = replayer->kept.items[--replayer->kept.count];
}

const struct replayed_piece *replay(struct replayer *replayer, const struct trace_piece *piece)
{
    vec_for_each (replayed, &replayer->kept) {
        if ((*replayed)->piece == piece) {
            (*replayed)->last_use = ++replayer->uses;
            return *replayed;
        }
    }
    while (replayer->kept.count && (replayer->kept_size > KEPT_BYTES || replayer->kept.count == MOST_KEPT))
        drop_oldest(replayer);
    struct replayed_piece *replayed = xmalloc(sizeof(*replayed));
    *replayed = (struct replayed_piece){piece, .last_use = ++replayer->uses};
    decode_piece(replayer, replayed);
    vec_push(&replayer->kept, replayed);
    replayer->kept_size += size_of(replayed);
    return replayed;
}
