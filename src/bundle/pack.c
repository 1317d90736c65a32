#include "bundle/pack.h"

#include "base/file.h"
#include "bundle/archive_writer.h"
#include "check/survey.h"
#include "debuginfo/lines.h"
#include "debuginfo/source.h"
#include "image/files.h"
#include "input/bundle_format.h"
#include "perfdata/features.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

enum {
    DEEPEST_INLINING = 128,
    LONGEST_FUNCTION = 1 << 20, /* a symbol that is longer is taken for data */
};

struct packer {
    const char *output;
    struct archive_writer *writer;
    struct error *error;   /* the first */
    struct strmap written; /* a set of names */
    int64_t modified; /* the recording's time, given to every entry so that equal inputs make equal bundles */
};

static void protect_input(struct packer *packer, const char *path)
{
    struct stat input, output;
    if (!packer->error && path && strcmp(packer->output, "-") != 0 && stat(packer->output, &output) == 0 &&
        stat(path, &input) == 0 && is_same_inode(&input, &output))
        packer->error =
            error_advise(error_new(ERROR_USAGE, "%s is an input", packer->output), "give -o another name");
}

static void add(struct packer *packer, const char *name, const struct image_file *file)
{
    protect_input(packer, file->path);
    if (packer->error)
        return;
    char *path = xasprintf(BUNDLE_DIRECTORY "/%s", name);
    int result = archive_writer_add(packer->writer, path, file->view, packer->modified);
    if (result)
        packer->error = error_advise(error_new(ERROR_SYSTEM, "cannot read %s: %s",
                                               file->path ? file->path : name, open_failure_text(result)),
                                     "no bundle was made");
    free(path);
}

static void add_bytes(struct packer *packer, const char *name, struct bytes contents)
{
    struct image_file file = {.view = file_view_of_bytes(contents)};
    add(packer, name, &file);
    file_view_close(file.view);
}

static void add_image_file(void *context, const char *name, const struct image_file *file)
{
    struct packer *packer = context;
    if (strmap_get(&packer->written, name))
        return;
    strmap_put(&packer->written, name, packer);
    add(packer, name, file);
}

static struct error *add_file(struct packer *packer, const char *name, const char *path)
{
    struct image_file file = {path};
    int result = file_view_open(path, &file.view);
    if (result)
        return error_new(ERROR_SYSTEM, "cannot read %s: %s", path, open_failure_text(result));
    add(packer, name, &file);
    file_view_close(file.view);
    return NULL;
}

static int is_data_file(const struct dirent *entry)
{
    return strcmp(entry->d_name, "data") == 0 || strncmp(entry->d_name, "data.", strlen("data.")) == 0;
}

/* What the recording needs of kcore_dir comes with the kernel's other files. */
static struct error *add_directory(struct packer *packer, const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_data_file, alphasort);
    if (count < 0)
        return error_errno(errno, "cannot read %s", directory);
    struct error *error = NULL;
    for (int i = 0; i < count; i++) {
        char *name = xasprintf(BUNDLE_RECORDING "/%s", entries[i]->d_name);
        char *path = xasprintf("%s/%s", directory, entries[i]->d_name);
        error = error_first(error, add_file(packer, name, path));
        free(path);
        free(name);
        free(entries[i]);
    }
    free(entries);
    return error;
}

static struct error *add_recording(struct packer *packer, const struct pack_options *options)
{
    CLEANUP(text_free) struct text manifest = {0};
    text_printf(&manifest, BUNDLE_SIGNATURE "%d\n%s", BUNDLE_VERSION,
                options->raw_memory ? BUNDLE_RAW_MEMORY : "");
    add_bytes(packer, BUNDLE_MANIFEST, text_bytes(&manifest));

    if (options->origin.memory.data) {
        add_bytes(packer, BUNDLE_RECORDING, options->origin.memory);
        return NULL;
    }
    const struct recording *recording = options->pipeline.session.recording;
    const char *directory = recording_directory(recording);
    struct error *error = directory ? add_directory(packer, directory)
                                    : add_file(packer, BUNDLE_RECORDING, options->origin.path);
    /* The other files were chosen for the recording as it was opened. */
    char *path = xasprintf("%s%s", options->origin.path, directory ? "/data" : "");
    if (!error && (!recording_is_at(recording, path) || recording_has_changed(recording)))
        error = error_advise(error_new(ERROR_SYSTEM, "cannot read %s: %s", recording_name(recording),
                                       open_failure_text(-FILE_CHANGED)),
                             "no bundle was made");
    free(path);
    return error;
}

/* Asking about a position makes the image open the files that the answer takes. */
static void open_debug_data(struct image *image, uint64_t position, bool with_source)
{
    struct inline_frame frames[DEEPEST_INLINING];
    size_t count = debuginfo_frames(image, position, false, frames, ARRAY_SIZE(frames));
    for (size_t i = 0; with_source && i < count; i++)
        source_text(image, frames[i].source, &(struct bytes){0});
}

static void open_all_debug_data(const struct image_use *use, bool with_source)
{
    struct hashmap functions = {0};
    image_debug_file(use->image);
    map_for_each (slot, &use->positions) {
        open_debug_data(use->image, slot->key, with_source);
        /* annotate shows the source of whole functions. */
        const struct symbol *symbol = with_source ? image_symbol_at(use->image, slot->key) : NULL;
        if (!symbol || symbol->size > LONGEST_FUNCTION || hashmap_get(&functions, symbol->start))
            continue;
        hashmap_put(&functions, symbol->start, use->image);
        for (uint64_t offset = 0; offset < symbol->size; offset++)
            open_debug_data(use->image, symbol->start + offset, true);
    }
    hashmap_free(&functions);
}

static void open_needed_files(const struct pack_options *options)
{
    struct survey survey;
    struct error *damage =
        survey_run(&(struct survey_options){options->pipeline, .wants_positions = true}, &survey);
    if (damage)
        warnings_add_error(options->pipeline.session.warnings, "", damage);
    if (survey.trace_error)
        warnings_add_error(options->pipeline.session.warnings,
                           "the bundle lacks the programs of the trace: ", survey.trace_error);
    vec_for_each (use, &survey.images)
        if (use->image)
            open_all_debug_data(use, options->with_source);
    error_free(damage);
    survey_free(&survey);
}

struct error *bundle_pack(const struct pack_options *options, struct pack_result *result)
{
    const struct recording *recording = options->pipeline.session.recording;
    struct packer packer = {options->output, .modified = recording_features(recording)->modified};
    protect_input(&packer, recording_name(recording));
    struct error *error =
        packer.error ? packer.error : archive_writer_create(options->output, &packer.writer);
    if (error)
        return error;
    open_needed_files(options);
    error = add_recording(&packer, options);
    const struct image_store *images = options->pipeline.session.images;
    for (size_t i = 0; !error && i < image_store_count(images); i++)
        image_visit_files(image_store_at(images, i), add_image_file, &packer);
    error = error_first(error, packer.error);
    if (!error)
        error = archive_writer_finish(packer.writer, &result->size);
    result->file_count = packer.written.count;
    strmap_free(&packer.written);
    archive_writer_destroy(packer.writer);
    return error;
}
