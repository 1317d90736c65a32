/* Opening and closing a recording. delivery.c reads its records. */
#include "perfdata/bounds.h"
#include "perfdata/state.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

static struct scanner *add_file(struct recording *recording)
{
    vec_push(&recording->files, (struct scanner){.end = UINT64_MAX, .swap = recording->features.swapped});
    return vec_last(&recording->files);
}

static struct error *open_member(struct recording *recording, const char *name, bool force, bool copy)
{
    char *path = xasprintf("%s/%s", recording->directory, name);
    struct error *error = input_open_member(&add_file(recording)->input, path, force, copy, recording->watch);
    free(path);
    return error;
}

static struct error *open_first_file(struct recording *recording, const struct recording_options *options)
{
    struct stat status;
    struct error *error = NULL;
    if (options->memory.data) {
        input_open_memory(&add_file(recording)->input, options->path, options->memory);
    } else if (strcmp(options->path, "-") != 0 && stat(options->path, &status) == 0 &&
               S_ISDIR(status.st_mode)) {
        recording->directory = xstrdup(options->path);
        if ((error = open_member(recording, "data", options->force, options->copy)))
            error =
                error_wrap(error, "%s is a directory, but not one that 'perf record' made", options->path);
    } else {
        error = input_open(&add_file(recording)->input, options->path, options->force, options->copy,
                           recording->watch);
    }
    struct input *input = &recording->files.items[0].input;
    if (options->name && !recording->directory) {
        free(input->name);
        input->name = xstrdup(options->name);
    }
    recording->name = xstrdup(options->name          ? options->name
                              : recording->directory ? recording->directory
                                                     : input->name);
    return error ? error : input_unwrap(input);
}

/* The files of perf record --threads. Like perf, take them in the directory's order, which settles ties. */
static struct error *open_thread_files(struct recording *recording, bool copy)
{
    DIR *directory = opendir(recording->directory);
    if (!directory)
        return error_errno(errno, "cannot list %s", recording->directory);
    struct error *error = NULL;
    for (struct dirent *entry; !error && (entry = readdir(directory));) {
        if (strncmp(entry->d_name, "data.", strlen("data.")) != 0)
            continue;
        if (recording->files.count > MAX_DIRECTORY_FILES)
            error = error_new(ERROR_UNSUPPORTED, "%s has more files than the limit of %d", recording->name,
                              MAX_DIRECTORY_FILES);
        else
            error = open_member(recording, entry->d_name, true, copy);
    }
    closedir(directory);
    return error;
}

static struct error *open_other_files(struct recording *recording, bool copy)
{
    bool has_thread_files = features_has(&recording->features, FEATURE_DIR_FORMAT);
    /* If the header is incomplete, only the files themselves show that they belong to it. */
    if (recording->directory && (has_thread_files || recording->unfinished || recording->header_flaw)) {
        struct error *error = open_thread_files(recording, copy);
        if (error)
            return error;
    }
    if (has_thread_files && recording->files.count == 1)
        return error_new(ERROR_USAGE,
                         "%s was recorded with --threads, and its samples are in files named data.N: give -i "
                         "the directory that holds them all",
                         recording->name);
    return NULL;
}

static void find_reworked_samples(struct recording *recording)
{
    vec_for_each (slot, &recording->events.events) {
        struct event *event = *slot;
        off_cpu_recognize(event);
        recording->has_off_cpu |= event->off_cpu;
        recording->reworks_samples |=
            event->off_cpu || event->defers_callchains || (event->attr.sample_type & PERF_SAMPLE_READ);
    }
}

static struct error *open_recording(struct recording *recording, const struct recording_options *options)
{
    struct error *error = open_first_file(recording, options);
    if (error)
        return error;
    error = read_file_header(recording);
    if (!error)
        error = read_prelude(recording);
    if (error) {
        struct input *input = &recording->files.items[0].input;
        error = error_first(input->failure, error);
        input->failure = NULL;
        return error;
    }
    recording->header_flaw = error_first(recording->header_flaw, read_features(recording));
    find_reworked_samples(recording);
    /* If only samples have times, sorting would move them away from the maps that they need. */
    recording->ordered = !options->unordered &&
                         (recording->features.pipe || recording_event(recording, 0)->attr.sample_id_all);
    recording->header_build_ids = recording->features.build_ids.count;
    return open_other_files(recording, options->copy);
}

