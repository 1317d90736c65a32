/*
 * The call timeline. A trace has a time only every few hundred instructions, so changes of function wait
 * for the next time and are then spread over the interval by their count of instructions.
 */
#include "script/formats/perfetto_packets.h"
#include "script/formats/trace_paths.h"
#include "script/formats/writers.h"

enum {
    MAX_WAITING = 1 << 16
};

struct path_change {
    const struct call_node *path; /* NULL ends all slices */
    uint64_t instructions;        /* run since the track's time */
};

struct track {
    uint32_t id;
    const struct task *task;      /* as last announced */
    const struct call_node *open; /* the slices that have been written and not ended */
    struct call_node *latest;     /* the path after all waiting changes */
    VEC(struct path_change) waiting;
    uint64_t time, instructions;
    bool stopped; /* nothing is known to have run from the last instruction to the next time */
};

struct perfetto_writer {
    struct call_tree tree;
    struct packet_writer writer;
    struct hashmap tracks_by_thread;
    VEC(struct track *) tracks;
    VEC(const struct label *) beginning;
};

/* The idle task, and threads that are not known, have a track for each CPU. */
static uint64_t track_key(const struct task *task, int32_t cpu)
{
    return task && task->tid > 0 ? (uint64_t)task->tid : UINT64_C(1) << 32 | (uint32_t)cpu;
}

static void announce(struct perfetto_writer *timeline, struct track *track, const struct task *task,
                     struct text *out)
{
    bool is_new = !track->task, renamed = is_new || strcmp(track->task->comm, task->comm) != 0;
    int32_t pid = !is_new ? track->task->pid : task->pid;
    pid = pid > 0 ? pid : task->tid;
    if (renamed && pid == task->tid)
        packet_process(&timeline->writer, pid, task->comm, out);
    if (renamed) {
        packet_thread(&timeline->writer, track->id, pid, task->tid, task->comm, out);
        track->task = task;
    }
}

static struct track *track_of(struct perfetto_writer *timeline, const struct task *task, int32_t cpu,
                              struct text *out)
{
    uint64_t key = track_key(task, cpu);
    struct track *track = hashmap_get(&timeline->tracks_by_thread, key);
    bool is_thread = key <= INT32_MAX;
    if (!track) {
        track = xcalloc(1, sizeof(*track));
        vec_push(&timeline->tracks, track);
        track->id = (uint32_t)timeline->tracks.count;
        hashmap_put(&timeline->tracks_by_thread, key, track);
        if (!is_thread) {
            char *name =
                cpu < 0 ? xstrdup("unknown thread") : xasprintf("CPU %d, idle or unknown thread", cpu);
            packet_track(&timeline->writer, track->id, name, out);
            free(name);
        }
    }
    if (is_thread && track->task != task)
        announce(timeline, track, task, out);
    return track;
}

static uint32_t depth_of(const struct call_node *node)
{
    return node ? node->depth : 0;
}

/* Ends and begins slices until those of PATH are open. Roots are not slices. */
static void write_change(struct perfetto_writer *timeline, struct track *track, const struct call_node *path,
                         uint64_t time, struct text *out)
{
    const struct call_node *from = track->open, *to = path;
    while (from != to && (depth_of(from) || depth_of(to))) {
        if (depth_of(from) >= depth_of(to)) {
            packet_event(&timeline->writer, track->id, time, SLICE_END, NULL, out);
            from = from->parent;
        } else {
            vec_push(&timeline->beginning, to->label);
            to = to->parent;
        }
    }
    while (timeline->beginning.count)
        packet_event(&timeline->writer, track->id, time, SLICE_BEGIN,
                     timeline->beginning.items[--timeline->beginning.count], out);
    track->open = path;
}

