#include "profile/unit_graph.h"

#include "base/search.h"

/* What unit_graph_passes() knows of a block. */
enum {
    MARK_OUTSIDE,
    MARK_INSIDE,
    MARK_ON_PATH,
    MARK_IN_NO_LOOP,
};

/*
 * GCC knows that these return, so gcov does not end a block at a call of one. They are those of its built-in
 * functions, and of the C library's pure ones, that are common in conditions.
 */
static bool always_returns(struct image *image, uint64_t target)
{
    static const char *const names[] = {"__ctype_b_loc", "__errno_location", "abs",     "atoi",
                                        "atol",          "calloc",           "fabs",    "free",
                                        "isalnum",       "isalpha",          "isdigit", "isspace",
                                        "malloc",        "memchr",           "memcmp",  "memcpy",
                                        "memmove",       "memset",           "pow",     "realloc",
                                        "snprintf",      "sprintf",          "sqrt",    "strcasecmp",
                                        "strcat",        "strchr",           "strcmp",  "strcpy",
                                        "strcspn",       "strdup",           "strlen",  "strncasecmp",
                                        "strncmp",       "strncpy",          "strnlen", "strpbrk",
                                        "strrchr",       "strspn",           "strstr",  "tolower",
                                        "toupper"};
    uint64_t position;
    const struct symbol *callee =
        image_elf_position(image, target, &position) ? image_symbol_at(image, position) : NULL;
    size_t index = partition_point(i, callee ? ARRAY_SIZE(names) : 0, strcmp(names[i], callee->raw_name) < 0);
    return callee && index < ARRAY_SIZE(names) && !strcmp(names[index], callee->raw_name);
}

static bool ends_block(struct image *image, const struct insn *insn)
{
    if (insn->kind == INSN_CALL)
        return insn->indirect || !always_returns(image, insn->target);
    return insn->kind == INSN_JUMP || insn->kind == INSN_RETURN;
}

static void add_instruction(struct unit_graph *graph, uint64_t address, const struct insn *insn,
                            const struct count_level *level, uint32_t span)
{
    const struct graph_instruction *before =
        graph->instructions.count ? vec_last(&graph->instructions) : NULL;
    uint64_t count = level ? level->count : 0;
    bool starts_block = !before || before->address + before->length != address || before->ends_block ||
                        before->count != count ||
                        (level && level->address == address && before->kind != INSN_CALL);
    vec_push(&graph->instructions,
             (struct graph_instruction){
                 .address = address,
                 .target = insn->kind == INSN_JUMP && !insn->indirect ? insn->target : 0,
                 .count = count,
                 .span = span,
                 .length = insn->length,
                 .kind = insn->kind,
                 .conditional = insn->conditional,
                 .starts_block = starts_block,
                 .ends_block = ends_block(graph->file->image, insn),
             });
}

static void decode_span(struct unit_graph *graph, const struct outline_span *span, uint32_t index)
{
    struct image *image = graph->file->image;
    uint64_t position;
    if (!image_elf_position(image, span->start, &position))
        return;
    uint64_t size = span->end - span->start;
    struct bytes code = image_code(image, position, size);
    enum isa isa = image_isa(image, position);
    const struct count_level *levels = graph->levels->items;
    size_t passed = count_up_to(levels, graph->levels->count, sizeof(*levels), span->start);
    for (uint64_t done = 0; done < code.size;) {
        uint64_t address = span->start + done;
        while (passed < graph->levels->count && levels[passed].address <= address)
            passed++;
        const struct count_level *level = passed ? &levels[passed - 1] : NULL;
        bool has_run = level && level->count;
        /* A line's code may hold literal pools, padding and tables. Where code ran, the trace knows better.
         */
        uint64_t size_of_data = has_run || isa_is_x86(isa) ? 0 : image_data_size(image, position + done);
        uint64_t room = !has_run && passed < graph->levels->count ? levels[passed].address - address : size;
        struct insn insn;
        if (size_of_data) {
            done += MIN(size_of_data, room);
        } else if (insn_decode(has_run ? level->isa : isa, bytes_from(code, done, room), address, &insn)) {
            add_instruction(graph, address, &insn, level, index);
            done += insn.length;
        } else {
            done += MIN(size, room);
        }
    }
}

struct graph_instruction *unit_graph_find(const struct unit_graph *graph, uint64_t address)
{
    struct graph_instruction *found = vec_floor(&graph->instructions, address);
    return found && found->address == address ? found : NULL;
}

const struct edge_branch *unit_graph_branches(const struct unit_graph *graph,
                                              const struct graph_instruction *instruction, size_t *count)
{
    const struct edge_branch *branches = graph->file->branches.items;
    size_t total = instruction->count ? graph->file->branches.count : 0;
    size_t first = partition_point(i, total, branches[i].from < instruction->address);
    for (*count = 0; first + *count < total && branches[first + *count].from == instruction->address;)
        ++*count;
    return *count ? &branches[first] : NULL;
}

static void add_edge(struct unit_graph *graph, struct graph_block *from, const struct graph_instruction *to,
                     uint64_t count)
{
    if (to && count) {
        vec_push(&graph->edges, (struct graph_edge){count, .to = to->block});
        from->edge_count++;
    }
}

