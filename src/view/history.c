#include "view/history.h"

#include "answers/clock_step.h"
#include "base/search.h"
#include "session/entries.h"

enum {
    MOST_STUB_STEPS = 32, /* before a call reaches its function */
};

struct error *history_open(struct history *history, const struct session *session, const struct query *query)
{
    *history = (struct history){session, .time = {UINT64_MAX}};
    struct error *error = query->filter->called ? excerpt_find(session, query, &history->excerpt) : NULL;
    if (error)
        return error;
    history->checkpoints = checkpoints_create(session->source ? session->source->streams.count : 0);
    const struct query seekable = {
        .checkpoints = history->checkpoints, .only_cuts = true, .jobs = query->jobs};
    error = replayer_open(&history->replayer, session, &seekable);
    return error ? error
                 : index_start(session, &seekable, history->excerpt.thread, history->excerpt.end,
                               &history->index);
}

struct error *history_close(struct history *history)
{
    replayer_close(&history->replayer);
    struct error *error = index_finish(history->index);
    checkpoints_destroy(history->checkpoints);
    vec_for_each (thread, &history->threads) {
        if (*thread) {
            vec_free(&(*thread)->pieces);
            vec_free(&(*thread)->sections);
            free(*thread);
        }
    }
    vec_free(&history->threads);
    vec_free(&history->blocks);
    vec_free(&history->entries);
    vec_free(&history->news.pieces);
    vec_free(&history->news.blocks);
    return error;
}

static void add_piece(struct history *history, const struct trace_piece *piece)
{
    const struct excerpt *excerpt = &history->excerpt;
    uint64_t end = piece->first + piece->count;
    if (excerpt->end && (piece->thread || end <= excerpt->first || piece->first >= excerpt->end))
        return;
    vec_reach(&history->threads, piece->thread);
    struct thread_history *thread = history->threads.items[piece->thread];
    if (!thread) {
        thread = history->threads.items[piece->thread] = xmalloc(sizeof(*thread));
        *thread = (struct thread_history){history, .first = excerpt->first};
        history->thread_count++;
    }
    vec_push(&thread->pieces, piece);
    thread->end = excerpt->end ? MIN(end, excerpt->end) : end;
    if (piece->starts_section || !thread->sections.count)
        vec_push(&thread->sections, (struct trace_section){MAX(piece->first, thread->first), INT32_MAX});
    struct trace_section *section = vec_last(&thread->sections);
    struct time_range time = piece->time;
    int32_t lowest = piece->contour.lowest;
    if (piece->first < thread->first || end > thread->end) {
        struct moment first = history_at(thread, MAX(piece->first, thread->first));
        time = (struct time_range){first.time, history_at(thread, thread->end - 1).time};
        lowest = first.level;
        while (history_stretch_end(thread, MAX(piece->first, thread->first), lowest, INT32_MAX) < thread->end)
            lowest--;
    }
    section->lowest = MIN(section->lowest, lowest);
    history->time =
        (struct time_range){MIN(history->time.start, time.start), MAX(history->time.end, time.end)};
}

void history_update(struct history *history)
{
    index_take_news(history->index, &history->news);
    vec_for_each (block, &history->news.blocks) {
        vec_reach(&history->blocks, step_block_id(block->step));
        history->blocks.items[step_block_id(block->step)] = block->step;
        if (block->starts_function)
            vec_push(&history->entries, block->step);
    }
    vec_for_each (piece, &history->news.pieces)
        add_piece(history, *piece);
}

size_t history_piece_of(const struct thread_history *thread, uint64_t number)
{
    return partition_point(i, thread->pieces.count, thread->pieces.items[i]->first <= number) - 1;
}

const struct trace_section *history_section(const struct thread_history *thread, uint64_t number)
{
    const struct trace_section *sections = thread->sections.items;
    return &sections[partition_point(i, thread->sections.count, sections[i].first <= number) - 1];
}

static uint64_t section_end(const struct thread_history *thread, uint64_t number)
{
    const struct trace_section *section = history_section(thread, number);
    return section < vec_last(&thread->sections) ? section[1].first : thread->end;
}

