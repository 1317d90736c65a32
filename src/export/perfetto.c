/*
 * The call timeline. A trace has a time only every few hundred instructions, so changes of function wait
 * for the next time and are then spread over the interval by their count of instructions.
 */
#include "export/perfetto_packets.h"
#include "export/trace_paths.h"
#include "export/writers.h"

enum {
    MAX_WAITING = 1 << 16
};

struct path_change {
    uint32_t path;         /* 0 ends all slices */
    uint64_t instructions; /* run since the track's time */
};

struct track {
    uint32_t id;
    const struct task *task; /* as last announced */
    uint32_t open;           /* the slices that have been written and not ended */
    uint32_t latest;         /* the path after all waiting changes */
    VEC(struct path_change) waiting;
    uint64_t time, instructions;
    bool stopped; /* nothing is known to have run from the last instruction to the next time */
};

struct perfetto_writer {
    struct call_tree tree;
    struct packet_writer writer;
    struct hashmap tracks_by_thread;
    VEC(struct track *) tracks;
    VEC(uint32_t) beginning; /* labels */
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

/* Ends and begins slices until those of PATH are open. Roots are not slices. */
static void write_change(struct perfetto_writer *timeline, struct track *track, uint32_t path, uint64_t time,
                         struct text *out)
{
    const struct call_tree *tree = &timeline->tree;
    /* The node with the higher number cannot be above the other. */
    for (uint32_t from = track->open, to = path; from != to;) {
        if (from > to) {
            if ((from = call_tree_parent(tree, from)))
                packet_event(&timeline->writer, track->id, time, SLICE_END, 0, NULL, out);
        } else {
            uint32_t label = tree->nodes.items[to].label;
            if ((to = call_tree_parent(tree, to)))
                vec_push(&timeline->beginning, label);
        }
    }
    while (timeline->beginning.count) {
        uint32_t label = timeline->beginning.items[--timeline->beginning.count];
        packet_event(&timeline->writer, track->id, time, SLICE_BEGIN, label, tree->labels.items[label], out);
    }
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

static void change_to(struct track *track, uint32_t path)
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

static void on_executed(void *context, const struct flow_item *item, uint32_t path, uint64_t count,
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
    uint32_t root = call_tree_child(tree, 0, call_tree_label(tree, ""));
    change_to(track, call_tree_child(tree, root, call_tree_label(tree, name)));
    free(name);
}

struct error *write_perfetto(const struct export_job *job)
{
    if (!decoding_has_flow(job->pipeline->decoding))
        return error_advise(
            error_new(
                ERROR_USAGE,
                "%s: --format perfetto draws the calls of an instruction trace, and none is being decoded",
                recording_name(job->plan->recording)),
            "for samples use --format folded");
    struct perfetto_writer timeline = {0};
    struct path_listener listener = {&timeline, on_executed, on_paused, on_gap};
    struct error *error = trace_paths_run(job, &timeline.tree, &listener);
    CLEANUP(text_free) struct text out = {0};
    vec_for_each (track, &timeline.tracks) {
        change_to(*track, 0);
        write_waiting(&timeline, *track, (*track)->instructions, &out);
        output_flush(job->output, &out);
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
