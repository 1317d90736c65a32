#include "view/index.h"

#include "answers/clock_step.h"

#include <pthread.h>

/* In instructions. */
enum {
    SHORTEST_PIECE = 64 << 10, /* that ends at a cut */
    LONGEST_PIECE = 512 << 10,
    SHORTEST_SET = 2 << 20, /* for one set of blocks; longer ones keep a long trace's index small */
    SETS_PER_DOUBLING = 512,
    LONGEST_SWEEP = 16 << 20,
};

enum {
    SHORTEST_PAUSE = 2000, /* nanoseconds between two spells */
};

typedef VEC(const struct kept_frame *) kept_list;

struct indexed_thread {
    size_t number;
    uint64_t instructions, gaps;
    uint64_t time, losses;        /* at its latest instruction */
    const struct gap_reason *gap; /* since its latest instruction */
    uint32_t restarts;
    bool has_stack; /* the one that it had at its latest instruction */
    struct level_state state;
    struct block_set ran;
    uint64_t set_start;
    kept_list frames, jumpers; /* of the latest piece */

    struct trace_piece *piece; /* or NULL */
    bool is_stale;             /* that was there at the last sweep */
    struct piece_turn turns[MOST_TURNS];
    struct time_range spells[MOST_SPELLS];
    struct contour_maker *contour; /* of that */
};

/* How far a stream has been read. */
struct stream_place {
    uint64_t offset, elements;
};

struct trace_index {
    struct trace_reader reader;
    uint64_t only_thread, end;
    struct level_follower follower;
    struct hashmap threads;
    struct stream_place *places; /* the last is for the records */
    struct arena arena;
    seen_blocks novices;
    struct number_tally clock_steps;
    bool has_tick;
    uint64_t losses; /* gaps that may cost any thread its stack */
    const struct gap_reason *latest_loss;
    uint64_t instructions, next_sweep;
    struct error *error;

    pthread_t worker;
    atomic_bool stops;
    _Atomic(double) progress;
    pthread_mutex_t lock;
    struct index_news news;
};

static bool is_same_frame(const struct call_frame *a, const struct call_frame *b)
{
    return a->return_address == b->return_address && a->note == b->note && a->saver == b->saver &&
           a->kind == b->kind;
}

static struct kept_frames keep_frames(struct arena *arena, kept_list *kept, const struct call_frame *frames,
                                      size_t count)
{
    size_t same = 0;
    while (same < MIN(count, kept->count) && is_same_frame(&kept->items[same]->frame, &frames[same]))
        same++;
    for (kept->count = same; same < count; same++) {
        const struct kept_frame frame = {frames[same], same ? kept->items[same - 1] : NULL};
        vec_push(kept, arena_copy(arena, &frame, sizeof(frame)));
    }
    return (struct kept_frames){count ? kept->items[count - 1] : NULL, count};
}

static void keep_blocks(struct trace_index *index, struct indexed_thread *thread)
{
    struct trace_piece *piece = thread->piece;
    vec_for_each (bits, &thread->ran.bits)
        piece->word_count += *bits != 0;
    struct block_word *word = arena_alloc(&index->arena, piece->word_count * sizeof(*word));
    piece->words = word;
    vec_for_each (bits, &thread->ran.bits)
        if (*bits)
            *word++ = (struct block_word){*bits, (uint32_t)(bits - thread->ran.bits.items)};
    vec_free(&thread->ran.bits);
    thread->ran.stamp = 0;
    thread->set_start = thread->instructions;
}

/* PIECE may be NULL. */
static void publish(struct trace_index *index, const struct trace_piece *piece)
{
    bool finds_tick = !index->has_tick && (!piece || index->clock_steps.count >= CLOCK_STEPS_TAKEN);
    index->has_tick |= finds_tick;
    pthread_mutex_lock(&index->lock);
    if (finds_tick)
        index->news.tick = clock_usual_step(&index->clock_steps);
    if (piece)
        vec_push(&index->news.pieces, piece);
    vec_for_each (block, &index->novices)
        vec_push(&index->news.blocks, *block);
    index->news.is_done = !piece;
    pthread_mutex_unlock(&index->lock);
    index->novices.count = 0;
}