static const struct replayed_piece *replay_at(const struct thread_history *thread, size_t index)
{
    return replay(&thread->history->replayer, thread->pieces.items[index]);
}

size_t replayed_step_at(const struct replayed_piece *replayed, uint64_t offset)
{
    return partition_point(i, replayed->offsets.count, replayed->offsets.items[i] <= offset) - 1;
}

static const struct replayed_run *run_at(const struct replayed_piece *replayed, uint64_t offset)
{
    const struct replayed_run *runs = replayed->runs.items;
    return &runs[partition_point(i, replayed->runs.count, runs[i].offset <= offset) - 1];
}

static struct landmark find_step(const struct thread_history *thread, uint64_t number)
{
    const size_t piece = history_piece_of(thread, number);
    const struct landmark *known = contour_landmark(&thread->pieces.items[piece]->contour, number);
    if (known)
        return *known;
    const struct replayed_piece *replayed = replay_at(thread, piece);
    const size_t index = replayed_step_at(replayed, number - replayed->piece->first);
    const uint32_t offset = replayed->offsets.items[index];
    const struct replayed_run *run = run_at(replayed, offset);
    return (struct landmark){replayed->piece->first + offset,
                             replayed->steps.items[index],
                             run->time,
                             run->task,
                             replayed->piece->gaps + run->gaps,
                             run->offset == offset ? run->gap : NULL,
                             level_tree_at(&replayed->levels, offset)->level};
}

struct moment history_at(const struct thread_history *thread, uint64_t number)
{
    const struct landmark found = find_step(thread, number);
    const unsigned index = (unsigned)(number - found.number);
    struct moment moment = {found.step, index,      step_address(found.step), found.level, found.time,
                            found.task, found.gaps, index ? NULL : found.gap};
    for (unsigned i = 0; i < index; i++)
        moment.address += block_lengths(step_block(found.step))[i];
    return moment;
}

struct bytes moment_code(struct moment moment)
{
    const struct block *block = step_block(moment.step);
    return (struct bytes){block_code(block) + (moment.address - step_address(moment.step)),
                          block_lengths(block)[moment.index]};
}

/* Sets EDGE as stretch_edge() does, if the contour of PIECE tells. */
static bool contour_tells(const struct trace_piece *piece, uint64_t number, struct level_range range,
                          bool backwards, uint64_t *edge)
{
    const struct contour *contour = &piece->contour;
    const uint64_t none = backwards ? piece->first : piece->first + piece->count;
    *edge = none;
    if (!level_is_outside(range, contour->lowest) && !level_is_outside(range, contour->highest))
        return true;
    *edge = number + backwards;
    const struct landmark *known = contour_landmark(contour, number);
    if (known && level_is_outside(range, known->level))
        return true;
    bool wants_low = range.low <= contour->lowest && range.high == contour->lowest;
    if (!wants_low && (range.low != contour->lowest + 1 || range.high < contour->highest))
        return false;
    const uint64_t ends[] = {contour->low_start.number, contour->low_end.number};
    if (!contour->crossings && number >= ends[0] && number < ends[1])
        return false;
    const uint64_t *crossings = contour->crossings ? contour->crossings : ends;
    const size_t count = contour->crossings ? contour->crossing_count : ARRAY_SIZE(ends);
    const size_t passed = partition_point(i, count, crossings[i] <= number);
    if (passed % 2 == wants_low)
        *edge = passed == (backwards ? 0 : count) ? none : crossings[passed - backwards];
    return true;
}

/* Where the instructions from NUMBER on, in that direction, leave RANGE or the piece at INDEX. */
static uint64_t stretch_edge(const struct thread_history *thread, size_t index, uint64_t number,
                             struct level_range range, bool backwards)
{
    const struct trace_piece *piece = thread->pieces.items[index];
    uint64_t edge;
    if (contour_tells(piece, number, range, backwards, &edge))
        return edge;
    const struct replayed_piece *replayed = replay_at(thread, index);
    const struct level_change *change = level_tree_at(&replayed->levels, number - piece->first);
    const struct level_change *found = level_tree_find(&replayed->levels, change, range, backwards);
    if (found == change)
        return number + backwards;
    return piece->first + (found ? found[backwards].offset : backwards ? 0 : piece->count);
}

