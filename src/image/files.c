#include "image/files.h"

#include "base/decompress.h"
#include "base/file.h"
#include "image/jitdump.h"
#include "image/places.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum {
    READ_LIMIT = 256 << 20, /* of a file held in memory; the kernel's list of symbols is about 20 MB */
    LEAF_LIMIT = 48,        /* keeps the names in a bundle within the 100 bytes of a tar header */
};

struct stored_file *stored_file_new(const char *path, struct file_view *view)
{
    struct stored_file *file = xcalloc(1, sizeof(*file));
    file->file = (struct image_file){path ? xstrdup(path) : NULL, view};
    file->origin = file->file.path;
    elf_file_open(&file->elf, view);
    return file;
}

struct stored_file *stored_file_open(const char *path, int *failure)
{
    struct file_view *view;
    int result = file_view_open(path, &view);
    if (failure)
        *failure = result;
    return result ? NULL : stored_file_new(path, view);
}

struct stored_file *stored_file_open_whole(const char *path, int *failure)
{
    struct text contents = {0};
    *failure = read_file(path, &contents);
    return *failure ? NULL : stored_file_from_text(path, &contents);
}

struct stored_file *stored_file_from_text(const char *path, struct text *contents)
{
    return stored_file_new(path, file_view_of_text(contents));
}

struct stored_file *stored_file_read(const char *path, int *failure)
{
    struct stored_file *file = stored_file_open_whole(path, failure);
    if (file && file_view_size(file->file.view))
        return file;
    stored_file_free(file);
    CLEANUP(text_free) struct text contents = {0};
    *failure = read_stream(path, READ_LIMIT, &contents);
    return *failure ? NULL : stored_file_from_text(path, &contents);
}

struct stored_file *stored_file_unpack(struct bytes packed)
{
    struct decompressor *decompressor = decompressor_create(packed);
    if (!decompressor)
        return NULL;
    CLEANUP(text_free) struct text contents = {0};
    bool failed, ended;
    do {
        struct bytes part = {0};
        ended = !packed.size;
        failed = decompressor_decode(decompressor, &packed, &part) || contents.size > READ_LIMIT;
        text_add(&contents, part.data, part.size);
        ended &= !part.size;
    } while (!failed && !ended);
    decompressor_destroy(decompressor);
    return failed ? NULL : stored_file_from_text(NULL, &contents);
}

void stored_file_free(struct stored_file *file)
{
    if (!file)
        return;
    elf_file_close(&file->elf);
    file_view_close(file->file.view);
    free((char *)file->file.path);
    free(file->bundle_name);
    free(file);
}

/* A checksum of KEY tells files apart; the last part of PATH is there for people. */
static char *bundle_name(const char *key, const char *path, const char *role)
{
    struct text name = {0};
    text_printf(&name, "files/%08lx/", crc32(0, (const Bytef *)key, (uInt)strlen(key)));
    const char *leaf = basename(path);
    if (!*leaf || *leaf == '.')
        text_add_char(&name, '_');
    for (size_t i = 0; leaf[i] && i < LEAF_LIMIT; i++) {
        bool plain = isascii(leaf[i]) && (isalnum((unsigned char)leaf[i]) || strchr(".+-", leaf[i]));
        text_add_char(&name, (char)(plain ? leaf[i] : '_'));
    }
    text_add_string(&name, role);
    return text_take(&name);
}

const struct stored_file *image_keep(struct image *image, struct stored_file *file, const char *role)
{
    if (!file)
        return NULL;
    if (role)
        file->bundle_name = bundle_name(image->key, image->path, role);
    file_view_report_to(file->file.view, image_warnings(image));
    file->next = image->files;
    image->files = file;
    return file;
}

/* Takes over NAME. */
static struct stored_file *open_bundled(struct image *image, char *name)
{
    const char *bundle = image->store->options.bundle;
    struct stored_file *file =
        bundle ? stored_file_open(image_printf(image, "%s/%s", bundle, name), NULL) : NULL;
    if (file)
        file->bundle_name = name;
    else
        free(name);
    return file;
}

static const struct stored_file *keep_bundled(struct image *image, const char *role)
{
    if (!image->store->options.bundle)
        return NULL;
    return image_keep(image, open_bundled(image, bundle_name(image->key, image->path, role)), NULL);
}

void image_remember(struct image *image, const char *role, const char *fact)
{
    struct text text = {0};
    text_add_string(&text, fact);
    image_keep(image, stored_file_from_text(NULL, &text), role);
}

