#include "profile/call_graph.h"

#include "base/search.h"

typedef VEC(struct graph_member) graph_members;

static const uint32_t *occurrences_of(const struct call_graph *graph)
{
    return graph->ranking->occurrences + graph->entry->first;
}

static size_t occurrence_count(const struct call_graph *graph)
{
    return graph->entry->end - graph->entry->first;
}

/* How many of the entry's nodes come before PLACE. */
static size_t occurrences_before(const struct call_graph *graph, uint32_t place)
{
    return partition_point(i, occurrence_count(graph),
                           graph->ranking->nodes[occurrences_of(graph)[i]].place < place);
}

static struct cost share_under(const struct call_graph *graph, uint32_t node, enum graph_share share)
{
    const struct node_summary *summary = &graph->ranking->nodes[node];
    if (share == SHARE_ALL)
        return summary->total;
    struct cost own =
        cost_without(graph->own_before[occurrences_before(graph, summary->place + summary->size)],
                     graph->own_before[occurrences_before(graph, summary->place)]);
    return share == SHARE_OWN ? own : cost_without(summary->total, own);
}

static void add_member(const struct call_graph *graph, graph_members *members, uint32_t node,
                       enum graph_share share, struct cost cost)
{
    const struct paths *paths = graph->ranking->paths;
    if (cost.samples && !node_is_root(paths, node) && !node_is_apart(paths, node))
        vec_push(members, (struct graph_member){node, node_location(paths, node)->kin, share, cost});
}

static void add_caller(const struct call_graph *graph, graph_members *members, uint32_t node,
                       struct cost cost)
{
    add_member(graph, members, call_tree_parent(&graph->ranking->paths->tree, node), SHARE_GIVEN, cost);
}

static void add_callees(const struct call_graph *graph, graph_members *members, uint32_t node,
                        enum graph_share share)
{
    const struct child_lists *children = &graph->ranking->children;
    for (uint32_t i = children->starts[node]; i < children->starts[node + 1]; i++)
        add_member(graph, members, children->nodes[i], share, share_under(graph, children->nodes[i], share));
}

static int compare_members(const void *left, const void *right)
{
    const struct graph_member *a = left, *b = right;
    return COMPARE(a->kin, b->kin);
}

static int compare_branches(const void *left, const void *right)
{
    const struct graph_branch *a = left, *b = right;
    if (a->cost.period != b->cost.period)
        return a->cost.period > b->cost.period ? -1 : 1;
    CLEANUP(text_free) struct text first = {0};
    CLEANUP(text_free) struct text second = {0};
    location_write_name(a->location, &first);
    location_write_name(b->location, &second);
    return strcmp(text_string(&first), text_string(&second));
}

/* Makes the children of BRANCH from NEXT, which it frees. */
static void branch_out(struct call_graph *graph, struct graph_branch *branch, graph_members *next)
{
    branch->has_children = true;
    if (!next->count)
        return;
    vec_sort(next, compare_members);
    const struct graph_member *members =
        arena_copy(&graph->arena, next->items, next->count * sizeof(*members));
    VEC(struct graph_branch) children = {0};
    for (size_t i = 0; i < next->count; i++) {
        if (!i || members[i].kin != members[i - 1].kin) {
            const struct location *location = &graph->ranking->paths->locations.items[members[i].kin];
            uint64_t name = location->inlined ? hash_bytes(location->inlined, strlen(location->inlined))
                                              : (uintptr_t)location->symbol;
            vec_push(&children,
                     (struct graph_branch){location, name + location->address, .members = &members[i]});
        }
        vec_last(&children)->member_count++;
        cost_add(&vec_last(&children)->cost, members[i].cost);
    }
    vec_sort(&children, compare_branches);
    branch->children = arena_copy(&graph->arena, children.items, children.count * sizeof(*children.items));
    branch->child_count = children.count;
    vec_free(&children);
    vec_free(next);
}

size_t graph_children(struct call_graph *graph, struct graph_branch *branch)
{
    graph_members next = {0};
    for (size_t i = 0; i < branch->member_count && !branch->has_children; i++) {
        const struct graph_member *member = &branch->members[i];
        if (member->share == SHARE_GIVEN)
            add_caller(graph, &next, member->node, member->cost);
        else
            add_callees(graph, &next, member->node, member->share);
    }
    if (!branch->has_children)
        branch_out(graph, branch, &next);
    return branch->child_count;
}

/* The index of the entry's first node that does not lie under the one at INDEX. */
static size_t occurrence_after(const struct call_graph *graph, size_t index)
{
    const struct node_summary *summary = &graph->ranking->nodes[occurrences_of(graph)[index]];
    return occurrences_before(graph, summary->place + summary->size);
}

/* A sample of a callee is shown from the innermost of the entry's frames. */
static void begin_inside(const struct call_graph *graph, graph_members *next)
{
    const struct ranking *ranking = graph->ranking;
    for (size_t i = 0; i < occurrence_count(graph); i++) {
        uint32_t node = occurrences_of(graph)[i];
        struct cost cost = node_cost(ranking->paths, node);
        if (node_is_apart(ranking->paths, node)) {
            add_caller(graph, next, node, cost);
            continue;
        }
        if (ranking->options.children) {
            cost_add(&cost, share_under(graph, node, SHARE_OTHERS));
            for (size_t inner = i + 1, end = occurrence_after(graph, i); inner < end;
                 inner = occurrence_after(graph, inner))
                cost = cost_without(cost, share_under(graph, occurrences_of(graph)[inner], SHARE_OTHERS));
        }
        add_member(graph, next, node, SHARE_GIVEN, cost);
    }
}

static void begin_at_outermost(const struct call_graph *graph, enum graph_kind kind, graph_members *next)
{
    const struct ranking *ranking = graph->ranking;
    bool children = ranking->options.children;
    uint32_t root = 0;
    for (size_t i = 0; i < occurrence_count(graph); i = children ? occurrence_after(graph, i) : i + 1) {
        uint32_t node = occurrences_of(graph)[i];
        if (kind == GRAPH_OF_CALLERS) {
            add_caller(graph, next, node,
                       children ? ranking->nodes[node].total : node_cost(ranking->paths, node));
        } else if (kind == GRAPH_OF_CALLEES) {
            if (children)
                add_callees(graph, next, node, SHARE_ALL);
        } else {
            if (root != ranking->nodes[node].root)
                add_callees(graph, next, root = ranking->nodes[node].root, SHARE_OWN);
            if (children)
                add_member(graph, next, node, SHARE_OTHERS, share_under(graph, node, SHARE_OTHERS));
        }
    }
}

void call_graph_open(struct call_graph *graph, const struct ranking *ranking, const struct entry *entry,
                     enum graph_kind kind)
{
    *graph = (struct call_graph){ranking, entry, .trunk.cost = entry_cost(ranking, entry, 0)};
    graph->own_before = xcalloc(occurrence_count(graph) + 1, sizeof(struct cost));
    for (size_t i = 0; i < occurrence_count(graph); i++) {
        graph->own_before[i + 1] = graph->own_before[i];
        cost_add(&graph->own_before[i + 1], node_cost(ranking->paths, occurrences_of(graph)[i]));
    }
    graph_members next = {0};
    if (kind == GRAPH_FROM_INSIDE)
        begin_inside(graph, &next);
    else
        begin_at_outermost(graph, kind, &next);
    branch_out(graph, &graph->trunk, &next);
}

void call_graph_free(struct call_graph *graph)
{
    free(graph->own_before);
    arena_free(&graph->arena);
}
