#include "profile/range_counter.h"

enum {
    /* The table has this many huge pages at first, and at most. When it is full it is emptied. */
    FIRST_PAGES = 1,
    MOST_PAGES = 32,
    SLOTS_PER_USED = 4,
};

/*
 * A range with the branch that led to it, as steps. One look-up thus counts both, and what they mean is
 * worked out only once.
 */
struct stepped_range {
    step_t origin; /* or 0 if no branch was seen */
    step_t first;  /* 0 in a free slot */
    step_t last;
    uint64_t count;
};

/* Where a stream has got to. A range may span runs, as those end anywhere. */
struct open_range {
    step_t origin, first, last; /* `first` is 0 just after a taken branch; all are if nothing is open */
    uint64_t next_address;      /* or 0 if it is not known */
    const struct task *task;
};

struct range_counter {
    struct edge_profile *profile;
    const struct trace_setup *setup;
    struct stepped_range *slots;
    size_t pages, room;     /* how many more slots may be used */
    unsigned shift;         /* from a hash to a slot */
    struct hashmap streams; /* struct open_range by CPU, or else by thread */
    struct arena arena;
};

static size_t slot_count(size_t pages)
{
    return pages * HUGE_PAGE / sizeof(struct stepped_range);
}

static void make_table(struct range_counter *counter, size_t pages)
{
    counter->slots = xcalloc_huge(pages);
    counter->pages = pages;
    counter->room = slot_count(pages) / SLOTS_PER_USED;
    counter->shift = 64 - (unsigned)__builtin_ctzll(slot_count(pages));
}

struct range_counter *range_counter_create(struct edge_profile *profile, const struct trace_setup *setup)
{
    struct range_counter *counter = xcalloc(1, sizeof(*counter));
    *counter = (struct range_counter){profile, setup};
    make_table(counter, FIRST_PAGES);
    return counter;
}

/* To a compiler, system calls and Arm's barriers are straight code, though a trace has them as branches. */
static bool ends_in_branch(step_t step)
{
    enum insn_kind kind = step & STEP_TAKEN ? step_block(step)->kind : INSN_OTHER;
    return kind == INSN_JUMP || kind == INSN_CALL || kind == INSN_RETURN;
}

/* Counts the branch of ORIGIN, which may be 0, and returns how it enters the code at TO. */
static enum range_entry add_branch(struct range_counter *counter, step_t origin, struct edge_place to,
                                   uint64_t count)
{
    if (!ends_in_branch(origin))
        return ENTERED_UNSEEN;
    struct edge_place from =
        edge_profile_locate(counter->profile, step_mapping(origin), step_last_address(origin));
    edge_profile_add_branch(from, to, count, 0);
    return edge_entry(from, to, step_block(origin)->kind);
}

static void add_range(struct range_counter *counter, const struct stepped_range *range)
{
    uint64_t start = step_address(range->first);
    struct edge_place first = edge_profile_locate(counter->profile, step_mapping(range->first), start);
    enum range_entry entry = add_branch(counter, range->origin, first, range->count);
    const struct block *block = step_block(range->last);
    if (first.file)
        edge_file_add_range(first.file, &(struct edge_range){
                                            .first = first.address,
                                            .last = first.address + (step_last_address(range->last) - start),
                                            .count = range->count,
                                            .last_size = block->last_size,
                                            .isa = block->isa,
                                            .entry = (uint8_t)entry,
                                            .is_cut = !ends_in_branch(range->last),
                                        });
}

static ALWAYS_INLINE size_t home_of(step_t origin, step_t first, step_t last, unsigned shift)
{
    /* Only FIRST needs its placement here, and without those bits LAST fits below it. */
    const unsigned low_bits = STEP_PLACEMENT_BITS + STEP_FLAG_BITS;
    uint64_t mixed = (origin >> low_bits) * UINT64_C(0xc2b2ae3d27d4eb4f) + first + (last >> low_bits);
    return (size_t)(mixed * UINT64_C(0x9e3779b97f4a7c15) >> shift);
}

static ALWAYS_INLINE bool holds(const struct stepped_range *slot, step_t origin, step_t first, step_t last)
{
    return LIKELY(slot->origin == origin) && LIKELY(slot->first == first) && LIKELY(slot->last == last);
}

/* RANGE changes places with whatever is in its home, as it is likely to run again soon. */
static void put(struct range_counter *counter, const struct stepped_range *range)
{
    size_t home = home_of(range->origin, range->first, range->last, counter->shift), i = home;
    struct stepped_range *slots = counter->slots, found = *range;
    while (slots[i].first && !holds(&slots[i], range->origin, range->first, range->last))
        i = (i + 1) & (size_t)(UINT64_MAX >> counter->shift);
    counter->room -= !slots[i].first;
    found.count += slots[i].count;
    slots[i] = slots[home];
    slots[home] = found;
}

/* Moves what the table holds to one of PAGES, or to the profile if that would be no larger. */
static void replace_table(struct range_counter *counter, size_t pages)
{
    struct stepped_range *old = counter->slots;
    size_t old_pages = counter->pages;
    if (pages)
        make_table(counter, pages);
    for (const struct stepped_range *range = old; range < old + slot_count(old_pages); range++)
        if (range->first)
            (pages > old_pages ? put : add_range)(counter, range);
    free_huge(old, old_pages);
}

static NOINLINE void count_rare_range(struct range_counter *counter, step_t origin, step_t first, step_t last)
{
    put(counter, &(struct stepped_range){origin, first, last, 1});
}

