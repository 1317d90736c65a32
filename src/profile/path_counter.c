#include "profile/path_counter.h"

#include "decode/branch_stack/branch_stack.h"
#include "profile/path_follower.h"

enum {
    MEMO_BITS = 16,
};

/* How an address came to be looked up, beside its privilege level. */
enum address_use {
    USE_OWN = 0 << 4,
    USE_FRAME = 1 << 4,
    USE_WITH_INLINES = 2 << 4,
    USE_BRANCH = 3 << 4,
    USE_MASK = 3 << 4,
};

/* The locations of an address, outermost first. A newcomer takes the place of what has the same hash. */
struct address_memo {
    const struct space *space;
    uint64_t address;
    uint32_t use, count;
    union {
        uint32_t only;
        uint32_t *many;
    };
};

/* Where a traced thread was last seen. */
struct thread_trail {
    uint32_t path; /* 0 if that is not known, or was not counted */
    uint64_t time;
    size_t depth;
    const struct symbol *function;
};

struct path_counter {
    struct profile *profile;
    struct paths *paths;
    const struct machine *machine;
    struct path_counter_options options;
    struct resolver resolver;
    struct path_follower *follower;
    struct hashmap trails; /* by thread */

    /* Of the latest sample or run. */
    struct path_context context;
    const struct task *task;
    uint32_t root;
    bool task_passes;
    const struct task *traced_task; /* of the latest run */
    struct thread_trail *trail;

    struct address_memo memos[1 << MEMO_BITS];
};

/*
 * Without a symbol, perf knows a frame by its address at run time, and so takes it for another than the
 * sample's own. It tells the ends of branches apart by that address too, though it does not show it.
 */
static uint32_t locate(struct path_counter *counter, const struct task *task, struct function_frame function,
                       enum address_use use)
{
    struct place place = function.place;
    const struct mapping *mapping = place.mapping;
    if (!place.symbol && !counter->profile->named_only)
        place = place_in_function(place);
    struct location location = {
        .image = mapping ? mapping->image : NULL,
        .symbol = place.symbol,
        .inlined = function.inlined ? function.name : NULL,
        .function = profile_locate(counter->profile, task, mapping, place.address).function,
        .kernel = mapping ? mapping->kernel : machine_is_kernel_address(counter->machine, place.address),
        .passes = filter_passes_address(counter->options.narrowing, mapping, place.address),
    };
    struct source_line source = function.source;
    if (counter->options.detail.lines && (source.path || place_source(&place, &source)) && source.line) {
        location.file = source.path;
        location.line = source.line;
    }
    if (!place.symbol) {
        bool as_perf = counter->profile->named_only,
             at_run_time = as_perf && (use == USE_FRAME || use == USE_WITH_INLINES);
        location.address = mapping && !at_run_time ? mapping_position(mapping, place.address) : place.address;
        location.bias = as_perf && use == USE_BRANCH ? place.address - location.address : 0;
    } else if (counter->options.detail.lines && !location.file) {
        location.address = place.offset;
    }
    return paths_location(counter->paths, &location);
}

static NOINLINE void fill_memo(struct path_counter *counter, struct address_memo *memo,
                               const struct task *task)
{
    enum address_use use = memo->use & USE_MASK;
    const struct frame frame = {memo->address, (uint8_t)(memo->use & ~(uint32_t)USE_MASK),
                                use == USE_WITH_INLINES};
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t count = 1;
    if (use == USE_BRANCH)
        functions[0] = (struct function_frame){
            place_find_anywhere(counter->machine, task, frame.cpumode, frame.address)};
    else
        count = frame_functions(&counter->resolver, task, &frame, functions);
    /* perf calls a function inlined whose name in the debug data is not its symbol's. */
    functions[count - 1].inlined &= counter->profile->named_only;
    if (memo->count > 1)
        free(memo->many);
    memo->count = (uint32_t)count;
    uint32_t *locations = count > 1 ? memo->many = xcalloc(count, sizeof(*locations)) : &memo->only;
    for (size_t i = 0; i < count; i++)
        locations[count - 1 - i] = locate(counter, task, functions[i], use);
}