uint64_t history_stretch_end(const struct thread_history *thread, uint64_t number, int32_t low, int32_t high)
{
    const uint64_t limit = section_end(thread, number);
    for (size_t index = history_piece_of(thread, number);; index++) {
        const struct trace_piece *piece = thread->pieces.items[index];
        number = stretch_edge(thread, index, number, (struct level_range){low, high}, false);
        if (number >= limit || number < piece->first + piece->count)
            return MIN(number, limit);
    }
}

uint64_t history_stretch_start(const struct thread_history *thread, uint64_t number, int32_t low,
                               int32_t high)
{
    const uint64_t limit = history_section(thread, number)->first;
    for (size_t index = history_piece_of(thread, number);; index--, number--) {
        number = stretch_edge(thread, index, number, (struct level_range){low, high}, true);
        if (number <= limit || number > thread->pieces.items[index]->first)
            return MAX(number, limit);
    }
}

uint64_t history_at_time(const struct thread_history *thread, uint64_t time)
{
    size_t index = partition_point(i, thread->pieces.count, thread->pieces.items[i]->time.end < time);
    if (index == thread->pieces.count)
        return thread->end - 1;
    const struct replayed_piece *replayed = replay_at(thread, index);
    const struct replayed_run *run = replayed->runs.items;
    while (run < vec_last(&replayed->runs) && run->time < time)
        run++;
    return MIN(MAX(replayed->piece->first + run->offset, thread->first), thread->end - 1);
}

struct history_call history_call(const struct thread_history *thread, uint64_t number, int32_t level)
{
    return (struct history_call){history_stretch_start(thread, number, level, INT32_MAX),
                                 history_stretch_end(thread, number, level, INT32_MAX), level};
}

struct place history_callee(const struct thread_history *thread, struct history_call call, uint64_t *number)
{
    struct place found = {0};
    uint64_t next = *number = call.first;
    for (unsigned steps = 0; steps < MOST_STUB_STEPS && next < call.end; steps++) {
        if ((next = history_stretch_end(thread, next, call.level + 1, INT32_MAX)) == call.end)
            break;
        struct moment moment = history_at(thread, next);
        const struct block *block = step_block(moment.step);
        struct place place = moment_place(moment);
        /* A retpoline that is a function of its own begins with its call. */
        bool is_stub =
            entry_of(place.symbol) == ENTRY_OF_STUB || (block_role(block) == ROLE_THUNK && block->count == 1);
        if (!is_stub || !found.mapping) {
            found = place;
            *number = next;
        }
        if (!is_stub)
            break;
        next += block->count - moment.index;
    }
    return found;
}

bool history_measure(const struct thread_history *thread, struct history_call call, uint64_t *time)
{
    const struct excerpt *excerpt = &thread->history->excerpt;
    const struct trace_piece *piece = thread->pieces.items[history_piece_of(thread, call.first)];
    const struct moment first = history_at(thread, call.first), last = history_at(thread, call.end - 1);
    uint64_t start = first.time;
    /* As in 'retread calls', the clock starts at the instruction that calls. */
    if (call.first > piece->first || (!piece->starts_section && piece != thread->pieces.items[0])) {
        const struct moment caller = history_at(thread, call.first - 1);
        start = step_block(caller.step)->kind == INSN_CALL ? caller.time : start;
    }
    *time = last.time - MIN(start, last.time);
    return (call.first > history_section(thread, call.first)->first ||
            (excerpt->end && call.first == excerpt->first)) &&
           (call.end < section_end(thread, call.first) ||
            (call.end == excerpt->end && excerpt->is_complete)) &&
           last.gaps == first.gaps;
}

struct callee_search {
    struct longest_calls longest;
    struct trace_edge start; /* of the callee that is running */
    bool is_in_callee;
};

static void pass_edge(struct callee_search *search, struct trace_edge edge, bool is_callee)
{
    if (search->is_in_callee && !is_callee)
        longest_offer(&search->longest, span_between(search->start, edge));
    if (!search->is_in_callee)
        search->start = edge;
    search->is_in_callee = is_callee;
}