const char *image_recall(struct image *image, const char *role)
{
    const struct stored_file *file = keep_bundled(image, role);
    struct bytes fact = file ? stored_file_contents(file) : (struct bytes){0};
    return fact.size ? arena_strndup(&image->arena, (const char *)fact.data, fact.size) : NULL;
}

void image_doubt(struct image *image, const char *role, const char *remedy, const char *cause)
{
    warnings_put(image_warnings(image), &(struct warning){WARNING_DOUBTFUL_FILE, cause, remedy});
    image_remember(image, image_printf(image, "%s.warning", role), cause);
    if (remedy)
        image_remember(image, image_printf(image, "%s.remedy", role), remedy);
}

const struct stored_file *image_bundled_file(struct image *image, const char *role)
{
    const struct stored_file *file = keep_bundled(image, role);
    const char *cause = file ? image_recall(image, image_printf(image, "%s.warning", role)) : NULL;
    if (cause)
        warnings_put(image_warnings(image),
                     &(struct warning){WARNING_DOUBTFUL_FILE, cause,
                                       image_recall(image, image_printf(image, "%s.remedy", role))});
    return file;
}

bool image_is_bundled(struct image *image, const char *role)
{
    const char *bundle = image->store->options.bundle;
    char *name = bundle_name(image->key, image->path, role);
    bool found = bundle && access(image_printf(image, "%s/%s", bundle, name), F_OK) == 0;
    free(name);
    return found;
}

bool may_search(const struct image_store *store)
{
    return !store->options.bundle || *store->root;
}

struct stored_file *stored_file_if_id(struct stored_file *file, struct bytes build_id)
{
    if (!file || !build_id.size || is_recorded_id(build_id, file->elf.build_id))
        return file;
    stored_file_free(file);
    return NULL;
}

static struct stored_file *search_related(struct image *image, const char *path, struct bytes build_id)
{
    struct stored_file *file = NULL;
    if (*image->store->root)
        file = stored_file_if_id(stored_file_open(rooted_path(image, path), NULL), build_id);
    if (image->container && *path == '/')
        file = stored_file_if_id(stored_file_open_in(image, image->container, path), build_id);
    if (image->container && !file && build_id.size)
        file = stored_file_if_id(
            stored_file_open_in(image, image->container, debug_path_for_id(image, build_id)), build_id);
    if (!file)
        file = stored_file_if_id(stored_file_open(path, NULL), build_id);
    if (!file && build_id.size)
        file = stored_file_if_id(stored_file_open(debug_path_for_id(image, build_id), NULL), build_id);
    return file ? file : debuginfod_fetch(image, build_id, true);
}

const struct image_file *image_related_file(struct image *image, const char *path, struct bytes build_id)
{
    image_need(image, STAGE_CODE);
    pthread_mutex_lock(&image->lock);
    struct stored_file *file = strmap_get(&image->related, path);
    if (!file) {
        /* A path that is relative to the debug file differs in a bundle; a build ID does not. */
        struct hex_id id = hex_id(build_id);
        char *name = build_id.size ? bundle_name(id.text, id.text, ".debug") : bundle_name(path, path, "");
        file = open_bundled(image, xstrdup(name));
        if (!file && (file = search_related(image, path, build_id)))
            file->bundle_name = xstrdup(name);
        if (image_keep(image, file, NULL))
            strmap_put(&image->related, arena_strdup(&image->arena, path), file);
        free(name);
    }
    pthread_mutex_unlock(&image->lock);
    return file ? &file->file : NULL;
}

void image_visit_files(struct image *image, image_file_visitor *visit, void *context)
{
    /* Data addresses can lie in any file, such as a database. All that matters of it is that it was there. */
    static const char text[] = "This file was mapped only as data, and is left out.\n";
    struct image_file placeholder = {
        .view = file_view_of_bytes((struct bytes){(const uint8_t *)text, sizeof(text) - 1})};
    bool only_data = image_kind(image) == IMAGE_PROGRAM && !image->executable && !image->local &&
                     !is_jitdump_path(image->path);
    for (const struct stored_file *file = image->files; file; file = file->next)
        if (file->bundle_name)
            visit(context, file->bundle_name,
                  only_data && file == image->code_file && !file->elf.handle ? &placeholder : &file->file);
    file_view_close(placeholder.view);
}

void image_keep_origin(struct image *image, const struct stored_file *file, const char *role)
{
    const char *bundled = file->origin == file->file.path ? image_recall(image, role) : NULL;
    if (bundled)
        ((struct stored_file *)file)->origin = bundled;
    else
        image_remember(image, role, file->origin);
}