/* USE is an enum address_use plus the privilege level. The result lasts until the next call. */
static ALWAYS_INLINE const struct address_memo *look_up(struct path_counter *counter, const struct task *task,
                                                        uint64_t address, uint32_t use)
{
    const struct space *space =
        machine_is_kernel_address(counter->machine, address) ? task->kernel : task->user;
    struct address_memo *memo =
        &counter->memos[hash_u64(address + use + (uintptr_t)space * 31) % (1 << MEMO_BITS)];
    if (UNLIKELY(memo->address != address || memo->space != space || memo->use != use || !memo->count)) {
        memo->space = space;
        memo->address = address;
        memo->use = use;
        fill_memo(counter, memo, task);
    }
    return memo;
}

static ALWAYS_INLINE uint32_t descend_to(struct path_counter *counter, uint32_t node,
                                         const struct address_memo *memo)
{
    const uint32_t *locations = memo->count > 1 ? memo->many : &memo->only;
    for (uint32_t i = 0; i < memo->count; i++)
        node = call_tree_child(&counter->paths->tree, node, paths_label(locations[i], false));
    return node;
}

static void leave_out(struct path_counter *counter, uint64_t samples, uint64_t period)
{
    hits_add(&counter->paths->left_out, (struct hits){samples, period, counter->context.event},
             &counter->paths->tree.arena);
}

/* Makes these the latest. */
static ALWAYS_INLINE void enter(struct path_counter *counter, const struct task *task, uint32_t event,
                                int32_t cpu, uint64_t time)
{
    const struct path_detail *detail = &counter->options.detail;
    cpu = detail->cpus ? cpu : 0;
    time = detail->interval ? time - time % detail->interval : 0;
    const struct path_context *last = &counter->context;
    if (LIKELY(task == counter->task && event == last->event && cpu == last->cpu && time == last->time))
        return;
    counter->task = task;
    counter->task_passes = filter_passes_task(counter->options.narrowing, task);
    counter->context = (struct path_context){task->comm, time, task->pid, task->tid, cpu, event};
    counter->root = paths_root(counter->paths, &counter->context);
}

/* As in perf, the location of a branch is its target. */
static void count_branches(struct path_counter *counter, const struct sample *sample, const struct task *task)
{
    const struct path_detail *detail = &counter->options.detail;
    struct path_context context = counter->context;
    for (const struct branch_entry *branch = sample->branches;
         branch < sample->branches + sample->branch_count; branch++) {
        context.from = look_up(counter, task, branch->from, USE_BRANCH | PERF_RECORD_MISC_USER)->only;
        context.to = look_up(counter, task, branch->to, USE_BRANCH | PERF_RECORD_MISC_USER)->only;
        context.cycles = detail->cycles ? (uint32_t)branch_cycles(branch) : 0;
        context.prediction =
            detail->predictions ? branch->flags & (BRANCH_PREDICTED | BRANCH_MISPREDICTED) : 0;
        uint32_t node = call_tree_child(&counter->paths->tree, paths_root(counter->paths, &context),
                                        paths_label(context.to, true));
        cost_add(paths_cost(counter->paths, node), (struct cost){1, 1});
    }
}

void path_counter_sample(struct path_counter *counter, const struct sample *sample, const struct task *task)
{
    struct paths *paths = counter->paths;
    enter(counter, task, sample->event->index, sample->cpu, sample->time);
    bool by_branches = counter->options.branch_stacks;
    if (!counter->task_passes) {
        leave_out(counter, by_branches ? sample->branch_count : 1,
                  by_branches ? sample->branch_count : sample->period);
        return;
    }
    if (by_branches) {
        count_branches(counter, sample, task);
        return;
    }
    uint32_t own = look_up(counter, task, sample->ip, USE_OWN | sample->cpumode)->only, node = counter->root;
    if (counter->options.call_chains) {
        resolver_collect_frames(&counter->resolver, sample, task);
        const struct frame *frames = counter->resolver.frames.items;
        for (size_t i = counter->resolver.frames.count; i-- > 0;)
            node = descend_to(
                counter, node,
                look_up(counter, task, frames[i].address,
                        frames[i].cpumode | (frames[i].with_inlines ? USE_WITH_INLINES : USE_FRAME)));
        paths->has_stacks |=
            node != counter->root || (sample->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN);
    }
    if (node == counter->root || node_location_number(paths, node) != own)
        node = call_tree_child(&paths->tree, node, paths_label(own, true));
    cost_add(paths_cost(paths, node), (struct cost){1, sample->period});
}

