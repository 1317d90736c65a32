/* Finds the perf map and jitdump files that runtimes write, in their containers too. */
#include "base/file.h"
#include "image/living.h"
#include "image/places.h"

#include <inttypes.h>
#include <unistd.h>

/* CONTEXT is the best candidate so far, which owns its descriptor. */
static bool consider_dump(struct image *image, struct candidate *candidate, void *context)
{
    struct candidate *best = context;
    /* The runtime goes on writing, so the file's time says nothing. */
    bool proved = candidate->likeness.verdict == INODE_SAME;
    if (proved || (best->fd < 0 && candidate->kind <= PLACE_HERE)) {
        if (best->fd >= 0)
            close(best->fd);
        *best = *candidate;
        candidate->fd = -1;
    }
    return proved || (!image->inode && best->fd >= 0);
}

static struct candidate find_dump(struct image *image)
{
    struct candidate best = {.fd = -ENOENT};
    visit_places(image, consider_dump, &best);
    return best;
}

static struct candidate open_at(const char *root, const char *path)
{
    return (struct candidate){root ? PLACE_CONTAINER : PLACE_HERE, root, path, open_in_root(root, path)};
}

/* A runtime calls its map by the number that it knows for itself. */
static struct candidate find_map(struct image *image)
{
    struct living_process process = living_find(image->store->living, image->pid);
    if (!process.alive || (!process.root && process.inner_pid == image->pid))
        return open_at(NULL, image->path);
    const char *inner_path = image_printf(image, "/tmp/perf-%" PRId32 ".map", process.inner_pid);
    /* A /tmp that several PID namespaces share may have another process's map under the inner number. */
    struct candidate found = open_at(process.root, process.root ? inner_path : image->path);
    return found.fd != -ENOENT ? found : open_at(NULL, process.root ? image->path : inner_path);
}

static void doubt_runtime_file(struct image *image, const struct candidate *found, const char *path)
{
    const struct image_store *store = image->store;
    const char *cause = NULL;
    if (recorded_on_another_host(store) && found->likeness.verdict != INODE_SAME)
        cause = image_printf(image, "is this machine's, but the recording was made on %s",
                             store->features->hostname);
    else if (found->likeness.verdict == INODE_OTHER && recorded_here(store))
        cause = "is not the file that was mapped under that name";
    if (cause)
        image_doubt(image, "", NULL,
                    image_printf(image, "%s %s, so names from it may be wrong", path, cause));
}

const struct stored_file *image_runtime_file(struct image *image, int *failure)
{
    const struct image_store *store = image->store;
    *failure = -ENOENT;
    const struct stored_file *bundled = image_bundled_file(image, "");
    if (bundled || !may_search(store))
        return bundled;
    struct stored_file *file =
        *store->root ? stored_file_open_whole(rooted_path(image, image->path), failure) : NULL;
    if (file || *failure != -ENOENT)
        return image_keep(image, file, "");

    struct candidate found = image_kind(image) == IMAGE_PERF_MAP ? find_map(image)
                             : *store->root                      ? open_at(NULL, image->path)
                                                                 : find_dump(image);
    struct text contents = {0};
    *failure = found.fd < 0 ? found.fd : read_descriptor(found.fd, &contents);
    if (found.fd >= 0)
        close(found.fd);
    if (*failure)
        return NULL;
    const char *path = path_in_root(image, found.root, found.path);
    doubt_runtime_file(image, &found, path);
    return image_keep(image, stored_file_from_text(path, &contents), "");
}

int open_perf_map(struct image *map)
{
    if (!may_search(map->store))
        return -ENOENT;
    CLEANUP(text_free) struct text path = {0};
    text_printf(&path, "%s%s", map->store->root, map->path);
    int fd = *map->store->root ? open_in_root(NULL, text_string(&path)) : -ENOENT;
    return fd == -ENOENT ? find_map(map).fd : fd;
}
