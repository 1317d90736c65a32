#include "input/unpack.h"

#include "base/decompress.h"
#include "base/file.h"
#include "base/text.h"
#include "input/bundle_format.h"
#include "input/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define NOT_A_BUNDLE                                                                                         \
    "is a tar archive, but not one that 'retread bundle' made: unpack it and give -i the recording"

enum {
    READ_SIZE = 64 << 10,
};

/* The bytes of an archive, in the pieces that its decompressor gives. */
struct archive {
    FILE *file;
    uint8_t *buffer;
    struct bytes packed;
    struct decompressor *decompressor; /* NULL if it is not compressed */
    struct bytes ready;
    const char *fault; /* words that follow "the data" */
};

static struct bytes read_more(struct archive *archive)
{
    size_t size = feof(archive->file) ? 0 : fread(archive->buffer, 1, READ_SIZE, archive->file);
    if (ferror(archive->file))
        archive->fault = "cannot be read";
    return (struct bytes){archive->buffer, size};
}

static struct archive archive_open(FILE *file)
{
    rewind(file);
    struct archive archive = {file, xmalloc(READ_SIZE)};
    struct bytes start = read_more(&archive);
    archive.decompressor = decompressor_create(start);
    *(archive.decompressor ? &archive.packed : &archive.ready) = start;
    return archive;
}

static void archive_close(struct archive *archive)
{
    decompressor_destroy(archive->decompressor);
    free(archive->buffer);
}

/* The next bytes, up to LIMIT; none at the end or after a fault. */
static struct bytes archive_take(struct archive *archive, uint64_t limit)
{
    for (bool more = true; more && !archive->ready.size && !archive->fault;) {
        struct bytes *input = archive->decompressor ? &archive->packed : &archive->ready;
        if (!input->size)
            *input = read_more(archive);
        more = input->size;
        if (archive->decompressor && !archive->fault)
            archive->fault = decompressor_decode(archive->decompressor, input, &archive->ready);
    }
    struct bytes taken = {archive->ready.data, archive->fault ? 0 : (size_t)MIN(archive->ready.size, limit)};
    if (taken.size) {
        archive->ready.data += taken.size;
        archive->ready.size -= taken.size;
    }
    return taken;
}

static struct bytes archive_need(struct archive *archive, uint64_t limit)
{
    struct bytes taken = archive_take(archive, limit);
    if (!taken.size && !archive->fault)
        archive->fault = "is cut short";
    return taken;
}

static bool read_header(struct archive *archive, struct tar_entry *entry)
{
    uint8_t block[TAR_BLOCK];
    for (size_t size = 0; size < TAR_BLOCK;) {
        struct bytes part = archive_need(archive, TAR_BLOCK - size);
        if (!part.size)
            return false;
        memcpy(block + size, part.data, part.size);
        size += part.size;
    }
    if (!tar_decode(block, entry))
        archive->fault = "is damaged";
    return !archive->fault;
}

bool bundle_recognize(FILE *file)
{
    CLEANUP(archive_close) struct archive archive = archive_open(file);
    struct tar_entry entry;
    return read_header(&archive, &entry) && entry.kind != TAR_END;
}

/* Copies SIZE bytes to FD, or skips them if it is -1. Returns 0, or -errno. */
static int copy_contents(struct archive *archive, uint64_t size, int fd)
{
    int result = 0;
    while (size && !result && !archive->fault) {
        struct bytes part = archive_need(archive, size);
        result = fd < 0 ? 0 : write_all(fd, part.data, part.size);
        size -= part.size;
    }
    return result;
}

/* True if NAME lies under the bundle's directory, and no part of it leads anywhere else. */
static bool is_safe_name(const char *name)
{
    if (strncmp(name, BUNDLE_DIRECTORY "/", strlen(BUNDLE_DIRECTORY "/")) != 0)
        return false;
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        if (slash[1] == '.' || slash[1] == '/' || !slash[1])
            return false;
    return true;
}

