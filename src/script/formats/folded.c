/* One line for each distinct stack, with its weight: the input of flame graph tools. */
#include "script/formats/frame_walk.h"
#include "script/formats/trace_paths.h"
#include "script/formats/writers.h"

enum {
    FLUSH_SIZE = 1 << 16
};

struct folder {
    const struct plan *plan;
    struct call_tree tree;
};

/* Its tree's roots are events, and their children the names of threads. */
struct folded_worker {
    struct folder *folder;
    struct printer *printer;
    struct call_tree tree;
    struct text labels; /* pointers to those of one sample, innermost first */
};

static void *create_worker(void *context)
{
    struct folded_worker *worker = xcalloc(1, sizeof(*worker));
    worker->folder = context;
    worker->printer = printer_create(worker->folder->plan);
    return worker;
}

static void merge_and_destroy_worker(void *state)
{
    struct folded_worker *worker = state;
    struct call_tree *total = &worker->folder->tree;
    struct call_node **merged = xcalloc(worker->tree.nodes.count + 1, sizeof(*merged)); /* by ID */
    vec_for_each (slot, &worker->tree.nodes) {
        const struct call_node *node = *slot;
        merged[node->id] = call_tree_child(total, node->parent ? merged[node->parent->id] : NULL,
                                           call_tree_label(total, node->label->text));
        merged[node->id]->weight += node->weight;
    }
    free(merged);
    call_tree_free(&worker->tree);
    text_free(&worker->labels);
    printer_destroy(worker->printer);
    free(worker);
}

static void add_label(void *tree, UNUSED const struct line *line, const struct function_frame *function,
                      struct text *labels)
{
    const struct label *label = call_tree_function(tree, function->name, &function->place);
    text_add(labels, &label, sizeof(label));
}

static void fold_sample(void *state, UNUSED const struct record *record, const struct sample *sample,
                        const struct task *task, UNUSED struct text *out)
{
    struct folded_worker *worker = state;
    struct line line = printer_line(worker->printer, sample, task);
    if (!line_is_shown(&line))
        return;
    struct call_tree *tree = &worker->tree;
    worker->labels.size = 0;
    walk_frames(&line, add_label, tree, &worker->labels);
    struct call_node *node = call_tree_child(tree, NULL, call_tree_label(tree, sample->event->name));
    node = call_tree_child(tree, node, call_tree_label(tree, task->comm));
    for (size_t end = worker->labels.size; end; end -= sizeof(struct label *)) {
        const struct label *label;
        memcpy(&label, worker->labels.data + end - sizeof(label), sizeof(label));
        node = call_tree_child(tree, node, label);
    }
    node->weight += MAX(sample->period, 1);
}

static void count_instructions(UNUSED void *context, UNUSED const struct flow_item *item,
                               struct call_node *path, uint64_t count, UNUSED struct text *out)
{
    if (path)
        path->weight += count;
}

/* Brings the children of each node together, in the order of their names. */
static int compare_nodes(const void *left, const void *right)
{
    const struct call_node *a = *(struct call_node *const *)left, *b = *(struct call_node *const *)right;
    uint32_t a_parent = a->parent ? a->parent->id : 0, b_parent = b->parent ? b->parent->id : 0;
    return a_parent != b_parent ? (a_parent < b_parent ? -1 : 1) : strcmp(a->label->text, b->label->text);
}

static void add_frame(struct text *path, const char *name)
{
    text_add_string(path, path->size ? ";" : "");
    size_t start = path->size;
    text_add_name(path, name, 0);
    for (size_t i = start; i < path->size; i++)
        if (path->data[i] == ';')
            path->data[i] = ':';
}

/* The siblings that are still to be printed, and the size of their parent's path. */
struct pending {
    const struct call_node *parent;
    size_t next, path_size;
};

/* Prints the tree depth first, so that the text is never all in memory. */
static void print_tree(struct call_tree *tree, bool roots_are_events, struct output *output)
{
    vec_sort(&tree->nodes, compare_nodes);
    struct call_node **nodes = tree->nodes.items;
    size_t count = tree->nodes.count, *first_child = xcalloc(count + 1, sizeof(*first_child)); /* by ID */
    for (size_t i = count; i-- > 0;)
        first_child[nodes[i]->parent ? nodes[i]->parent->id : 0] = i;
    bool hides_root = roots_are_events && (count < 2 || nodes[1]->parent);
    CLEANUP(text_free) struct text path = {0};
    CLEANUP(text_free) struct text out = {0};
    VEC(struct pending) stack = {0};
    vec_push(&stack, (struct pending){0});
    while (stack.count && (out.size < FLUSH_SIZE || output_flush(output, &out))) {
        struct pending *top = vec_last(&stack);
        if (top->next == count || nodes[top->next]->parent != top->parent) {
            stack.count--;
            continue;
        }
        const struct call_node *node = nodes[top->next++];
        path.size = top->path_size;
        if (node->parent || !hides_root)
            add_frame(&path, node->label->text);
        if (node->weight) {
            text_add(&out, path.data, path.size);
            text_add_char(&out, ' ');
            text_add_unsigned(&out, node->weight, 0);
            text_add_char(&out, '\n');
        }
        vec_push(&stack, (struct pending){node, first_child[node->id], path.size});
    }
    output_flush(output, &out);
    vec_free(&stack);
    free(first_child);
}

struct error *write_folded(const struct plan *plan, struct pipeline *pipeline, struct output *output)
{
    struct folder folder = {plan};
    struct consumer consumer = {
        .context = &folder,
        .ordered = plan->ordered,
        .worker_create = create_worker,
        .worker_destroy = merge_and_destroy_worker,
        .sample = fold_sample,
    };
    struct path_listener listener = {.executed = count_instructions};
    bool has_trace = pipeline->decoding;
    struct error *error = has_trace ? trace_paths_run(plan, pipeline, &folder.tree, &listener, output)
                                    : pipeline_run(pipeline, &consumer, output);
    print_tree(&folder.tree, !has_trace, output);
    call_tree_free(&folder.tree);
    return error;
}
