/* From the counts of a file's instructions to those of its source lines. */
#include "profile/coverage.h"
#include "profile/unit_graph.h"

/* A line of one copy of a function. Each copy is counted by itself, as two can be in one block. */
struct line_copy {
    struct covered_source *source;
    uint32_t line;
    uint32_t function;
    uint32_t next;     /* one more than the index of another with the same key, or 0 */
    uint32_t last_use; /* one more than the index in `uses`, or 0 */
    uint32_t branches; /* how many it has so far */
};

/* A block has code of a line. */
struct line_use {
    uint32_t block;
    uint32_t previous;   /* as `last_use` */
    bool has_later_line; /* of the same function */
};

/* What the instructions tell of a function in the outline. */
struct function_copy {
    const struct source_line *first_line; /* NULL if it has no code */
    uint32_t top_use, top_line;           /* its last line in the latest block, and that use; or 0 */
    uint64_t first_count;                 /* of its first instruction that ran */
    uint64_t loops;                       /* jumps from within it to its entry */
};

/* One for each thread. */
struct line_counter {
    struct job job;
    atomic_size_t *units_taken;
    struct unit_graph graph;
    struct coverage coverage;
    const struct unit_outline *unit;
    VEC(struct line_copy) copies;
    struct hashmap copy_numbers; /* by function and line: one more than the index */
    VEC(struct line_use) uses;
    VEC(uint32_t) blocks;
    VEC(struct function_copy) functions; /* and one more, for code that is in none */
};

/* NULL if PLACE is no line. The pointer lasts until the next call. */
static struct line_copy *find_copy(struct line_counter *counter, uint32_t function, struct source_line place)
{
    struct covered_source *source = place.line ? coverage_source(&counter->coverage, place.path) : NULL;
    if (!source)
        return NULL;
    uint64_t key = (uint64_t)function << 32 | place.line;
    uint32_t first = (uint32_t)(uintptr_t)hashmap_get(&counter->copy_numbers, key);
    for (uint32_t number = first; number; number = counter->copies.items[number - 1].next)
        if (counter->copies.items[number - 1].source == source)
            return &counter->copies.items[number - 1];
    vec_push(&counter->copies, (struct line_copy){source, place.line, function, first});
    hashmap_put(&counter->copy_numbers, key, (void *)counter->copies.count);
    return vec_last(&counter->copies);
}

static void use_line(struct line_counter *counter, struct line_copy *copy, uint32_t block)
{
    if (!copy || (copy->last_use && counter->uses.items[copy->last_use - 1].block == block))
        return;
    vec_push(&counter->uses, (struct line_use){block, copy->last_use});
    copy->last_use = (uint32_t)counter->uses.count;
    struct function_copy *function =
        &counter->functions.items[MIN(copy->function, counter->functions.count - 1)];
    struct line_use *top = function->top_use ? &counter->uses.items[function->top_use - 1] : NULL;
    if (top && top->block == block) {
        (copy->line < function->top_line ? vec_last(&counter->uses) : top)->has_later_line = true;
        if (copy->line < function->top_line)
            return;
    }
    function->top_use = copy->last_use;
    function->top_line = copy->line;
}

/* Inlined code is also part of the lines that call it, and of their functions. */
static void use_lines(struct line_counter *counter, const struct graph_instruction *instruction)
{
    const struct outline_span *span = &counter->unit->spans.items[instruction->span];
    const struct source_line *place = &span->source;
    for (uint32_t index = span->function;;) {
        use_line(counter, find_copy(counter, index, *place), instruction->block);
        if (index == NO_OWNER)
            return;
        const struct outline_function *function = &counter->unit->functions.items[index];
        struct function_copy *copy = &counter->functions.items[index];
        copy->first_line = copy->first_line ? copy->first_line : place;
        copy->first_count = copy->first_count ? copy->first_count : instruction->count;
        index = function->caller;
        place = &function->call;
        if (index == NO_OWNER)
            return;
    }
}

static void count_branch(struct line_counter *counter, const struct graph_instruction *instruction)
{
    const struct outline_span *span = &counter->unit->spans.items[instruction->span];
    size_t count;
    const struct edge_branch *branches = unit_graph_branches(&counter->graph, instruction, &count);
    uint64_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        taken += branches[i].count;
        for (uint32_t index = span->function; instruction->kind == INSN_JUMP && index != NO_OWNER;
             index = counter->unit->functions.items[index].caller)
            if (counter->unit->functions.items[index].entry == branches[i].to)
                counter->functions.items[index].loops += branches[i].count;
    }
    struct line_copy *copy =
        instruction->conditional ? find_copy(counter, span->function, span->source) : NULL;
    if (copy)
        vec_push(&copy->source->branches,
                 (struct covered_branch){copy->line, copy->branches++, instruction->count, taken});
}