struct error *recording_open(const struct recording_options *options, struct recording **recording)
{
    *recording = xcalloc(1, sizeof(**recording));
    (*recording)->warnings = options->warnings;
    (*recording)->watch = file_watch_create();
    (*recording)->changed = file_watch_flag((*recording)->watch);
    struct error *error = open_recording(*recording, options);
    if (error) {
        error = error_first(recording_change_error(*recording), error);
        recording_close(*recording);
        *recording = NULL;
    }
    return error;
}

static void end_pass(struct recording *recording)
{
    order_free(&recording->pass.order);
    counters_free(&recording->pass.counters);
    deferred_free(&recording->pass.deferred);
    off_cpu_free(&recording->pass.off_cpu);
    error_free(recording->pass.error);
    recording->pass = (struct pass){0};
}

struct recording *recording_fork(const struct recording *recording)
{
    struct recording *fork = xmalloc(sizeof(*fork));
    memcpy(fork, recording, offsetof(struct recording, pass));
    fork->forked = true;
    fork->pass = (struct pass){0};
    fork->files = (__typeof__(fork->files)){0};
    vec_for_each (file, &recording->files)
        vec_push(&fork->files, (struct scanner){file->input, file->start, file->end, file->swap});
    recording_rewind(fork);
    return fork;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->forked) {
        recording_rewind(recording);
        vec_free(&recording->files);
        free(recording);
        return;
    }
    end_pass(recording);
    for (size_t i = recording->files.count; i--;)
        scanner_close(&recording->files.items[i]);
    file_watch_destroy(recording->watch);
    vec_free(&recording->files);
    event_table_free(&recording->events);
    vec_free(&recording->features.build_ids);
    vec_free(&recording->features.pmus);
    vec_free(&recording->features.capabilities);
    arena_free(&recording->arena);
    error_free(recording->header_flaw);
    free(recording->directory);
    free(recording->name);
    free(recording);
}

bool recording_can_rewind(const struct recording *recording)
{
    return !recording->files.items[0].input.streaming;
}

bool recording_has_changed(const struct recording *recording)
{
    return file_watch_look(recording->watch, false);
}

struct error *recording_change_error(const struct recording *recording)
{
    if (!file_watch_look(recording->watch, true))
        return NULL;
    return error_advise(error_new(ERROR_SYSTEM,
                                  "%s was cut or overwritten while it was being read, so the rest is missing",
                                  recording->name),
                        "run retread again, and leave the file as it is meanwhile");
}

bool recording_is_at(const struct recording *recording, const char *path)
{
    struct stat now;
    return stat(path, &now) == 0 && input_is_from(&recording->files.items[0].input, &now);
}

bool recording_take_fault(const void *address)
{
    return file_watch_take_fault(address);
}

void recording_rewind(struct recording *recording)
{
    recording_has_changed(recording);
    end_pass(recording);
    vec_for_each (file, &recording->files)
        scanner_restart(file);
}

const char *recording_name(const struct recording *recording)
{
    return recording->name;
}

const char *recording_directory(const struct recording *recording)
{
    return recording->directory;
}

size_t recording_event_count(const struct recording *recording)
{
    return recording->events.events.count;
}

const struct event *recording_event(const struct recording *recording, size_t index)
{
    return recording->events.events.items[index];
}

const struct event *recording_event_by_id(const struct recording *recording, uint64_t id)
{
    return hashmap_get(&recording->events.by_id, id);
}

bool recording_has_aux_trace(const struct recording *recording)
{
    return recording->has_aux_trace;
}

double recording_progress(const struct recording *recording)
{
    uint64_t read = 0, total = 0;
    vec_for_each (file, &recording->files) {
        read += file->offset;
        total += MIN(file->end, file->input.held.size);
    }
    return recording_can_rewind(recording) && total ? (double)MIN(read, total) / (double)total : 0;
}

void recording_release(const struct recording *recording, struct bytes payload)
{
    vec_for_each (file, &recording->files)
        input_drop(&file->input, payload);
}