/* A thread that RESTS may not run again. */
static void close_piece(struct trace_index *index, struct indexed_thread *thread, bool rests)
{
    struct trace_piece *piece = thread->piece;
    if (!piece)
        return;
    piece->count = thread->instructions - piece->first;
    piece->contour = contour_end(thread->contour, &index->arena);
    free(thread->contour);
    thread->spells[piece->spell_count - 1].end = piece->time.end;
    piece->spells = arena_copy(&index->arena, thread->spells, piece->spell_count * sizeof(*piece->spells));
    piece->turns = arena_copy(&index->arena, thread->turns, piece->turn_count * sizeof(*piece->turns));
    if (rests ||
        thread->instructions - thread->set_start >= MAX(SHORTEST_SET, thread->set_start / SETS_PER_DOUBLING))
        keep_blocks(index, thread);
    thread->piece = NULL;
    publish(index, piece);
}

static size_t stream_slot(const struct trace_index *index)
{
    return (size_t)MIN(index->reader.entry.position.stream, index->reader.decoding->source->streams.count);
}

static void add_turn(const struct trace_index *index, struct indexed_thread *thread)
{
    const struct position *position = &index->reader.entry.position;
    thread->turns[thread->piece->turn_count++] =
        (struct piece_turn){position->stream, position->offset, index->places[stream_slot(index)].elements};
}

/* STACK has entered RUN, and is kept in a state from which it can enter that again. */
static void open_piece(struct trace_index *index, struct indexed_thread *thread,
                       const struct call_stack *stack, const struct run *run, bool starts_section)
{
    const struct flow_item *item = run->item;
    struct trace_piece *piece = thread->piece = arena_alloc(&index->arena, sizeof(*piece));
    *piece = (struct trace_piece){
        thread->number,
        item->task,
        item->cpu,
        .first = thread->instructions,
        .time = {item->time, item->time},
        .spell_count = 1,
        .starts_section = starts_section,
        .gap = thread->gap,
        .gaps = thread->gaps,
        .stack = *stack,
        .state = thread->state,
        .frames = keep_frames(&index->arena, &thread->frames, stack->frames.items, stack->frames.count),
        .jumpers = keep_frames(&index->arena, &thread->jumpers, thread->state.jumpers.items,
                               thread->state.jumpers.count),
    };
    memset(&piece->stack.frames, 0, sizeof(piece->stack.frames));
    memset(&piece->state.jumpers, 0, sizeof(piece->state.jumpers));
    piece->stack.note = NULL;
    piece->stack.expected = step_address(run->steps[0]);
    piece->stack.latest[0] = stack->before_run;
    thread->spells[0].start = item->time;
    thread->is_stale = false;
    contour_begin(thread->contour = xmalloc(sizeof(*thread->contour)),
                  starts_section ? item->time : thread->time);
    add_turn(index, thread);
}

/* The present item is THREAD's. After a cut its piece gets another turn, or ends. */
static ALWAYS_INLINE void follow_turns(struct trace_index *index, struct indexed_thread *thread)
{
    const struct trace_piece *piece = thread->piece;
    const struct position *position = &index->reader.entry.position;
    if (!piece)
        return;
    const struct piece_turn *turn = &thread->turns[piece->turn_count - 1];
    bool is_cut = position->stream != turn->stream ||
                  (position->offset != turn->offset && position->stream != POSITION_IN_RECORDS);
    if (UNLIKELY(thread->instructions - piece->first >= (is_cut ? SHORTEST_PIECE : LONGEST_PIECE) ||
                 (is_cut && piece->turn_count == MOST_TURNS)))
        close_piece(index, thread, false);
    else if (UNLIKELY(is_cut))
        add_turn(index, thread);
}

static void count_elements(struct trace_index *index, struct indexed_thread *thread, uint64_t count)
{
    index->places[stream_slot(index)].elements += count;
    if (thread && thread->piece)
        thread->turns[thread->piece->turn_count - 1].count += count;
}