static void make_room(struct range_counter *counter)
{
    if (UNLIKELY(counter->room <= RUN_MOST_STEPS))
        replace_table(counter, MIN(counter->pages * 2, MOST_PAGES));
}

/* Counts what is open, as the flow does not go on from there in this stream. */
static void close_range(struct range_counter *counter, struct open_range *open)
{
    if (open->first) {
        make_room(counter);
        count_rare_range(counter, open->origin, open->first, open->last);
    } else if (ends_in_branch(open->origin)) {
        uint64_t target = open->next_address;
        if (!target && !step_block(open->origin)->indirect)
            target = step_target(open->origin);
        const struct mapping *mapping =
            target && open->task ? machine_mapping(counter->setup->machine, open->task, target) : NULL;
        struct edge_place to = edge_profile_locate(counter->profile, mapping, target);
        enum range_entry entry = add_branch(counter, open->origin, to, 1);
        if (to.file)
            edge_file_add_range(to.file,
                                &(struct edge_range){to.address, to.address, 1, .entry = (uint8_t)entry,
                                                     .is_cut = true, .is_empty = true});
    }
    *open = (struct open_range){0};
}

/* In three loops, so that the processor has nothing to mispredict, and fetches many slots at a time. */
static void count_steps(struct range_counter *counter, struct open_range *open, const step_t *steps,
                        size_t count)
{
    /* Each taken step and the one after it. Three words from a taken step on are then a range's key. */
    step_t turns[2 * RUN_MOST_STEPS + 2], *end = turns;
    turns[0] = open->origin;
    turns[1] = open->first ? open->first : steps[0];
#pragma GCC unroll 8
    for (size_t i = 0; i + 1 < count; i++) {
        memcpy(end + 2, steps + i, 2 * sizeof(step_t));
        end += 2 * (steps[i] & STEP_TAKEN);
    }
    open->last = end[2] = steps[count - 1];
    end[3] = 0;
    end += 2 * (open->last & STEP_TAKEN);
    open->origin = end[0];
    open->first = end[1];

    make_room(counter);
    struct stepped_range *slots = counter->slots, *homes[RUN_MOST_STEPS];
    unsigned shift = counter->shift;
    size_t ranges = (size_t)(end - turns) / 2;
#pragma GCC unroll 2
    for (size_t i = 0; i < ranges; i++) {
        const step_t *key = &turns[2 * i];
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): all up to `end` has been written */
        homes[i] = &slots[home_of(key[0], key[1], key[2], shift)];
        __builtin_prefetch(homes[i], 1);
    }
#pragma GCC unroll 2
    for (size_t i = 0; i < ranges; i++) {
        const step_t *key = &turns[2 * i];
        /* The steps of the next call, which another core may have written, are read only once. */
        __builtin_prefetch(steps + count + 2 * i, 0, 0);
        if (LIKELY(holds(homes[i], key[0], key[1], key[2])))
            homes[i]->count++;
        else
            count_rare_range(counter, key[0], key[1], key[2]);
    }
}

static void count_run(struct range_counter *counter, struct open_range *open, const struct flow_batch *batch,
                      const struct flow_item *item)
{
    const step_t *steps = batch->steps.items + item->run.first;
    uint64_t expected = open->first ? step_end(open->last) : open->next_address;
    bool is_same_thread =
        open->task == item->task || (open->task && item->task && open->task->tid == item->task->tid);
    if (expected != step_address(steps[0]) || !is_same_thread)
        close_range(counter, open);
    for (size_t done = 0; done < item->run.count; done += RUN_MOST_STEPS)
        count_steps(counter, open, steps + done, MIN(item->run.count - done, RUN_MOST_STEPS));
    open->next_address = item->run.next_address;
    open->task = item->task;
}

/* Only within a stream is the order of items the same for any number of threads. */
static struct open_range *open_range_of(struct range_counter *counter, const struct flow_item *item)
{
    uint64_t key =
        item->cpu != -1 ? thread_key(-1, item->cpu) : thread_key(item->task ? item->task->tid : -1, -1);
    struct open_range *open = hashmap_get(&counter->streams, key);
    if (!open)
        hashmap_put(&counter->streams, key, open = arena_zalloc(&counter->arena, sizeof(*open)));
    return open;
}

/* A run may end before its source knows where the last branch leads. EVENT then tells. */
static void learn_target(struct open_range *open, const struct flow_event *event)
{
    if (open->origin && !open->first && !open->next_address && event->from == step_last_address(open->origin))
        open->next_address = event->to;
}

void range_counter_add(struct range_counter *counter, const struct flow_batch *batch, size_t first,
                       size_t end)
{
    for (const struct flow_item *item = batch->items.items + first; item < batch->items.items + end; item++) {
        if (item->kind == FLOW_BRANCH) {
            learn_target(open_range_of(counter, item), item->event);
        } else if (item->kind == FLOW_RUN && item->run.count) {
            struct open_range *open = open_range_of(counter, item);
            if (!item->hidden && filter_passes_item(counter->profile->filter, item))
                count_run(counter, open, batch, item);
            else
                close_range(counter, open);
        }
    }
}

void range_counter_finish(struct range_counter *counter)
{
    map_for_each (stream, &counter->streams)
        close_range(counter, stream->value);
    replace_table(counter, 0);
    hashmap_free(&counter->streams);
    arena_free(&counter->arena);
    free(counter);
}