/* Writes the waiting changes as if their instructions took SPAN nanoseconds. */
static void write_waiting(struct perfetto_writer *timeline, struct track *track, uint64_t span,
                          struct text *out)
{
    double pace = track->instructions ? (double)span / (double)track->instructions : 0;
    vec_for_each (change, &track->waiting) {
        double offset = (double)change->instructions * pace;
        write_change(timeline, track, change->path,
                     track->time + (offset < (double)span ? (uint64_t)offset : span), out);
    }
    track->waiting.count = 0;
    track->instructions = 0;
    track->time += span;
}

/* Where the trace does not tell, an instruction takes a nanosecond. */
static void advance(struct perfetto_writer *timeline, struct track *track, uint64_t time, struct text *out)
{
    if (time > track->time) {
        uint64_t span = time - track->time;
        write_waiting(timeline, track, track->stopped ? MIN(span, track->instructions) : span, out);
        track->time = time;
    } else if (track->waiting.count >= MAX_WAITING) {
        write_waiting(timeline, track, time ? 0 : track->instructions, out);
    }
}

static void change_to(struct track *track, struct call_node *path)
{
    if (path != track->latest)
        vec_push(&track->waiting, (struct path_change){path, track->instructions});
    track->latest = path;
}

static struct track *existing_track(const struct perfetto_writer *timeline, const struct task *task,
                                    int32_t cpu)
{
    return hashmap_get(&timeline->tracks_by_thread, track_key(task, cpu));
}

static void on_executed(void *context, const struct flow_item *item, struct call_node *path, uint64_t count,
                        struct text *out)
{
    struct perfetto_writer *timeline = context;
    struct track *track = path ? track_of(timeline, item->task, item->cpu, out)
                               : existing_track(timeline, item->task, item->cpu);
    if (!track)
        return;
    advance(timeline, track, item->time, out);
    change_to(track, path);
    track->instructions += count;
    track->stopped = false;
}

static void on_paused(void *context, const struct task *task, int32_t cpu, uint64_t time, struct text *out)
{
    struct perfetto_writer *timeline = context;
    struct track *track = existing_track(timeline, task, cpu);
    if (!track || track->stopped)
        return;
    advance(timeline, track, time, out);
    if (track->latest)
        change_to(track, call_tree_child(&timeline->tree, track->latest,
                                         call_tree_label(&timeline->tree, "[not traced]")));
    track->stopped = true;
}

static void on_gap(void *context, const struct flow_item *item, struct text *out)
{
    struct perfetto_writer *timeline = context;
    struct call_tree *tree = &timeline->tree;
    struct track *track = track_of(timeline, item->task, item->cpu, out);
    track->stopped = true;
    advance(timeline, track, item->time, out);
    char *name = xasprintf("[gap] %s", gap_perf_message(item->event->reason));
    struct call_node *root = call_tree_child(tree, NULL, call_tree_label(tree, ""));
    change_to(track, call_tree_child(tree, root, call_tree_label(tree, name)));
    free(name);
}

struct error *write_perfetto(const struct plan *plan, struct pipeline *pipeline, struct output *output)
{
    if (!pipeline->decoding)
        return error_advise(
            error_new(
                ERROR_USAGE,
                "%s: --format perfetto draws the calls of an instruction trace, and none is being decoded",
                recording_name(plan->recording)),
            "for samples use --format folded");
    struct perfetto_writer timeline = {0};
    struct path_listener listener = {&timeline, on_executed, on_paused, on_gap};
    struct error *error = trace_paths_run(plan, pipeline, &timeline.tree, &listener, output);
    CLEANUP(text_free) struct text out = {0};
    vec_for_each (track, &timeline.tracks) {
        change_to(*track, NULL);
        write_waiting(&timeline, *track, (*track)->instructions, &out);
        output_flush(output, &out);
        vec_free(&(*track)->waiting);
        free(*track);
    }
    vec_free(&timeline.tracks);
    vec_free(&timeline.beginning);
    hashmap_free(&timeline.tracks_by_thread);
    packet_writer_free(&timeline.writer);
    call_tree_free(&timeline.tree);
    return error;
}