/* Only directories and regular files are ever made here, so no part of PATH can be a link. */
static int create_file(char *path, size_t existing_length)
{
    for (char *slash = path + existing_length; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

/* Asking first keeps an entry that cannot fit from filling the disk. Some file systems tell no size. */
static bool has_room(const char *directory, uint64_t size)
{
    struct statvfs space;
    return statvfs(directory, &space) != 0 || !space.f_blocks ||
           size <= (uint64_t)space.f_bavail * space.f_frsize;
}

static struct error *extract_file(struct archive *archive, const struct tar_entry *entry, const char *name,
                                  const char *directory)
{
    char *path = xasprintf("%s/%s", directory, name);
    int fd = has_room(directory, entry->size) ? create_file(path, strlen(directory)) : -ENOSPC;
    int result = fd < 0 ? fd : copy_contents(archive, entry->size, fd);
    free(path);
    if (fd >= 0) {
        /* The header of a recording is printed with its time. */
        futimens(fd, (struct timespec[2]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = (time_t)entry->modified}});
        if (close(fd) != 0 && !result)
            result = -errno;
    }
    if (result == -EEXIST || result == -ENOTDIR)
        return error_advise(error_new(ERROR_DAMAGED, "has two entries for %s", name),
                            "make it again with 'retread bundle'");
    return result
               ? error_errno(-result, "cannot be unpacked into %s (set TMPDIR to another place)", directory)
               : NULL;
}

static struct error *extract_entry(struct archive *archive, const struct tar_entry *entry,
                                   const char *directory, bool first)
{
    const char *name = strncmp(entry->name, "./", 2) == 0 ? entry->name + 2 : entry->name;
    if (entry->kind == TAR_DIRECTORY)
        return NULL;
    struct error *error = NULL;
    if (entry->kind == TAR_METADATA)
        copy_contents(archive, entry->size, -1);
    else if (entry->kind == TAR_FILE && is_safe_name(name))
        error = extract_file(archive, entry, name, directory);
    else if (first && !strstr(name, BUNDLE_DIRECTORY))
        error = error_new(ERROR_DAMAGED, NOT_A_BUNDLE);
    else
        error = error_advise(
            error_new(ERROR_DAMAGED,
                      "has the entry %s, which is not a regular file under " BUNDLE_DIRECTORY "/", name),
            "make it again with 'retread bundle'");
    copy_contents(archive, tar_padding(entry->size), -1);
    return error;
}

static struct error *extract_all(struct archive *archive, const char *directory)
{
    struct tar_entry entry;
    bool first = true;
    for (size_t count = 0; !archive->fault && read_header(archive, &entry) && entry.kind != TAR_END;
         count++) {
        if (count == BUNDLE_MAX_ENTRIES)
            return error_new(ERROR_UNSUPPORTED, "has more than %d entries, which is the limit for a bundle",
                             BUNDLE_MAX_ENTRIES);
        struct error *error = extract_entry(archive, &entry, directory, first);
        if (error)
            return error;
        first &= entry.kind != TAR_FILE;
    }
    /* The checksum comes last. */
    while (archive_take(archive, UINT64_MAX).size)
        continue;
    return archive->fault
               ? error_advise(error_new(ERROR_DAMAGED, "is a bundle whose data %s", archive->fault),
                              "copy it again")
               : NULL;
}

/* Returns the version of the format, or 0 if there is no manifest. */
static unsigned long read_manifest(struct unpacked_bundle *bundle)
{
    CLEANUP(text_free) struct text text = {0};
    text_printf(&text, "%s/" BUNDLE_MANIFEST, bundle->root);
    struct bytes contents;
    if (map_file(text_string(&text), &contents) != 0)
        return 0;
    text.size = 0;
    text_add(&text, contents.data, MIN(contents.size, TAR_BLOCK));
    unmap_file(&contents);
    const char *manifest = text_string(&text);
    if (strncmp(manifest, BUNDLE_SIGNATURE, strlen(BUNDLE_SIGNATURE)) != 0)
        return 0;
    bundle->raw_memory = strstr(manifest, "\n" BUNDLE_RAW_MEMORY) != NULL;
    return strtoul(manifest + strlen(BUNDLE_SIGNATURE), NULL, 10);
}

static struct error *extract_bundle(FILE *file, struct unpacked_bundle *bundle)
{
    CLEANUP(archive_close) struct archive archive = archive_open(file);
    struct error *error = extract_all(&archive, bundle->directory);
    /* A later format may allow what this one refuses. */
    unsigned long version = read_manifest(bundle);
    if (version > BUNDLE_VERSION)
        return error_first(
            error_advise(error_new(ERROR_UNSUPPORTED,
                                   "is a bundle of format version %lu, and this retread reads version %d",
                                   version, BUNDLE_VERSION),
                         "use the retread that made it, or a newer one"),
            error);
    if (error || !version)
        return error ? error : error_new(ERROR_DAMAGED, NOT_A_BUNDLE);
    return access(bundle->recording, F_OK) == 0
               ? NULL
               : error_advise(error_new(ERROR_DAMAGED, "is a bundle without a recording"),
                              "make it again with 'retread bundle'");
}

struct error *bundle_unpack(const char *name, FILE *file, directory_watcher *watcher,
                            struct unpacked_bundle *bundle)
{
    *bundle = (struct unpacked_bundle){0};
    struct error *error = private_directory_create(watcher, &bundle->directory);
    if (error)
        return error;
    bundle->root = xasprintf("%s/" BUNDLE_DIRECTORY, bundle->directory);
    bundle->recording = xasprintf("%s/" BUNDLE_RECORDING, bundle->root);

    error = extract_bundle(file, bundle);
    if (!error)
        return NULL;
    char *cause = error->cause;
    error->cause = xasprintf("%s %s", name, cause);
    free(cause);
    return error;
}

void bundle_close(struct unpacked_bundle *bundle)
{
    if (bundle->directory)
        private_directory_remove(bundle->directory);
    free(bundle->directory);
    free(bundle->root);
    free(bundle->recording);
}
