#include "debuginfo/source.h"

#include "base/hashmap.h"
#include "base/vec.h"
#include "debuginfo/source_files.h"

#include <pthread.h>
#include <stdatomic.h>

struct source_file {
    char *path;
    bool found;
    atomic_bool warned;
    struct bytes text;
    VEC(size_t) ends; /* of each line, before its newline */
};

struct source_files {
    pthread_mutex_t lock;
    struct strmap by_path;
    atomic_bool warned; /* that there is no debug data */
};

struct source_files *source_files_create(void)
{
    struct source_files *files = xcalloc(1, sizeof(*files));
    pthread_mutex_init(&files->lock, NULL);
    return files;
}

void source_files_destroy(struct source_files *files)
{
    map_for_each (slot, &files->by_path) {
        struct source_file *source = slot->value;
        vec_free(&source->ends);
        free(source->path);
        free(source);
    }
    strmap_free(&files->by_path);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

static struct source_file *read_source(struct image *image, const char *path)
{
    struct source_file *source = xcalloc(1, sizeof(*source));
    source->path = xstrdup(path);
    const struct image_file *file = image_related_file(image, path, (struct bytes){0});
    struct bytes text = source->text = file_view_get(file ? file->view : NULL, 0, UINT64_MAX);
    source->found = file && text.size == file_view_size(file->view);
    for (size_t start = 0; start < text.size; start = *vec_last(&source->ends) + 1) {
        const uint8_t *newline = memchr(text.data + start, '\n', text.size - start);
        vec_push(&source->ends, newline ? (size_t)(newline - text.data) : text.size);
    }
    return source;
}

static struct source_file *look_up(struct image *image, const char *path)
{
    struct source_files *files = debuginfo_source_files(image);
    pthread_mutex_lock(&files->lock);
    struct source_file *source = strmap_get(&files->by_path, path);
    if (!source) {
        source = read_source(image, path);
        strmap_put(&files->by_path, source->path, source);
    }
    pthread_mutex_unlock(&files->lock);
    return source;
}

const struct source_file *source_file_open(struct image *image, const char *path)
{
    const struct source_file *source = look_up(image, path);
    return source->found ? source : NULL;
}

void source_warn_of_file(struct image *image, const char *path, const char *remedy)
{
    warnings_add(image_warnings(image), WARNING_MISSING_SOURCE, remedy, "cannot find the source file %s",
                 path);
}

void source_warn_of_image(struct image *image)
{
    /* A file that is missing altogether has a warning of its own. */
    if (image_kind(image) == IMAGE_PROGRAM && image_code_file(image) && !image_debug_file(image) &&
        !atomic_exchange(&debuginfo_source_files(image)->warned, true))
        warnings_add(image_warnings(image), WARNING_MISSING_SOURCE,
                     "build with -g, or install the debug package",
                     "%s has no debug data to say where its source is", image_name(image));
}

bool source_text(struct image *image, struct source_line line, struct bytes *text)
{
    if (!line.path || !line.line)
        return false;
    struct source_file *source = look_up(image, line.path);
    if (source->found && source_file_line(source, line.line, text))
        return true;
    if (atomic_exchange(&source->warned, true))
        return false;
    if (source->found)
        warnings_add(image_warnings(image), WARNING_MISSING_SOURCE,
                     "use the version that the program was built from",
                     "the source file %s has fewer lines than its debug data names", line.path);
    else
        source_warn_of_file(image, line.path, "put the source at that path, here or under --symfs DIR");
    return false;
}

bool source_file_line(const struct source_file *file, uint32_t number, struct bytes *text)
{
    if (!file || !number || number > file->ends.count)
        return false;
    size_t start = number == 1 ? 0 : file->ends.items[number - 2] + 1;
    *text = (struct bytes){file->text.data + start, file->ends.items[number - 1] - start};
    text->size -= text->size && text->data[text->size - 1] == '\r';
    return true;
}
