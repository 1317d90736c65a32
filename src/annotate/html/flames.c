#include "annotate/html/flames.h"

struct flame_builder {
    struct flames *flames;
    const struct paths *paths;
    uint32_t *of_location;  /* its frame + 1, once that is known */
    struct hashmap unnamed; /* likewise, by image */
    struct hashmap named;   /* and by a name's label and the function that it was inlined in */
};

/* A node on the path that is being walked. */
struct walk_step {
    uint32_t node, next_child;
    uint32_t owner;          /* its frame; for inlined code, that of the function around it */
    struct flame_call *call; /* by which the owner was reached; or NULL */
};

struct walk {
    struct flames *flames;
    uint32_t event;
    uint32_t *open; /* for each frame: how often it is on the path */
    VEC(struct walk_step) path;
};

static uint32_t intern_frame(struct flames *flames, struct hashmap *map, uint64_t key,
                             struct flame_frame frame)
{
    uintptr_t known = (uintptr_t)hashmap_get(map, key);
    if (!known) {
        vec_push(&flames->frames, frame);
        known = flames->frames.count;
        hashmap_put(map, key, (void *)known);
    }
    return (uint32_t)known - 1;
}

static uint32_t named_frame(struct flame_builder *builder, struct flame_frame frame)
{
    uint64_t label = call_tree_label(&builder->flames->tree, frame.name);
    uint32_t within = frame.kind == FLAME_THREAD ? 0 : frame.function ? frame.function->index + 2 : 1;
    return intern_frame(builder->flames, &builder->named, label << 32 | within, frame);
}

static uint32_t frame_of_function(struct flames *flames, struct function *function)
{
    struct flame_frame frame = {FLAME_FUNCTION, function_name(function), function_image(function), function};
    return intern_frame(flames, &flames->by_function, function->index, frame);
}

static uint32_t frame_of_location(struct flame_builder *builder, const struct location *location)
{
    if (location->inlined)
        return named_frame(builder, (struct flame_frame){FLAME_INLINED, location->inlined, location->image,
                                                         location->function});
    if (location->function)
        return frame_of_function(builder->flames, location->function);
    return intern_frame(builder->flames, &builder->unnamed, (uintptr_t)location->image,
                        (struct flame_frame){FLAME_UNNAMED, NULL, location->image});
}

static uint32_t frame_of_node(struct flame_builder *builder, uint32_t node)
{
    const struct paths *paths = builder->paths;
    const struct location *location = node_location(paths, node);
    uint32_t parent = call_tree_parent(&paths->tree, node);
    /* As in perf, a function whose debug data gives it another name than its symbol passes for inlined. */
    if (location->inlined && location->function &&
        (node_is_root(paths, parent) || node_location(paths, parent)->function != location->function))
        return frame_of_function(builder->flames, location->function);
    uint32_t *known = &builder->of_location[node_location_number(paths, node)];
    if (!*known)
        *known = frame_of_location(builder, location) + 1;
    return *known - 1;
}

static uint32_t merge_root(struct flame_builder *builder, const struct path_context *context)
{
    struct flames *flames = builder->flames;
    uint32_t root = call_tree_child(&flames->tree, 0, context->event);
    flames->graphs.items[context->event].root = root;
    struct flame_frame thread = {FLAME_THREAD, context->comm ? context->comm : "[unknown]"};
    return call_tree_child(&flames->tree, root, named_frame(builder, thread));
}

/* A chain that ends in the function of the sample's own address does not show that it called itself. */
static bool repeats_parent(const struct paths *paths, uint32_t node)
{
    uint32_t parent = call_tree_parent(&paths->tree, node);
    if (!node_is_apart(paths, node) || node_is_root(paths, parent))
        return false;
    const struct location *own = node_location(paths, node), *last = node_location(paths, parent);
    return own->function == last->function && own->image == last->image;
}

static void merge_paths(struct flames *flames, const struct paths *paths)
{
    struct flame_builder builder = {flames, paths, xcalloc(paths->locations.count + 1, sizeof(uint32_t))};
    uint32_t *merged = xcalloc(paths->tree.nodes.count + 1, sizeof(*merged));
    for (uint32_t node = 1; node < paths->tree.nodes.count; node++) {
        uint32_t parent = merged[call_tree_parent(&paths->tree, node)];
        if (node_is_root(paths, node))
            merged[node] = merge_root(&builder, root_context(paths, node));
        else if (repeats_parent(paths, node))
            merged[node] = parent;
        else
            merged[node] = call_tree_child(&flames->tree, parent, frame_of_node(&builder, node));
        vec_reach(&flames->costs, merged[node]);
        cost_add(&flames->costs.items[merged[node]], node_cost(paths, node));
    }
    free(merged);
    free(builder.of_location);
    hashmap_free(&builder.unnamed);
    hashmap_free(&builder.named);
}

