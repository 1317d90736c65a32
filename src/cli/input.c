#include "cli/input.h"

#include "base/file.h"
#include "trace/coresight/snapshot/snapshot.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

bool take_input_option(struct input_options *options, const struct option_use *use)
{
    switch (use->spec ? use->spec->id : 0) {
    case INPUT_OPTION_PATH:
        options->recording.path = use->value;
        return true;
    case INPUT_OPTION_FORCE:
        options->recording.force = true;
        return true;
    case INPUT_OPTION_SYMFS:
        options->images.symfs = use->value;
        return true;
    case INPUT_OPTION_VMLINUX:
        options->images.vmlinux = use->value;
        return true;
    case INPUT_OPTION_IGNORE_VMLINUX:
        options->images.ignore_vmlinux = true;
        return true;
    case INPUT_OPTION_KALLSYMS:
        options->images.kallsyms = use->value;
        return true;
    case INPUT_OPTION_BUILDID_DIR:
        options->images.buildid_dir = use->value;
        return true;
    case INPUT_OPTION_DEMANGLE:
        options->images.no_demangle = use->negated;
        return true;
    case INPUT_OPTION_DEMANGLE_KERNEL:
        options->images.demangle_kernel = !use->negated;
        return true;
    default:
        return false;
    }
}

static const char *default_path(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

/* A slip in one of these names would otherwise show only as symbols that are missing. */
static struct error *check_given_paths(const struct image_options *options)
{
    struct stat status;
    if (options->symfs && *options->symfs) {
        if (stat(options->symfs, &status) != 0)
            return error_errno(errno, "cannot use --symfs %s", options->symfs);
        if (!S_ISDIR(status.st_mode))
            return error_new(
                "--symfs needs a directory that holds the recorded files at their paths, and %s is none",
                options->symfs);
    }
    if (options->kallsyms && access(options->kallsyms, R_OK) != 0)
        return error_errno(errno, "cannot read --kallsyms %s", options->kallsyms);
    /* With --symfs a relative name lies under it. */
    if (options->vmlinux && (!options->symfs || *options->vmlinux == '/') &&
        access(options->vmlinux, R_OK) != 0)
        return error_errno(errno, "cannot read --vmlinux %s", options->vmlinux);
    return NULL;
}

struct error *open_input(const struct input_options *given, struct opened_input *input)
{
    *input = (struct opened_input){.notes = notes_create()};
    struct input_options options = *given;
    options.recording.notes = options.images.notes = input->notes;
    if (!options.recording.path)
        options.recording.path = default_path();

    struct error *error = check_given_paths(&options.images);
    if (!error && snapshot_recognize(options.recording.path)) {
        error = snapshot_convert(options.recording.path, input->notes, &input->snapshot);
        options.recording.memory = input->snapshot;
        options.images.raw_memory = true;
    }
    if (!error)
        error = recording_open(&options.recording, &input->recording);
    if (!error)
        input->images = image_store_create(&options.images);
    return error;
}

int close_input(struct opened_input *input, struct error *error)
{
    image_store_destroy(input->images);
    if (input->recording)
        recording_close(input->recording);
    unmap_file(&input->snapshot);
    notes_print(input->notes);
    notes_destroy(input->notes);
    return error_report(error);
}
