#include "annotate/html/graph_data.h"

#include "base/json.h"

#include <inttypes.h>

/* A node whose parent has been written. */
struct waiting_node {
    uint32_t node;
    uint32_t parent; /* its number in the page */
};

struct graph_writer {
    struct text *out;
    const struct flames *flames;
    bool full_paths;
    struct text frames; /* those that are used, as JSON */
    uint32_t frame_count;
    uint32_t *numbers;             /* for each frame: its number in the page + 1, if it has one */
    VEC(struct waiting_node) heap; /* the next to be written is first */
};

static size_t size_so_far(const struct graph_writer *writer)
{
    return writer->out->size + writer->frames.size;
}

/* Adds [KIND, NAME, FILE, FUNCTION] to the frames when FRAME is first used. */
static uint32_t number_frame(struct graph_writer *writer, uint32_t frame)
{
    if (writer->numbers[frame])
        return writer->numbers[frame] - 1;
    const struct flame_frame *it = &writer->flames->frames.items[frame];
    struct text *out = &writer->frames;
    text_printf(out, "%s[%d,", out->size ? "," : "", it->kind);
    json_add_string(out, it->name ? it->name : "");
    text_add_char(out, ',');
    json_add_string(out, !it->image           ? ""
                         : writer->full_paths ? image_long_name(it->image)
                                              : image_short_name(it->image));
    if (it->function)
        text_printf(out, ",%" PRIu32, it->function->index);
    text_add_char(out, ']');
    writer->numbers[frame] = ++writer->frame_count;
    return writer->frame_count - 1;
}

static int compare_descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

/* By what they show, since their numbers depend on which was met first. */
static int compare_frames(const struct flames *flames, uint32_t left, uint32_t right)
{
    const struct flame_frame *a = &flames->frames.items[left], *b = &flames->frames.items[right];
    int order = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    if (!order)
        order = strcmp(a->image ? image_long_name(a->image) : "", b->image ? image_long_name(b->image) : "");
    if (!order && a->function && b->function)
        order = compare_descending(b->function->symbol->start, a->function->symbol->start);
    return order ? order : (int)a->kind - (int)b->kind;
}

static bool goes_before(const struct flames *flames, struct waiting_node a, struct waiting_node b)
{
    uint64_t left = flames->costs.items[a.node].period, right = flames->costs.items[b.node].period;
    if (left != right)
        return left > right;
    if (a.parent != b.parent)
        return a.parent < b.parent;
    return compare_frames(flames, flames->tree.nodes.items[a.node].label,
                          flames->tree.nodes.items[b.node].label) < 0;
}

static void offer(struct graph_writer *writer, struct waiting_node candidate)
{
    size_t at = writer->heap.count;
    vec_push(&writer->heap, candidate);
    struct waiting_node *heap = writer->heap.items;
    for (; at && goes_before(writer->flames, candidate, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = candidate;
}

static struct waiting_node take_heaviest(struct graph_writer *writer)
{
    struct waiting_node *heap = writer->heap.items;
    size_t count = --writer->heap.count, at = 0;
    struct waiting_node first = heap[0], last = heap[count];
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && goes_before(writer->flames, heap[child + 1], heap[child]);
        if (!goes_before(writer->flames, heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void offer_children(struct graph_writer *writer, uint32_t node, uint32_t number)
{
    const struct child_lists *children = &writer->flames->children;
    for (uint32_t i = children->starts[node]; i < children->starts[node + 1]; i++)
        if (writer->flames->costs.items[children->nodes[i]].samples)
            offer(writer, (struct waiting_node){children->nodes[i], number});
}

/* Adds PARENT, FRAME, SAMPLES and PERIOD for the root and then the heaviest nodes. Returns how many those
 * are. */
static size_t add_nodes(struct graph_writer *writer, uint32_t root, size_t limit)
{
    const struct flames *flames = writer->flames;
    struct cost cost = flames->costs.items[root];
    text_printf(writer->out, "-1,-1,%" PRIu64 ",%" PRIu64, cost.samples, cost.period);
    uint32_t count = 0;
    offer_children(writer, root, 0);
    while (writer->heap.count && size_so_far(writer) < limit) {
        struct waiting_node next = take_heaviest(writer);
        cost = flames->costs.items[next.node];
        text_printf(writer->out, ",%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64, next.parent,
                    number_frame(writer, flames->tree.nodes.items[next.node].label), cost.samples,
                    cost.period);
        offer_children(writer, next.node, ++count);
    }
    return count;
}

static int compare_calls(const void *left, const void *right, void *flames)
{
    const struct flame_call *a = left, *b = right;
    int order = compare_descending(a->cost.period, b->cost.period);
    if (!order)
        order = compare_frames(flames, a->caller, b->caller);
    return order ? order : compare_frames(flames, a->callee, b->callee);
}

/*
 * Adds [FUNCTION, CALLER'S FRAME, SAMPLES, PERIOD, CALLS] for the heaviest calls, and returns how many those
 * are.
 */
static size_t add_calls(struct graph_writer *writer, const struct flame_graph *graph, size_t limit)
{
    struct flame_call *calls = xcalloc(graph->calls.count + 1, sizeof(*calls));
    size_t count = 0, added = 0;
    map_for_each (slot, &graph->calls)
        calls[count++] = *(const struct flame_call *)slot->value;
    qsort_r(calls, count, sizeof(*calls), compare_calls, (void *)writer->flames);
    for (; added < count && size_so_far(writer) < limit; added++) {
        const struct flame_call *call = &calls[added];
        text_printf(writer->out, "%s[%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
                    added ? "," : "", writer->flames->frames.items[call->callee].function->index,
                    number_frame(writer, call->caller), call->cost.samples, call->cost.period,
                    call->cost.calls);
    }
    free(calls);
    return added;
}

struct graph_omissions json_add_graph(struct text *out, const struct flames *flames, uint32_t event,
                                      size_t size, bool full_paths)
{
    const struct flame_graph *graph = &flames->graphs.items[event];
    struct graph_writer writer = {out, flames, full_paths,
                                  .numbers = xcalloc(flames->frames.count, sizeof(uint32_t))};
    struct graph_omissions omitted;
    size_t start = out->size;
    text_add_string(out, "{\"nodes\":[");
    omitted.frames = graph->node_count - add_nodes(&writer, graph->root, start + size / 2);
    text_add_string(out, "],\"calls\":[");
    omitted.calls = graph->calls.count - add_calls(&writer, graph, start + size);
    text_printf(out, "],\"framesLeftOut\":%zu,\"callsLeftOut\":%zu,\"frames\":[%s]}", omitted.frames,
                omitted.calls, text_string(&writer.frames));
    text_free(&writer.frames);
    free(writer.numbers);
    vec_free(&writer.heap);
    return omitted;
}
