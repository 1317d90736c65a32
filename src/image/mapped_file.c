/*
 * Only a build ID in the mapping's own record is sure to be that of the mapped file. Those in the table are
 * read when perf record ends, from whatever is at the path by then, and the table does not say to which of
 * the files of one path each belongs. So the device and the inode come first.
 */
#include "image/mapped_file.h"

#include "base/file.h"
#include "image/package.h"
#include "image/places.h"

/* A file that may be the mapped one. */
struct finding {
    struct stored_file *file;
    const char *root;
    struct file_likeness likeness;
    bool stranger; /* it is not the mapped file, but is what perf saw at the path */
};

struct program_search {
    struct finding proved;
    VEC(struct finding) others; /* at most one for each build ID */
    const char *cause;          /* why the recorded path does not give it */
};

static struct stored_file *read_candidate(struct image *image, struct candidate *candidate,
                                          const char **cause)
{
    const char *path = path_in_root(image, candidate->root, candidate->path);
    struct file_view *view = NULL;
    int failure = candidate->fd < 0 ? candidate->fd : file_view_adopt(candidate->fd, path, &view);
    candidate->fd = -1;
    struct stored_file *file = failure ? NULL : stored_file_new(path, view);
    if (file && !file->elf.handle && !(file = package_member(image, file)))
        failure = -ENOENT;
    *cause = fault_of_file(image, file, failure, path, (struct bytes){0});
    if (!*cause && file && file->elf.debug_only)
        *cause = image_printf(image, "%s holds debug data but no code", path);
    if (!*cause)
        return file;
    stored_file_free(file);
    return NULL;
}

static bool has_recorded_id(const struct image *image, const struct stored_file *file)
{
    for (const struct listed_id *listed = image->listed; listed; listed = listed->earlier)
        if (is_recorded_id(build_id_bytes(&listed->entry.id), file->elf.build_id))
            return true;
    return is_recorded_id(image_recorded_build_id(image), file->elf.build_id);
}

static bool is_proved(const struct image *image, const struct candidate *candidate, bool has_id)
{
    const struct file_likeness *likeness = &candidate->likeness;
    if (image->build_id.size && !image->listed)
        return has_id;
    if (likeness->verdict != INODE_SAME || likeness->changed_during)
        return false;
    if (has_id || likeness->changed_after)
        return has_id;
    /* The table need not list what perf could not see, or saw under the same path as another file. */
    return !image->listed ||
           (recorded_here(image->store) && (candidate->kind != PLACE_HERE || likeness->untouched));
}

static struct finding *finding_with_id(const struct program_search *search, struct bytes id)
{
    vec_for_each (finding, &search->others)
        if (finding->file && is_recorded_id(id, finding->file->elf.build_id))
            return finding;
    return NULL;
}

static bool may_stand_in(const struct image *image, const struct program_search *search,
                         const struct candidate *candidate, const struct stored_file *file)
{
    if (image->build_id.size)
        return has_recorded_id(image, file) && !finding_with_id(search, file->elf.build_id);
    return !search->others.count && (candidate->kind == PLACE_HERE ||
                                     (candidate->kind == PLACE_CONTAINER && recorded_here(image->store)));
}

static bool consider(struct image *image, struct candidate *candidate, void *context)
{
    struct program_search *search = context;
    const char *cause;
    struct finding finding = {read_candidate(image, candidate, &cause), candidate->root, candidate->likeness};
    if (finding.file && is_proved(image, candidate, has_recorded_id(image, finding.file))) {
        search->proved = finding;
        return true;
    }
    if (candidate->kind == PLACE_HERE) {
        search->cause =
            cause ? cause
                  : fault_of_file(image, finding.file, 0, candidate->path, image_recorded_build_id(image));
        finding.stranger = finding.likeness.verdict == INODE_OTHER && finding.likeness.was_there &&
                           recorded_here(image->store) && !*image->store->root;
    }
    if (finding.file && may_stand_in(image, search, candidate, finding.file))
        vec_push(&search->others, finding);
    else
        stored_file_free(finding.file);
    return false;
}

static struct finding take(struct finding *finding)
{
    struct finding taken = *finding;
    finding->file = NULL;
    return taken;
}

/* Where it can, perf links a file into its cache, so that the inode there is the mapped one. */
static struct finding find_in_cache(struct image *image, struct bytes id)
{
    struct finding finding = {if_it_has_code(open_cached(image, id, "elf"))};
    if (finding.file)
        finding.likeness = compare_path_with_mapped(image, finding.file->file.path);
    return finding;
}

