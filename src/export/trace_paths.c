#include "export/trace_paths.h"

#include "profile/path_follower.h"

struct path_writer {
    const struct plan *plan;
    struct call_tree *tree;
    const struct path_listener *listener;
    struct path_follower *follower;
    const struct task *task; /* of the latest run */
    uint32_t root;
};

static uint32_t root_of(void *context, const struct flow_item *item)
{
    struct path_writer *writer = context;
    if (item->task != writer->task) {
        writer->task = item->task;
        writer->root = call_tree_child(writer->tree, 0, call_tree_label(writer->tree, item->task->comm));
    }
    return writer->root;
}

static uint32_t label_of(void *context, UNUSED const struct task *task, struct place place)
{
    return call_tree_function(((struct path_writer *)context)->tree, place);
}

static void pass_on(void *context, const struct flow_item *item, struct path_stretch stretch,
                    struct text *out)
{
    const struct path_listener *listener = ((const struct path_writer *)context)->listener;
    listener->executed(listener->context, item, stretch.path, stretch.count, out);
}

static void follow_run(void *state, const struct run *run, struct text *out)
{
    const struct path_writer *writer = state;
    const struct path_listener *listener = writer->listener;
    const struct flow_item *item = run->item;
    path_follower_run(writer->follower, run, out);
    if (listener->paused && step_is_branch(run->steps[run->count - 1]) && !item->run.next_address)
        listener->paused(listener->context, item->task, item->cpu, item->time, out);
}

static void follow_branch(void *state, UNUSED const struct record *record, const struct sample *sample,
                          const struct task *task, struct text *out)
{
    const struct path_listener *listener = ((const struct path_writer *)state)->listener;
    if (listener->paused && sample->flags & BRANCH_FLAG_TRACE_END)
        listener->paused(listener->context, task, sample->cpu, sample->time, out);
}

static void follow_error(void *state, const struct flow_item *item, struct text *out)
{
    const struct path_writer *writer = state;
    if (writer->listener->gap && filter_passes_item(writer->plan->filter, item))
        writer->listener->gap(writer->listener->context, item, out);
}

static bool admit_nothing(UNUSED void *context, UNUSED const struct record *record)
{
    return false;
}

struct error *trace_paths_run(const struct export_job *job, struct call_tree *tree,
                              const struct path_listener *listener)
{
    if (job->plan->gates.switch_on || job->plan->gates.switch_off)
        return error_advise(
            error_new(ERROR_USAGE, "--switch-on and --switch-off cannot be used with this format of a trace"),
            "use --time");
    const struct plan *plan = job->plan;
    struct path_writer writer = {plan, tree, listener};
    writer.follower = path_follower_create(&(struct path_options){tree, plan->machine, plan->filter,
                                                                  plan->settings->as_perf, &writer, root_of,
                                                                  label_of, .executed = pass_on});
    struct consumer consumer = {
        .context = &writer,
        .ordered = true,
        .admit = admit_nothing,
        .sample = follow_branch,
        .run = follow_run,
        .cuts_runs = true,
        .error = follow_error,
    };
    struct error *error = pipeline_run(job->pipeline, &consumer, job->output);
    path_follower_destroy(writer.follower);
    return error;
}
