/* One line for each distinct stack, with its weight: the input of flame graph tools. */
#include "base/json.h"
#include "export/exporter.h"
#include "export/trace_paths.h"
#include "export/writers.h"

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
    struct exporter exporter;
    struct call_tree tree;
    struct text labels; /* the numbers of those of one sample, innermost first */
};

static void *create_worker(void *context)
{
    struct folded_worker *worker = xcalloc(1, sizeof(*worker));
    worker->folder = context;
    exporter_init(&worker->exporter, worker->folder->plan);
    return worker;
}

/* Adds PART to TOTAL, and frees it. */
static void merge_trees(struct call_tree *total, struct call_tree *part)
{
    if (part->nodes.count > total->nodes.count) {
        struct call_tree smaller = *total;
        *total = *part;
        *part = smaller;
    }
    /* Once a node has been merged, its `parent` is its own number in the total. */
    struct call_node *nodes = part->nodes.items;
    for (uint32_t node = 1; node < part->nodes.count; node++) {
        uint32_t label = call_tree_label(total, call_tree_name(part, node));
        nodes[node].parent = call_tree_child(total, nodes[nodes[node].parent].parent, label);
        total->nodes.items[nodes[node].parent].weight += nodes[node].weight;
    }
    call_tree_free(part);
}

static void merge_and_destroy_worker(void *state)
{
    struct folded_worker *worker = state;
    exporter_free(&worker->exporter);
    merge_trees(&worker->folder->tree, &worker->tree);
    text_free(&worker->labels);
    free(worker);
}

static void add_label(void *tree, const struct exported *row, const struct function_frame *function,
                      struct text *labels)
{
    uint32_t label = function->inlined
                         ? call_tree_label(tree, function->name)
                         : call_tree_function(tree, plan_function(row->exporter->plan, function->place));
    text_add(labels, &label, sizeof(label));
}

static void fold_sample(void *state, UNUSED const struct record *record, const struct sample *sample,
                        const struct task *task, UNUSED struct text *out)
{
    struct folded_worker *worker = state;
    struct exported row;
    if (!exporter_admit(&worker->exporter, sample, task, &row))
        return;
    struct call_tree *tree = &worker->tree;
    worker->labels.size = 0;
    export_frames(&row, add_label, tree, &worker->labels);
    uint32_t node = call_tree_child(tree, 0, call_tree_label(tree, sample->event->name)), label;
    node = call_tree_child(tree, node, call_tree_label(tree, task->comm));
    for (size_t end = worker->labels.size; end; end -= sizeof(label)) {
        memcpy(&label, worker->labels.data + end - sizeof(label), sizeof(label));
        node = call_tree_child(tree, node, label);
    }
    tree->nodes.items[node].weight += MAX(sample->period, 1);
}

static void count_instructions(void *context, UNUSED const struct flow_item *item, uint32_t path,
                               uint64_t count, UNUSED struct text *out)
{
    struct call_tree *tree = context;
    if (path)
        tree->nodes.items[path].weight += count;
}

static void add_frame(struct text *path, const char *name)
{
    text_add_string(path, path->size ? ";" : "");
    size_t start = path->size;
    CLEANUP(text_free) struct text valid = {0};
    text_add_valid_utf8(&valid, name);
    text_add_name(path, text_string(&valid), 0);
    for (size_t i = start; i < path->size; i++)
        if (path->data[i] == ';')
            path->data[i] = ':';
}

static int compare_names(const void *left, const void *right, void *tree)
{
    return strcmp(call_tree_name(tree, *(const uint32_t *)left),
                  call_tree_name(tree, *(const uint32_t *)right));
}

static struct child_lists list_children(struct call_tree *tree)
{
    struct child_lists lists = call_tree_list_children(tree);
    for (size_t node = 0; node < tree->nodes.count; node++)
        qsort_r(lists.nodes + lists.starts[node], lists.starts[node + 1] - lists.starts[node],
                sizeof(uint32_t), compare_names, tree);
    return lists;
}

/* The siblings that are still to be printed, and the size of their parent's path. */
struct pending {
    uint32_t next, end;
    size_t path_size;
};

/* Prints the tree depth first, so that the text is never all in memory. */
static void print_tree(struct call_tree *tree, bool roots_are_events, struct output *output)
{
    struct child_lists lists = list_children(tree);
    bool hides_root = roots_are_events && lists.starts[1] < 2;
    CLEANUP(text_free) struct text path = {0};
    CLEANUP(text_free) struct text out = {0};
    VEC(struct pending) stack = {0};
    vec_push(&stack, (struct pending){0, lists.starts[1]});
    while (stack.count && (out.size < FLUSH_SIZE || output_flush(output, &out))) {
        struct pending *top = vec_last(&stack);
        if (top->next == top->end) {
            stack.count--;
            continue;
        }
        uint32_t node = lists.nodes[top->next++];
        path.size = top->path_size;
        if (call_tree_parent(tree, node) || !hides_root)
            add_frame(&path, call_tree_name(tree, node));
        if (tree->nodes.items[node].weight) {
            text_add(&out, path.data, path.size);
            text_add_char(&out, ' ');
            text_add_unsigned(&out, tree->nodes.items[node].weight, 0);
            text_add_char(&out, '\n');
        }
        vec_push(&stack, (struct pending){lists.starts[node], lists.starts[node + 1], path.size});
    }
    output_flush(output, &out);
    vec_free(&stack);
    child_lists_free(&lists);
}

struct error *write_folded(const struct export_job *job)
{
    struct folder folder = {job->plan};
    struct consumer consumer = {
        .context = &folder,
        .ordered = job->plan->ordered,
        .worker_create = create_worker,
        .worker_destroy = merge_and_destroy_worker,
        .sample = fold_sample,
    };
    struct path_listener listener = {&folder.tree, count_instructions};
    bool has_trace = decoding_has_flow(job->pipeline->decoding);
    struct error *error = has_trace ? trace_paths_run(job, &folder.tree, &listener)
                                    : pipeline_run(job->pipeline, &consumer, job->output);
    print_tree(&folder.tree, !has_trace, job->output);
    call_tree_free(&folder.tree);
    return error;
}