static void count_function(struct line_counter *counter, uint32_t index)
{
    const struct outline_function *function = &counter->unit->functions.items[index];
    const struct function_copy *copy = &counter->functions.items[index];
    if (!copy->first_line)
        return;
    /* GCC does not say where a lambda is defined. */
    struct line_copy *head =
        find_copy(counter, index, function->definition.line ? function->definition : *copy->first_line);
    if (!head)
        return;
    const struct graph_instruction *entry = unit_graph_find(&counter->graph, function->entry);
    uint64_t count = entry ? entry->count - MIN(entry->count, copy->loops) : 0;
    /* The compiler may have given an inlined function other ways in, and a trace may begin inside any. */
    if (!count)
        count = function->caller == NO_OWNER ? copy->first_count > 0 : copy->first_count;
    vec_push(&head->source->functions, (struct covered_function){head->line, function->name, count});
    /* gcov counts the line with the name, but the code that enters a function is on that of its brace. */
    if (!head->last_use)
        vec_push(&head->source->lines, (struct covered_line){head->line, count});
}

/* Lists the blocks with code of COPY, or only those in which its function has no later line. */
static void list_blocks(struct line_counter *counter, const struct line_copy *copy, bool only_own)
{
    counter->blocks.count = 0;
    for (uint32_t number = copy->last_use; number; number = counter->uses.items[number - 1].previous) {
        const struct line_use *use = &counter->uses.items[number - 1];
        if (!only_own || !use->has_later_line)
            vec_push(&counter->blocks, use->block);
    }
}

/*
 * Without optimisation this follows gcov, for which a block belongs to its last line, and a line runs when
 * the flow enters its blocks or loops in them. An optimiser scatters a line over blocks that run one after
 * another, so there the busiest is nearer to the truth.
 */
static uint64_t times_run(struct line_counter *counter, const struct line_copy *copy)
{
    struct unit_graph *graph = &counter->graph;
    uint64_t count = 0;
    if (!counter->unit->is_optimised) {
        list_blocks(counter, copy, true);
        count = unit_graph_passes(graph, counter->blocks.items, counter->blocks.count);
    }
    if (count)
        return count;
    list_blocks(counter, copy, false);
    if (!counter->unit->is_optimised)
        return unit_graph_passes(graph, counter->blocks.items, counter->blocks.count);
    vec_for_each (block, &counter->blocks)
        count = MAX(count, graph->blocks.items[*block].count);
    return count;
}

static void count_unit(void *context, const struct unit_outline *unit)
{
    struct line_counter *counter = context;
    counter->unit = unit;
    counter->copies.count = counter->uses.count = counter->functions.count = 0;
    vec_reach(&counter->functions, unit->functions.count);
    unit_graph_build(&counter->graph, unit);
    vec_for_each (instruction, &counter->graph.instructions) {
        if (instruction->starts_block || instruction->span != instruction[-1].span)
            use_lines(counter, instruction);
        if (instruction->conditional || instruction->kind == INSN_JUMP)
            count_branch(counter, instruction);
    }
    vec_for_each (copy, &counter->copies)
        vec_push(&copy->source->lines, (struct covered_line){copy->line, times_run(counter, copy)});
    for (uint32_t i = 0; i < unit->functions.count; i++)
        count_function(counter, i);
    hashmap_free(&counter->copy_numbers);
}

static void count_units(struct job *job, UNUSED unsigned thread)
{
    struct line_counter *counter = CONTAINER_OF(job, struct line_counter, job);
    debuginfo_outline(counter->graph.file->image, counter->units_taken, count_unit, counter);
    unit_graph_free(&counter->graph);
    vec_free(&counter->copies);
    vec_free(&counter->uses);
    vec_free(&counter->blocks);
    vec_free(&counter->functions);
}

bool coverage_add_file(struct coverage *coverage, const struct edge_file *file, struct pool *pool)
{
    count_levels levels = {0};
    edge_file_levels(file, &levels);
    atomic_size_t units_taken = 0;
    size_t threads = pool_size(pool);
    struct line_counter *counters = xcalloc(threads, sizeof(*counters));
    for (size_t i = 0; i < threads; i++) {
        counters[i] = (struct line_counter){{count_units}, &units_taken, {file, &levels}};
        pool_submit(pool, &counters[i].job);
    }
    bool has_lines = false;
    for (size_t i = 0; i < threads; i++) {
        pool_wait(pool, &counters[i].job);
        has_lines |= counters[i].coverage.sources.count > 0;
        coverage_absorb(coverage, &counters[i].coverage);
    }
    free(counters);
    vec_free(&levels);
    return has_lines;
}