/* With too many pauses in a piece, the shortest is forgotten. */
static NOINLINE void take_pause(struct indexed_thread *thread, uint64_t time)
{
    struct trace_piece *piece = thread->piece;
    struct time_range *spells = thread->spells;
    spells[piece->spell_count - 1].end = piece->time.end;
    if (piece->spell_count == MOST_SPELLS) {
        size_t least = 1;
        for (size_t i = 2; i < MOST_SPELLS; i++)
            least =
                spells[i].start - spells[i - 1].end < spells[least].start - spells[least - 1].end ? i : least;
        spells[least - 1].end = spells[least].end;
        memmove(&spells[least], &spells[least + 1], (--piece->spell_count - least) * sizeof(*spells));
    }
    spells[piece->spell_count++].start = time;
}

static NOINLINE struct indexed_thread *find_thread(struct trace_index *index, const struct flow_item *item)
{
    uint64_t key = thread_key(item->task->tid, item->cpu);
    struct indexed_thread *thread = hashmap_get(&index->threads, key);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        thread->number = index->end ? key != index->only_thread : index->threads.count;
        hashmap_put(&index->threads, key, thread);
    }
    return thread;
}

static NOINLINE void begin_section(struct trace_index *index, struct indexed_thread *thread,
                                   const struct call_stack *stack)
{
    close_piece(index, thread, false);
    if (thread->has_stack && !thread->gap && thread->losses != index->losses)
        thread->gap = index->latest_loss;
    thread->restarts = stack->restarts;
    thread->has_stack = true;
    thread->state = (struct level_state){thread->state.jumpers};
    thread->state.jumpers.count = 0;
}

static void take_run(struct trace_index *index, const struct run *run)
{
    const struct flow_item *item = run->item;
    struct call_stack *stack = thread_stacks_enter(&index->follower.stacks, run);
    struct indexed_thread *thread = stack->note =
        LIKELY(stack->note) ? stack->note : find_thread(index, item);
    bool starts_section = !thread->has_stack || thread->restarts != stack->restarts;
    if (UNLIKELY(starts_section))
        begin_section(index, thread, stack);
    follow_turns(index, thread);
    if (UNLIKELY(!thread->piece))
        open_piece(index, thread, stack, run, starts_section);
    struct trace_piece *piece = thread->piece;
    if (UNLIKELY(item->time > piece->time.end + SHORTEST_PAUSE))
        take_pause(thread, item->time);
    piece->time.end = MAX(piece->time.end, item->time);
    if (UNLIKELY(thread->gap) && !piece->has_gap) {
        piece->has_gap = true;
        piece->first_gap = (struct trace_edge){thread->instructions, item->time};
    }

    struct run_levels levels;
    levels_follow(&index->follower, &thread->state, stack, run, &thread->ran, &levels);
    contour_add(
        thread->contour, run, &levels,
        &(struct landmark){thread->instructions, 0, item->time, item->task, thread->gaps, thread->gap});
    thread->gap = NULL;
    thread->losses = index->losses;
    thread->time = item->time;
    thread->instructions += levels.offsets[run->count];
    index->instructions += levels.offsets[run->count];
    count_elements(index, thread, levels.offsets[run->count]);
    if (UNLIKELY(index->end && !thread->number && thread->instructions > index->end))
        index->stops = true;
}

static void take_event(struct trace_index *index, const struct flow_item *item)
{
    const struct call_stack *stack =
        thread_stacks_get(&index->follower.stacks, item->task ? item->task->tid : -1, item->cpu);
    struct indexed_thread *thread = stack->note;
    levels_event(&index->follower, thread ? &thread->state : &(struct level_state){0}, stack, item);
    /* What a record reports beside the streams is lost trace, after which a section begins in any case. */
    bool is_replayed = index->reader.entry.position.stream != POSITION_IN_RECORDS ||
                       index->reader.decoding->source->ops->translate;
    if (thread && is_replayed)
        follow_turns(index, thread);
    count_elements(index, is_replayed ? thread : NULL, 1);
    if (!item_loses_flow(item))
        return;
    if (thread) {
        thread->gap = item->event->reason;
        thread->gaps++;
    }
    if (!item->event->contained) {
        index->losses++;
        index->latest_loss = item->event->reason;
    }
}

static void forget_thread(struct thread_stacks *stacks, void *note)
{
    struct indexed_thread *thread = note;
    close_piece(CONTAINER_OF(stacks, struct trace_index, follower.stacks), thread, true);
    thread->has_stack = false;
}