static void doubt(struct image *image, const char *cause)
{
    image->trust = TRUST_DOUBTED;
    image_doubt(image, "", IDENTITY_REMEDY,
                image_printf(image, "%s, so its names and code may be wrong", cause));
}

static const char *namesakes_text(struct image *image)
{
    return image_printf(image,
                        "different files were mapped as %s, and the recording does not show which is which",
                        image->path);
}

static const char *stranger_text(struct image *image)
{
    return image_printf(image,
                        "%s is not the file that was mapped under that name, which was in a container or has "
                        "been replaced",
                        image->path);
}

/* Decides among the build IDs that the table has for the path, when no file has shown the mapped inode. */
static struct finding choose_listed(struct image *image, struct program_search *search)
{
    bool several = image->listed->count > 1;
    const struct listed_id *chosen = NULL, *possible = NULL;
    size_t possible_count = 0;
    for (const struct listed_id *listed = image->listed; listed; listed = listed->earlier) {
        struct bytes id = build_id_bytes(&listed->entry.id);
        if (!finding_with_id(search, id))
            vec_push(&search->others, find_in_cache(image, id));
        struct finding *found = finding_with_id(search, id);
        if (found && is_unchanged_original(&found->likeness))
            return search->proved = take(found);
        if (found && (several || found->stranger) &&
            ((several && found->stranger) || !fits_mapping(image, &found->file->elf))) {
            search->cause = stranger_text(image);
            continue;
        }
        possible = listed;
        possible_count++;
        if (found && !chosen)
            chosen = listed;
    }
    if (chosen && possible_count > 1)
        doubt(image, namesakes_text(image));
    if (chosen)
        return take(finding_with_id(search, build_id_bytes(&chosen->entry.id)));
    image->unidentified = possible_count != 1;
    image->sought_id = possible_count == 1 ? build_id_bytes(&possible->entry.id) : (struct bytes){0};
    if (several && !search->cause)
        search->cause = namesakes_text(image);
    return (struct finding){0};
}

static struct finding settle(struct image *image, struct program_search *search)
{
    if (search->proved.file)
        return search->proved;
    if (image->listed)
        return choose_listed(image, search);
    if (image->build_id.size)
        return search->proved = find_in_cache(image, image_recorded_build_id(image));
    return search->others.count ? take(search->others.items) : (struct finding){0};
}

static void judge(struct image *image, const struct finding *finding, bool proved)
{
    const char *path = finding->file->file.path;
    if (proved) {
        image->trust = finding->likeness.by_number_alone ? TRUST_IF_ALONE : TRUST_FULL;
    } else if (!image->build_id.size) {
        image->trust = TRUST_DOUBTED;
        doubt_identity(image, path, &finding->likeness);
    } else if (finding->stranger) {
        doubt(image, stranger_text(image));
    } else if (finding->likeness.changed_during) {
        doubt(image, image_printf(image, "%s was overwritten while it was being recorded", image->path));
    } else {
        image->trust = TRUST_IF_ALONE;
    }
}

static void doubt_if_contested(struct image *image)
{
    if (image->contested && image->trust == TRUST_IF_ALONE)
        doubt(image, namesakes_text(image));
}

void image_contest(struct image *image)
{
    pthread_mutex_lock(&image->lock);
    image->contested = true;
    doubt_if_contested(image);
    pthread_mutex_unlock(&image->lock);
}

struct stored_file *open_mapped_program(struct image *image, const char **cause)
{
    struct program_search search = {0};
    visit_places(image, consider, &search);
    struct finding finding = settle(image, &search);
    vec_for_each (other, &search.others)
        stored_file_free(other->file);
    vec_free(&search.others);

    image->container = finding.root ? finding.root : image_container(image);
    const char *undeleted = image_undeleted_path(image);
    *cause =
        undeleted == image->path
            ? search.cause
            : image_printf(image,
                           "%s was deleted or replaced while it was in use, and no running process gives "
                           "access to it",
                           undeleted);
    if (!finding.file)
        return NULL;
    if (finding.file->elf.cut_short)
        doubt_cut_file(image, finding.file);
    else if (image->trust != TRUST_DOUBTED)
        judge(image, &finding, finding.file == search.proved.file);
    doubt_if_contested(image);
    return finding.file;
}
