#include "debuginfo/source.h"

#include "base/hashmap.h"
#include "base/vec.h"
#include "debuginfo/source_files.h"

#include <pthread.h>

struct source_file {
    char *path;
    bool found;
    struct bytes text;
    VEC(size_t) ends; /* of each line, before its newline */
};

struct source_files {
    pthread_mutex_t lock;
    struct strmap by_path;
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

const struct source_file *source_file_open(struct image *image, const char *path)
{
    struct source_files *files = debuginfo_source_files(image);
    pthread_mutex_lock(&files->lock);
    struct source_file *source = strmap_get(&files->by_path, path);
    if (!source) {
        source = read_source(image, path);
        strmap_put(&files->by_path, source->path, source);
    }
    pthread_mutex_unlock(&files->lock);
    return source->found ? source : NULL;
}

bool source_file_line(const struct source_file *file, uint32_t number, struct bytes *text)
{
    if (!file || !number || number > file->ends.count)
        return false;
    size_t start = number == 1 ? 0 : file->ends.items[number - 2] + 1;
    *text = (struct bytes){file->text.data + start, file->ends.items[number - 1] - start};
    return true;
}