static void search_piece(const struct thread_history *thread, size_t index, struct history_call call,
                         struct callee_search *search)
{
    const struct trace_piece *piece = thread->pieces.items[index];
    const struct trace_edge start = {piece->first,
                                     index ? thread->pieces.items[index - 1]->time.end : piece->time.start};
    if (piece->first >= call.first && piece->first + piece->count <= call.end) {
        pass_edge(search, start,
                  piece->contour.lowest > call.level || piece->contour.low_start.number > piece->first);
        if (piece->contour.lowest > call.level)
            return;
        pass_edge(search, piece->contour.low_start, false);
        longest_offer(&search->longest, piece->contour.longest.by_time);
        longest_offer(&search->longest, piece->contour.longest.by_instructions);
        pass_edge(search, piece->contour.low_end,
                  piece->contour.low_end.number < piece->first + piece->count);
        return;
    }
    const struct replayed_piece *replayed = replay_at(thread, index);
    const uint64_t from = MAX(call.first, piece->first) - piece->first;
    for (const struct level_change *change = level_tree_at(&replayed->levels, from);
         change <= vec_last(&replayed->levels.changes) && piece->first + change->offset < call.end;
         change++) {
        uint64_t offset = MAX(change->offset, from);
        if (search->is_in_callee != (change->level > call.level))
            pass_edge(search,
                      offset ? (struct trace_edge){piece->first + offset, run_at(replayed, offset - 1)->time}
                             : start,
                      change->level > call.level);
    }
}

uint64_t history_longest_callee(const struct thread_history *thread, struct history_call call)
{
    struct callee_search search = {0};
    for (size_t i = history_piece_of(thread, call.first), last = history_piece_of(thread, call.end - 1);
         i <= last; i++)
        search_piece(thread, i, call, &search);
    pass_edge(&search, (struct trace_edge){call.end, history_at(thread, call.end - 1).time}, false);
    if (clock_can_time(thread->history->news.tick, search.longest.by_time.time))
        return search.longest.by_time.first;
    return search.longest.by_instructions.instructions ? search.longest.by_instructions.first : call.end;
}

size_t history_callers(const struct thread_history *thread, uint64_t number, uint64_t *addresses, size_t most)
{
    const struct replayed_piece *replayed = replay_at(thread, history_piece_of(thread, number));
    const struct trace_piece *piece = replayed->piece;
    const struct level_change *change = level_tree_at(&replayed->levels, number - piece->first);
    int32_t level = change->level;
    size_t count = 0;
    for (; change > replayed->levels.changes.items && count < most; change--) {
        if (change[-1].level < level) {
            addresses[count++] =
                step_last_address(replayed->steps.items[replayed_step_at(replayed, change->offset - 1)]);
            level = change[-1].level;
        }
    }
    /* The callers from before the piece are its frames, with the jumpers of each depth before the next. */
    struct kept_frames frames = piece->frames, jumpers = piece->jumpers;
    for (; jumpers.count && jumpers.innermost->frame.saver > frames.count; jumpers.count--)
        jumpers.innermost = jumpers.innermost->outer;
    int32_t own = piece->state.base + (int32_t)(frames.count + jumpers.count);
    if (piece->state.jump && replayed->levels.changes.items[0].level > own && level > own && count < most)
        addresses[count++] = step_last_address(piece->state.jump);
    while (count < most && frames.count + jumpers.count) {
        struct kept_frames *list =
            jumpers.count && jumpers.innermost->frame.saver == frames.count ? &jumpers : &frames;
        if (--own < level)
            addresses[count++] = frame_caller_address(&list->innermost->frame);
        *list = (struct kept_frames){list->innermost->outer, list->count - 1};
    }
    /* Those from before the section show when they are returned to. */
    for (level = MIN(level, own); count < most && level > history_section(thread, number)->lowest;) {
        const uint64_t back = history_stretch_end(thread, number, level, INT32_MAX);
        if (back == section_end(thread, number))
            break;
        const struct moment caller = history_at(thread, back);
        addresses[count++] = caller.address - 1;
        level = caller.level;
    }
    return count;
}