static struct thread_trail *trail_of(struct path_counter *counter, const struct flow_item *item)
{
    uint64_t key = thread_key(item->task ? item->task->tid : -1, item->cpu);
    struct thread_trail *trail = hashmap_get(&counter->trails, key);
    if (!trail)
        hashmap_put(&counter->trails, key, trail = arena_zalloc(&counter->profile->arena, sizeof(*trail)));
    return trail;
}

static uint32_t root_of_run(void *context, const struct flow_item *item)
{
    struct path_counter *counter = context;
    if (item->task != counter->traced_task || item->task->tid <= 0)
        counter->trail = trail_of(counter, item);
    counter->traced_task = item->task;
    enter(counter, item->task, counter->profile->traced->index, item->cpu, item->time);
    return counter->root;
}

static uint32_t label_of_block(void *context, const struct task *task, struct place place)
{
    return paths_label(locate(context, task, (struct function_frame){place}, USE_OWN), false);
}

static uint32_t descend_in_trace(void *context, uint32_t parent, const struct task *task, uint64_t address)
{
    struct path_counter *counter = context;
    uint32_t use = counter->options.resolver.inlines == INLINES_IN_TRACES_TOO ? USE_WITH_INLINES : USE_OWN;
    return descend_to(counter, parent,
                      look_up(counter, task, address, use | machine_cpumode(counter->machine, address)));
}

/* As in a call's duration, the time between two readings of the clock goes to what ran last before the
 * second. */
static void count_stretch(void *context, const struct flow_item *item, struct path_stretch stretch,
                          UNUSED struct text *out)
{
    struct path_counter *counter = context;
    struct paths *paths = counter->paths;
    struct thread_trail *trail = counter->trail;
    if (item->time > trail->time && trail->path)
        paths->costs.items[trail->path].time += item->time - trail->time;
    trail->time = MAX(trail->time, item->time);
    /* A loop may go back to a function's first instruction. */
    bool is_call =
        stretch.is_at_start && (stretch.function != trail->function || stretch.depth != trail->depth);
    trail->function = stretch.function;
    trail->depth = stretch.depth;
    trail->path = 0;
    if (!stretch.path)
        return;
    if (UNLIKELY(!counter->task_passes)) {
        leave_out(counter, stretch.count, stretch.count);
        return;
    }
    trail->path = stretch.path;
    cost_add(paths_cost(paths, stretch.path), (struct cost){stretch.count, stretch.count});
    uint32_t called = stretch.path;
    while (is_call && node_location(paths, called)->inlined &&
           !node_is_root(paths, call_tree_parent(&paths->tree, called)))
        called = call_tree_parent(&paths->tree, called);
    if (is_call)
        paths_cost(paths, called)->calls++;
}

struct path_counter *path_counter_create(struct profile *profile, struct paths *paths,
                                         const struct machine *machine, const struct filter *filter,
                                         const struct path_counter_options *options)
{
    struct path_counter *counter = xcalloc(1, sizeof(*counter));
    counter->profile = profile;
    counter->paths = paths;
    counter->machine = machine;
    counter->options = *options;
    resolver_init(&counter->resolver, &options->resolver);
    bool by_instruction = options->detail.lines || options->resolver.inlines == INLINES_IN_TRACES_TOO;
    counter->follower = path_follower_create(&(struct path_options){
        &paths->tree, machine, filter, profile->named_only, counter, root_of_run, label_of_block,
        descend_in_trace, count_stretch, by_instruction, .ignores_callers = !options->call_chains});
    return counter;
}

void path_counter_destroy(struct path_counter *counter)
{
    for (size_t i = 0; i < ARRAY_SIZE(counter->memos); i++)
        if (counter->memos[i].count > 1)
            free(counter->memos[i].many);
    path_follower_destroy(counter->follower);
    resolver_free(&counter->resolver);
    hashmap_free(&counter->trails);
    free(counter);
}

void path_counter_run(struct path_counter *counter, const struct run *run)
{
    path_follower_run(counter->follower, run, NULL);
}

void path_counter_gap(struct path_counter *counter, const struct flow_item *item)
{
    trail_of(counter, item)->path = 0;
}