/* LAST ends its block. */
static void add_edges(struct unit_graph *graph, const struct graph_instruction *last)
{
    struct graph_block *block = &graph->blocks.items[last->block];
    block->first_edge = (uint32_t)graph->edges.count;
    size_t count;
    const struct edge_branch *branches = unit_graph_branches(graph, last, &count);
    uint64_t onward = last->count;
    for (size_t i = 0; i < count && last->kind != INSN_CALL; i++) {
        onward -= MIN(onward, branches[i].count);
        if (last->kind == INSN_JUMP)
            add_edge(graph, block, unit_graph_find(graph, branches[i].to), branches[i].count);
    }
    if (last == vec_last(&graph->instructions) || last[1].address != last->address + last->length)
        return;
    if (last->kind == INSN_CALL && !last->conditional) {
        /* It came back as often as a range began after it, other than by a jump. */
        const struct edge_range *ranges = graph->file->ranges.items;
        size_t total = onward ? graph->file->ranges.count : 0;
        uint64_t returns = 0;
        for (size_t next = partition_point(i, total, ranges[i].first < last[1].address);
             next < total && ranges[next].first == last[1].address; next++)
            returns += ranges[next].entry == ENTERED_BY_BRANCH ? 0 : ranges[next].count;
        onward = MIN(onward, returns);
    }
    add_edge(graph, block, last + 1, MIN(onward, last[1].count));
}

void unit_graph_build(struct unit_graph *graph, const struct unit_outline *unit)
{
    graph->instructions.count = graph->blocks.count = graph->edges.count = 0;
    for (uint32_t i = 0; i < unit->spans.count; i++)
        decode_span(graph, &unit->spans.items[i], i);
    vec_for_each (instruction, &graph->instructions) {
        struct graph_instruction *target =
            instruction->target ? unit_graph_find(graph, instruction->target) : NULL;
        if (target)
            target->starts_block = true;
    }
    vec_for_each (instruction, &graph->instructions) {
        if (instruction->starts_block)
            vec_push(&graph->blocks, (struct graph_block){instruction->count});
        instruction->block = (uint32_t)graph->blocks.count - 1;
    }
    vec_for_each (instruction, &graph->instructions)
        if (instruction->count &&
            (instruction == vec_last(&graph->instructions) || instruction[1].starts_block))
            add_edges(graph, instruction);
}

void unit_graph_free(struct unit_graph *graph)
{
    vec_free(&graph->instructions);
    vec_free(&graph->blocks);
    vec_free(&graph->edges);
    vec_free(&graph->path);
}

/* The edge by which the search leaves the block at DEPTH of its path. */
static struct graph_edge *path_edge(const struct unit_graph *graph, size_t depth)
{
    return &graph->edges.items[graph->blocks.items[graph->path.items[depth]].next_edge];
}

/* The path has come back to HEAD. Takes the rounds of that loop from its edges, and goes back to HEAD. */
static uint64_t cancel_loop(struct unit_graph *graph, uint32_t head)
{
    size_t start = graph->path.count - 1;
    while (graph->path.items[start] != head)
        start--;
    uint64_t rounds = UINT64_MAX;
    for (size_t i = start; i < graph->path.count; i++)
        rounds = MIN(rounds, path_edge(graph, i)->left);
    for (size_t i = start; i < graph->path.count; i++)
        path_edge(graph, i)->left -= rounds;
    while (graph->path.count > start + 1)
        graph->blocks.items[graph->path.items[--graph->path.count]].mark = MARK_INSIDE;
    return rounds;
}

static void extend_path(struct unit_graph *graph, uint32_t block)
{
    graph->blocks.items[block].mark = MARK_ON_PATH;
    vec_push(&graph->path, block);
}

/* The rounds of all loops that can be reached from START, by a search in depth. */
static uint64_t count_rounds(struct unit_graph *graph, uint32_t start)
{
    uint64_t rounds = 0;
    for (extend_path(graph, start); graph->path.count;) {
        struct graph_block *block = &graph->blocks.items[*vec_last(&graph->path)];
        if (block->next_edge == block->first_edge + block->edge_count) {
            block->mark = MARK_IN_NO_LOOP;
            graph->path.count--;
            continue;
        }
        const struct graph_edge *edge = &graph->edges.items[block->next_edge];
        uint8_t mark = edge->left ? graph->blocks.items[edge->to].mark : MARK_OUTSIDE;
        if (mark == MARK_INSIDE)
            extend_path(graph, edge->to);
        else if (mark == MARK_ON_PATH)
            rounds += cancel_loop(graph, edge->to);
        else
            block->next_edge++;
    }
    return rounds;
}

uint64_t unit_graph_passes(struct unit_graph *graph, const uint32_t *blocks, size_t count)
{
    struct graph_block *all = graph->blocks.items;
    uint64_t total = 0, inner = 0;
    for (size_t i = 0; i < count; i++)
        all[blocks[i]].mark = MARK_INSIDE;
    for (size_t i = 0; i < count; i++) {
        struct graph_block *block = &all[blocks[i]];
        total += block->count;
        block->next_edge = block->first_edge;
        for (uint32_t k = 0; k < block->edge_count; k++) {
            struct graph_edge *edge = &graph->edges.items[block->first_edge + k];
            edge->left = edge->count;
            inner += all[edge->to].mark == MARK_INSIDE ? edge->count : 0;
        }
    }
    total -= MIN(total, inner);
    for (size_t i = 0; i < count && inner; i++)
        if (all[blocks[i]].mark == MARK_INSIDE)
            total += count_rounds(graph, blocks[i]);
    for (size_t i = 0; i < count; i++)
        all[blocks[i]].mark = MARK_OUTSIDE;
    return total;
}
