#include "report/graph_text.h"

enum {
    MARGIN = 12,
    LANE_WIDTH = 11,
};

struct graph_printer {
    struct call_graph graph;
    const struct graph_options *options;
    uint64_t least; /* period */
    struct text margin, name;
    struct text *out;
};

/* A branch that is still to be printed. Graphs can be too deep for recursion. */
struct pending_branch {
    struct graph_branch *branch;
    size_t depth; /* the size of the margin, or the length of the chain before it */
    bool is_last;
};

typedef VEC(struct pending_branch) pending_branches;

/* How many children of BRANCH reach the threshold. */
static size_t shown_children(struct graph_printer *printer, struct graph_branch *branch)
{
    size_t count = graph_children(&printer->graph, branch);
    while (count && branch->children[count - 1].cost.period < printer->least)
        count--;
    return count;
}

static void push_children(struct graph_printer *printer, pending_branches *stack, struct graph_branch *branch,
                          size_t depth)
{
    for (size_t count = shown_children(printer, branch), i = count; i-- > 0;)
        vec_push(stack, (struct pending_branch){&branch->children[i], depth, i + 1 == count});
}

static void add_name(struct graph_printer *printer, const struct location *location)
{
    printer->name.size = 0;
    location_write_name(location, &printer->name);
    text_add_name(printer->out, text_string(&printer->name), 0);
}

static void add_value(const struct graph_printer *printer, struct cost cost)
{
    if (printer->options->value != GRAPH_PERCENT) {
        text_add_unsigned(printer->out, printer->options->value == GRAPH_PERIOD ? cost.period : cost.samples,
                          0);
        return;
    }
    text_add_hundredths(printer->out, ranking_percent(printer->graph.ranking, 0, cost), 0);
    text_add_char(printer->out, '%');
}

static void begin_line(struct graph_printer *printer, const char *rest)
{
    text_add(printer->out, printer->margin.data, printer->margin.size);
    text_add_string(printer->out, rest);
}

static bool has_heir(struct graph_printer *printer, struct graph_branch *branch)
{
    return graph_children(&printer->graph, branch) == 1 &&
           branch->children->cost.samples == branch->cost.samples;
}

/* Ends the line with BRANCH's name, and lists below it what all its samples go on to. Returns the last of
 * that. */
static struct graph_branch *print_stem(struct graph_printer *printer, struct graph_branch *branch)
{
    for (;; begin_line(printer, "")) {
        add_name(printer, branch->location);
        text_add_char(printer->out, '\n');
        if (!has_heir(printer, branch))
            return branch;
        branch = branch->children;
    }
}

static void print_tree(struct graph_printer *printer, bool repeats_entry)
{
    struct graph_branch *top = &printer->graph.trunk;
    size_t start = printer->out->size;
    text_fill(&printer->margin, ' ', MARGIN);
    if (shown_children(printer, top) == 1 && top->children->cost.period == top->cost.period) {
        top = top->children;
        if (!repeats_entry || has_heir(printer, top)) {
            begin_line(printer, "|\n");
            begin_line(printer, "---");
            text_add_string(&printer->margin, "   ");
            top = print_stem(printer, repeats_entry ? top->children : top);
        }
    }
    pending_branches stack = {0};
    push_children(printer, &stack, top, printer->margin.size);
    while (stack.count) {
        struct pending_branch next = stack.items[--stack.count];
        printer->margin.size = next.depth;
        begin_line(printer, "|          \n");
        begin_line(printer, next.is_last ? " --" : "|--");
        add_value(printer, next.branch->cost);
        text_add_string(printer->out, "--");
        text_add_name(&printer->margin, next.is_last ? "" : "|", -LANE_WIDTH);
        push_children(printer, &stack, print_stem(printer, next.branch), printer->margin.size);
    }
    if (printer->out->size > start)
        text_add_char(printer->out, '\n');
    vec_free(&stack);
}

struct chain {
    struct cost cost;
    size_t start, end; /* of its text */
};

static int compare_chains(const void *left, const void *right)
{
    const struct chain *a = left, *b = right;
    if (a->cost.period != b->cost.period)
        return a->cost.period > b->cost.period ? -1 : 1;
    return COMPARE(a->start, b->start);
}

static void write_chain(struct graph_printer *printer, struct graph_branch *const *branches, size_t count,
                        struct cost cost)
{
    bool is_flat = printer->options->layout == LAYOUT_FLAT;
    text_fill(printer->out, ' ', is_flat ? LANE_WIDTH : 0);
    add_value(printer, cost);
    for (size_t i = 0; i < count; i++) {
        text_add_string(printer->out, is_flat ? "\n                " : i ? ";" : " ");
        add_name(printer, branches[i]->location);
    }
    text_add_string(printer->out, is_flat ? "\n\n" : "\n");
}

static void print_chains(struct graph_printer *printer)
{
    struct text *out = printer->out, texts = {0};
    printer->out = &texts;
    VEC(struct chain) chains = {0};
    VEC(struct graph_branch *) path = {0};
    pending_branches stack = {0};
    push_children(printer, &stack, &printer->graph.trunk, 0);
    while (stack.count) {
        struct pending_branch next = stack.items[--stack.count];
        path.count = next.depth;
        vec_push(&path, next.branch);
        push_children(printer, &stack, next.branch, path.count);
        struct chain chain = {next.branch->cost, texts.size};
        for (size_t i = 0; i < next.branch->child_count; i++)
            chain.cost = cost_without(chain.cost, next.branch->children[i].cost);
        if (!chain.cost.samples || chain.cost.period < printer->least)
            continue;
        /* As in perf, a flat chain is shown with the samples of the longer ones that begin with it. */
        write_chain(printer, path.items, path.count,
                    printer->options->layout == LAYOUT_FLAT ? next.branch->cost : chain.cost);
        chain.end = texts.size;
        vec_push(&chains, chain);
    }
    vec_sort(&chains, compare_chains);
    if (printer->options->most_chains)
        chains.count = MIN(chains.count, printer->options->most_chains);
    vec_for_each (chain, &chains)
        text_add(out, texts.data + chain->start, chain->end - chain->start);
    vec_free(&chains);
    vec_free(&path);
    vec_free(&stack);
    text_free(&texts);
    printer->out = out;
}

void print_graph(const struct ranking *ranking, const struct entry *entry,
                 const struct graph_options *options, struct text *out)
{
    struct graph_printer printer = {
        .options = options,
        .least = (uint64_t)((double)ranking->totals[0].period * (options->threshold / 100)),
        .out = out,
    };
    if (options->layout == LAYOUT_NO_GRAPH || !ranking->paths->has_stacks ||
        entry_cost(ranking, entry, 0).period < printer.least)
        return;
    call_graph_open(&printer.graph, ranking, entry,
                    options->from_callee ? GRAPH_FROM_INSIDE : GRAPH_FROM_OUTSIDE);
    const struct sort_key *first = ranking->options.keys.items[0];
    /* A list of symbols has just named the first function, unless that is an outer caller. */
    if (options->layout == LAYOUT_TREE)
        print_tree(&printer, first->value == VALUE_SYMBOL && first->kind == KEY_OF_LOCATION &&
                                 printer.graph.trunk.child_count &&
                                 printer.graph.trunk.children->location->symbol == entry->location->symbol &&
                                 printer.graph.trunk.children->location->inlined == entry->location->inlined);
    else
        print_chains(&printer);
    call_graph_free(&printer.graph);
    text_free(&printer.margin);
    text_free(&printer.name);
}
