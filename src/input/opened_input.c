#include "input/opened_input.h"

#include "base/file.h"
#include "decode/coresight/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A slip in one of these names would otherwise show only as symbols that are missing. */
static struct error *check_given_paths(const struct image_options *options)
{
    struct stat status;
    /* perf users name a directory that is not there to do without symbols. */
    if (options->symfs && *options->symfs && (stat(options->symfs, &status) != 0 || !S_ISDIR(status.st_mode)))
        warnings_add(options->warnings, WARNING_OPTION, NULL,
                     "--symfs %s is not a directory, so no recorded file was found", options->symfs);
    if (options->kallsyms && access(options->kallsyms, R_OK) != 0)
        return error_errno(errno, "cannot read --kallsyms %s", options->kallsyms);
    /* With --symfs a relative name lies under it. */
    if (options->vmlinux && (!options->symfs || *options->vmlinux == '/') &&
        access(options->vmlinux, R_OK) != 0)
        return error_errno(errno, "cannot read --vmlinux %s", options->vmlinux);
    return NULL;
}

bool path_is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static struct error *copy_stream(const char *path, int from, int to)
{
    uint8_t buffer[1 << 16];
    for (ssize_t got; (got = read(from, buffer, sizeof(buffer))) != 0;) {
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", path);
        int result = write_all(to, buffer, (size_t)MAX(got, 0));
        if (result)
            return error_errno(-result, "cannot keep a temporary copy of %s (set TMPDIR to another place)",
                               path);
    }
    return NULL;
}

static struct error *keep_stream(const char *path, struct bytes *contents)
{
    int copy, from = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (from < 0)
        return error_errno(errno, "cannot open %s", path);
    struct error *error = open_temporary_file(&copy);
    if (!error) {
        error = copy_stream(path, from, copy);
        int result = map_descriptor(copy, contents);
        if (!error && result)
            error = error_errno(-result, "cannot read the temporary copy of %s", path);
        close(copy);
    }
    close(from);
    return error;
}

/* True if standard input starts as a bundle does, with a zstd frame. Takes nothing from it. */
static bool input_may_be_bundle(void)
{
    char start[4];
    int ends[2];
    ssize_t got = pread(STDIN_FILENO, start, sizeof(start), 0);
    if (got < 0 && pipe2(ends, O_CLOEXEC) == 0) {
        got = tee(STDIN_FILENO, ends[1], sizeof(start), 0) > 0 ? read(ends[0], start, sizeof(start)) : 0;
        close(ends[0]);
        close(ends[1]);
    }
    return got == sizeof(start) && memcmp(start, "\x28\xb5\x2f\xfd", sizeof(start)) == 0;
}

static FILE *open_kept(struct bytes stream)
{
    return stream.size ? fmemopen((void *)stream.data, stream.size, "r") : NULL;
}

static FILE *open_named(const char *path)
{
    int fd = open_regular_file(path);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

static struct error *open_bundle(struct opened_input *input, FILE *file)
{
    struct input_options *options = &input->options;
    options->recording.name = options->recording.name ? options->recording.name : options->recording.path;
    struct error *error = bundle_unpack(options->recording.name, file, options->on_temporary, &input->bundle);
    options->recording.path = input->bundle.recording;
    options->recording.copy = false;
    options->images.bundle = input->bundle.root;
    options->images.raw_memory = input->bundle.raw_memory;
    return error;
}

/* Turns whatever the user named into a recording that the reader can open. */
static struct error *prepare_recording(struct opened_input *input)
{
    struct input_options *options = &input->options;
    const char *path = options->recording.path;
    bool standard = strcmp(path, "-") == 0, stream = path_is_stream(path);
    struct error *error = NULL;
    if (!stream && snapshot_recognize(path)) {
        error = snapshot_convert(path, input->warnings, &input->mapped);
        options->images.raw_memory = true;
        options->recording.memory = input->mapped;
        return error;
    }
    if (standard)
        options->recording.name = "standard input";
    if (stream && (options->keep_stream || (standard && input_may_be_bundle())))
        error = keep_stream(path, &input->mapped);

    /* If there is none, it is a directory, or the reader will say what is wrong. */
    FILE *file = error ? NULL : stream ? open_kept(input->mapped) : open_named(path);
    if (file && bundle_recognize(file))
        error = open_bundle(input, file);
    if (file)
        fclose(file);
    if (options->images.bundle)
        unmap_file(&input->mapped);
    options->recording.memory = input->mapped;
    return error;
}

struct error *opened_input_init(struct opened_input *input, const struct input_options *given)
{
    *input = (struct opened_input){.warnings = warnings_create(), .options = *given};
    struct input_options *options = &input->options;
    options->recording.warnings = options->images.warnings = input->warnings;

    struct error *error = check_given_paths(&options->images);
    if (!error)
        error = prepare_recording(input);
    if (!error)
        error = recording_open(&options->recording, &input->recording);
    if (!error)
        input->images = image_store_create(&options->images);
    return error;
}

void opened_input_close(struct opened_input *input)
{
    image_store_destroy(input->images);
    recording_close(input->recording);
    unmap_file(&input->mapped);
    bundle_close(&input->bundle);
}
