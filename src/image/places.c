#include "image/places.h"

#include "base/file.h"
#include "image/living.h"

#include <dirent.h>
#include <inttypes.h>
#include <unistd.h>

/* With --symfs, programs lie there and nowhere else. */
static struct living_processes *witnesses(const struct image *image)
{
    return *image->store->root ? NULL : image->store->living;
}

const char *image_container(const struct image *image)
{
    return living_find(witnesses(image), image->pid).root;
}

const char *image_undeleted_path(struct image *image)
{
    size_t length = undeleted_length(image->path);
    return image->path[length] ? arena_strndup(&image->arena, image->path, length) : image->path;
}

const char *path_in_root(struct image *image, const char *root, const char *path)
{
    return root && *root ? image_printf(image, "%s%s%s", root, *path == '/' ? "" : "/", path) : path;
}

struct stored_file *stored_file_open_in(struct image *image, const char *root, const char *path)
{
    struct file_view *view;
    int fd = open_in_root(root, path);
    const char *name = fd < 0 ? NULL : path_in_root(image, root, path);
    return name && file_view_adopt(fd, name, &view) == 0 ? stored_file_new(name, view) : NULL;
}

const char *image_member_name(const struct image *image)
{
    const char *mark = strstr(image->path, "!/");
    return mark ? mark + 2 : NULL;
}

struct tour {
    struct image *image;
    candidate_visitor *visit;
    void *context;
};

static int open_place(struct image *image, const char *root, const char *path)
{
    int fd = open_in_root(root, path);
    const char *mark = fd == -ENOENT && image_member_name(image) ? strstr(path, "!/") : NULL;
    return mark ? open_in_root(root, arena_strndup(&image->arena, path, (size_t)(mark - path))) : fd;
}

static bool visit_place(const struct tour *tour, enum place_kind kind, const char *root, const char *path,
                        bool mapped)
{
    struct candidate candidate = {kind, root, path, open_place(tour->image, root, path)};
    if (candidate.fd >= 0)
        candidate.likeness = compare_with_mapped(tour->image, candidate.fd, mapped);
    bool done = tour->visit(tour->image, &candidate, tour->context);
    if (candidate.fd >= 0)
        close(candidate.fd);
    return done;
}

static bool visit_mappings(const struct tour *tour, const char *leaf)
{
    struct image *image = tour->image;
    /* This finds a program that was renamed, when the recording has a build ID in place of its inode. */
    if (!image->inode && image->build_id.size && living_find(witnesses(image), image->pid).alive &&
        visit_place(tour, PLACE_MAPPING, NULL, image_printf(image, "/proc/%" PRId32 "/exe", image->pid),
                    false))
        return true;
    for (const struct living_mapping *mapping = living_mappings(witnesses(image), image->inode, leaf);
         mapping; mapping = mapping->next) {
        bool mapped = mapping->inode == image->inode && mapping->device == image->device;
        if (visit_place(tour, PLACE_MAPPING, NULL, mapping->file, mapped) ||
            visit_place(tour, PLACE_MAPPING, NULL, mapping->program, false))
            return true;
    }
    return false;
}

/* perf links the files that it has seen into its cache, which keeps their inodes after they are replaced. */
static bool visit_earlier_builds(const struct tour *tour, const char *path)
{
    struct image *image = tour->image;
    if (!image->inode || !image->store->cache || !recorded_here(image->store))
        return false;
    const char *directory = path_in_root(image, image->store->cache, path);
    DIR *builds = opendir(directory);
    bool done = false;
    for (const struct dirent *entry; builds && !done && (entry = readdir(builds));) {
        CLEANUP(text_free) struct text name = {0};
        text_printf(&name, "%s/%s/elf", directory, entry->d_name);
        struct stat status;
        if (stat(text_string(&name), &status) == 0 && status.st_ino == image->inode)
            done =
                visit_place(tour, PLACE_CACHE, NULL, arena_strdup(&image->arena, text_string(&name)), false);
    }
    if (builds)
        closedir(builds);
    return done;
}

/* The places that cost most to find come last. */
void visit_places(struct image *image, candidate_visitor *visit, void *context)
{
    const struct tour tour = {image, visit, context};
    const char *container = image_container(image), *undeleted = image_undeleted_path(image), *other;
    if ((container && visit_place(&tour, PLACE_CONTAINER, container, image->path, false)) ||
        visit_place(&tour, PLACE_HERE, NULL, rooted_path(image, image->path), false) ||
        (undeleted != image->path &&
         visit_place(&tour, PLACE_UNDELETED, container, rooted_path(image, undeleted), false)))
        return;
    /* Nothing could show that a file in one of the other places is the one. */
    if ((!image->inode && !image->build_id.size) || visit_earlier_builds(&tour, undeleted))
        return;
    for (size_t i = 0; (other = living_root(witnesses(image), i)); i++)
        if ((!container || strcmp(other, container) != 0) &&
            visit_place(&tour, PLACE_ELSEWHERE, other, image->path, false))
            return;
    visit_mappings(&tour, basename(undeleted));
}