static void sum_costs(struct flames *flames)
{
    for (size_t node = flames->costs.count; node-- > 1;) {
        struct cost cost = flames->costs.items[node];
        cost_add(&flames->costs.items[call_tree_parent(&flames->tree, (uint32_t)node)],
                 (struct cost){cost.samples, cost.period});
    }
}

static struct flame_call *find_call(const struct walk *walk, uint32_t caller, uint32_t callee)
{
    struct hashmap *calls = &walk->flames->graphs.items[walk->event].calls;
    uint64_t key = (uint64_t)caller << 32 | callee;
    struct flame_call *call = hashmap_get(calls, key);
    if (!call) {
        call = arena_alloc(&walk->flames->arena, sizeof(*call));
        *call = (struct flame_call){caller, callee};
        hashmap_put(calls, key, call);
    }
    return call;
}

/* Only the outermost of a recursion counts, as it holds the others. */
static void enter(struct walk *walk, uint32_t node)
{
    struct flames *flames = walk->flames;
    struct cost cost = flames->costs.items[node];
    uint32_t number = flames->tree.nodes.items[node].label;
    struct flame_frame *frame = &flames->frames.items[number];
    struct walk_step step = *vec_last(&walk->path);
    if (frame->kind != FLAME_INLINED) {
        step.call = frame->kind == FLAME_FUNCTION ? find_call(walk, step.owner, number) : NULL;
        step.owner = number;
    }
    if (step.call && !step.call->open++)
        cost_add(&step.call->cost, (struct cost){cost.samples, cost.period});
    if (step.call)
        step.call->cost.calls += cost.calls;
    if (!walk->open[number]++)
        hits_add(&frame->totals, (struct hits){cost.samples, cost.period, walk->event}, &flames->arena);
    step.node = node;
    step.next_child = flames->children.starts[node];
    vec_push(&walk->path, step);
    flames->graphs.items[walk->event].node_count++;
}

static void leave(struct walk *walk)
{
    const struct walk_step *step = &walk->path.items[--walk->path.count];
    if (step->call)
        step->call->open--;
    if (walk->path.count)
        walk->open[walk->flames->tree.nodes.items[step->node].label]--;
}

static void walk_graph(struct flames *flames, uint32_t event)
{
    struct walk walk = {flames, event, xcalloc(flames->frames.count, sizeof(*walk.open))};
    uint32_t root = flames->graphs.items[event].root;
    vec_push(&walk.path, (struct walk_step){root, flames->children.starts[root]});
    while (walk.path.count) {
        struct walk_step *step = vec_last(&walk.path);
        if (step->next_child == flames->children.starts[step->node + 1]) {
            leave(&walk);
            continue;
        }
        uint32_t child = flames->children.nodes[step->next_child++];
        if (flames->costs.items[child].samples)
            enter(&walk, child);
    }
    free(walk.open);
    vec_free(&walk.path);
}

void flames_build(struct flames *flames, const struct profile *profile)
{
    vec_reach(&flames->graphs, profile->events.count);
    merge_paths(flames, profile->paths);
    sum_costs(flames);
    flames->children = call_tree_list_children(&flames->tree);
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (flames->graphs.items[event].root)
            walk_graph(flames, event);
}

void flames_free(struct flames *flames)
{
    call_tree_free(&flames->tree);
    child_lists_free(&flames->children);
    vec_free(&flames->costs);
    vec_free(&flames->frames);
    vec_for_each (graph, &flames->graphs)
        hashmap_free(&graph->calls);
    vec_free(&flames->graphs);
    hashmap_free(&flames->by_function);
    arena_free(&flames->arena);
}

const struct hits *flames_totals(const struct flames *flames, const struct function *function)
{
    uintptr_t known = (uintptr_t)hashmap_get(&flames->by_function, function->index);
    return known ? flames->frames.items[known - 1].totals : NULL;
}
