#include "script/event_files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    FLUSH_SIZE = 64 << 10
};

struct event_file {
    char *path;
    struct output output;
    struct text pending;
    uint64_t samples, bytes;
};

struct event_files {
    VEC(struct event_file) files;
    VEC(size_t) file_of_event; /* events with one name share a file */
    bool failed;
};

static char *path_for(const struct plan *plan, const struct event *event)
{
    struct text path = {0};
    text_add_string(&path, recording_name(plan->recording));
    text_add_char(&path, '.');
    /* A name such as cpu/cycles/ must not lead into another directory. */
    for (const char *next = event->name; *next; next++)
        text_add(&path, *next == '/' || iscntrl((unsigned char)*next) ? "_" : next, 1);
    text_add_string(&path, ".dump");
    return text_take(&path);
}

static struct error *add_event(struct event_files *files, char *path)
{
    size_t index = 0;
    while (index < files->files.count && strcmp(files->files.items[index].path, path) != 0)
        index++;
    vec_push(&files->file_of_event, index);
    struct error *error = NULL;
    if (index == files->files.count) {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (fd >= 0) {
            vec_push(&files->files, (struct event_file){path, {fd, path}});
            return NULL;
        }
        error = error_errno(errno, "--per-event-dump cannot create %s", path);
    }
    free(path);
    return error;
}

struct error *event_files_open(const struct plan *plan, struct event_files **files)
{
    *files = xcalloc(1, sizeof(**files));
    vec_for_each (layout, &plan->layouts) {
        struct error *error = add_event(*files, path_for(plan, layout->event));
        if (error)
            return error;
    }
    return NULL;
}

static void flush(struct event_files *files, struct event_file *file)
{
    file->bytes += file->pending.size;
    files->failed |= !output_flush(&file->output, &file->pending);
}

struct text *event_files_next(struct event_files *files, const struct event *event)
{
    struct event_file *file = &files->files.items[files->file_of_event.items[event->index]];
    if (file->pending.size >= FLUSH_SIZE)
        flush(files, file);
    file->samples++;
    return &file->pending;
}

bool event_files_have_failed(const struct event_files *files)
{
    return files->failed;
}

struct error *event_files_close(struct event_files *files, struct text *summary)
{
    struct error *error = NULL;
    vec_for_each (file, &files->files) {
        flush(files, file);
        if (close(file->output.fd) != 0 && !file->output.failure)
            file->output.failure = errno;
        error = error_first(error, output_error(&file->output));
        if (!file->output.failure) {
            text_printf(summary, "[ perf script: Wrote %.3f MB ", (double)file->bytes / (1 << 20));
            text_add_name(summary, file->path, 0);
            text_printf(summary, " (%" PRIu64 " samples) ]\n", file->samples);
        }
        text_free(&file->pending);
        free(file->path);
    }
    vec_free(&files->files);
    vec_free(&files->file_of_event);
    free(files);
    return error;
}