/* A thread that waits must not keep what it has run from being shown. */
static void sweep(struct trace_index *index, bool is_last)
{
    map_for_each (slot, &index->threads) {
        struct indexed_thread *thread = slot->value;
        if (thread->is_stale || is_last)
            close_piece(index, thread, true);
        thread->is_stale = true;
    }
    index->next_sweep = index->instructions + MIN(index->instructions, LONGEST_SWEEP);
}

static void take_item(struct trace_index *index)
{
    const struct trace_reader *reader = &index->reader;
    struct stream_place *place = &index->places[stream_slot(index)];
    if (place->offset != reader->entry.position.offset)
        *place = (struct stream_place){reader->entry.position.offset};
    if (reader->item->kind != FLOW_RUN) {
        take_event(index, reader->item);
        return;
    }
    clock_watch(&index->clock_steps, reader->batch, reader->item);
    struct flow_item slice;
    for (struct run run = {0}; run_next_slice(&run, reader->batch, reader->item, &slice);)
        take_run(index, &run);
    if (UNLIKELY(index->instructions >= index->next_sweep))
        sweep(index, false);
}

static void *read_trace(void *context)
{
    struct trace_index *index = context;
    struct trace_reader *reader = &index->reader;
    while (!atomic_load_explicit(&index->stops, memory_order_relaxed) && trace_reader_next(reader)) {
        if (reader->record)
            thread_stacks_record(&index->follower.stacks, reader->record);
        else
            take_item(index);
    }
    sweep(index, true);
    level_follower_free(&index->follower);
    index->error = trace_reader_close(reader);
    if (index->error)
        warnings_add_error(reader->session->setup.warnings, "only a part is shown: ", index->error);
    publish(index, NULL);
    return NULL;
}

static void note_progress(void *context, double fraction)
{
    atomic_store_explicit(&((struct trace_index *)context)->progress, fraction, memory_order_relaxed);
}

static void destroy(struct trace_index *index)
{
    map_for_each (slot, &index->threads) {
        struct indexed_thread *thread = slot->value;
        vec_free(&thread->state.jumpers);
        vec_free(&thread->ran.bits);
        vec_free(&thread->frames);
        vec_free(&thread->jumpers);
        free(thread);
    }
    hashmap_free(&index->threads);
    arena_free(&index->arena);
    tally_free(&index->clock_steps);
    vec_free(&index->novices);
    vec_free(&index->news.pieces);
    vec_free(&index->news.blocks);
    pthread_mutex_destroy(&index->lock);
    free(index->places);
    free(index);
}

struct error *index_start(const struct session *session, const struct query *query, uint64_t thread,
                          uint64_t end, struct trace_index **result)
{
    struct trace_index *index = xmalloc(sizeof(*index));
    *index = (struct trace_index){.only_thread = thread, .end = end, .next_sweep = SHORTEST_PIECE};
    pthread_mutex_init(&index->lock, NULL);
    struct query own = *query;
    own.progress = note_progress;
    own.progress_context = index;
    struct error *error = trace_reader_open(&index->reader, session, &own, "view");
    if (!error) {
        index->places = xcalloc(session->source->streams.count + 1, sizeof(*index->places));
        thread_stacks_init(&index->follower.stacks, index->reader.decoding, 0);
        index->follower.stacks.forget = forget_thread;
        index->follower.novices = &index->novices;
        int failure = pthread_create(&index->worker, NULL, read_trace, index);
        error = failure ? error_errno(failure, "cannot start a thread") : NULL;
    }
    *result = error ? NULL : index;
    if (error) {
        error_free(trace_reader_close(&index->reader));
        destroy(index);
    }
    return error;
}

struct error *index_finish(struct trace_index *index)
{
    if (!index)
        return NULL;
    index->stops = true;
    pthread_join(index->worker, NULL);
    struct error *error = index->error;
    destroy(index);
    return error;
}

void index_take_news(struct trace_index *index, struct index_news *news)
{
    struct index_news empty = *news;
    empty.pieces.count = empty.blocks.count = 0;
    pthread_mutex_lock(&index->lock);
    *news = index->news;
    index->news.pieces = empty.pieces;
    index->news.blocks = empty.blocks;
    pthread_mutex_unlock(&index->lock);
    news->progress = index->progress;
}
