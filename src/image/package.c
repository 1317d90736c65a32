#include "image/package.h"

#include "base/file.h"
#include "image/places.h"
#include "image/zip.h"

#include <inttypes.h>

static bool probe(struct image *image, struct candidate *candidate, void *context)
{
    char magic[SELFMAG];
    if (candidate->fd < 0 || (candidate->kind > PLACE_HERE && candidate->likeness.verdict != INODE_SAME))
        return false;
    if (read_all_at(candidate->fd, 0, magic, SELFMAG) == 0 && memcmp(magic, ELFMAG, SELFMAG) != 0) {
        struct file_view *view;
        const char *path = path_in_root(image, candidate->root, candidate->path);
        *(bool *)context = file_view_adopt(candidate->fd, path, &view) == 0 && is_zip_archive(view);
        candidate->fd = -1;
        file_view_close(view);
    }
    return true;
}

/* True for "libc.so.6", and not for "com.sonos.apk". */
static bool is_library_name(const char *name)
{
    const char *suffix = strstr(name, ".so");
    return suffix && !suffix[3 + strspn(suffix + 3, ".0123456789")];
}

bool is_package(struct image *image)
{
    if (image->probed)
        return image->is_package;
    image->probed = true;
    /* Most files are not opened for this. */
    if (image->build_id.size || is_library_name(image->short_name) || image_member_name(image))
        return false;
    pthread_mutex_lock(&image->lock);
    image->is_package = image_is_bundled(image, ".zip");
    if (!image->is_package && may_search(image->store) && !image_is_bundled(image, ""))
        visit_places(image, probe, &image->is_package);
    if (image->is_package)
        image_remember(image, ".zip", "zip");
    pthread_mutex_unlock(&image->lock);
    return image->is_package;
}

struct stored_file *package_member(struct image *image, struct stored_file *file)
{
    const char *name = image_member_name(image);
    if (!name && !image->is_member)
        return file;
    struct file_view *view = file->file.view;
    struct zip_member member = name ? zip_member_named(view, name) : zip_member_at(view, image->offset);
    struct bytes magic = file_view_get(view, member.offset, MIN(member.size, SELFMAG));
    bool is_elf = magic.size == SELFMAG && memcmp(magic.data, ELFMAG, SELFMAG) == 0;
    if (!is_elf && (!name || !is_zip_archive(view)))
        return file;
    struct stored_file *library = NULL;
    if (is_elf) {
        file->file.view = NULL;
        if (file_view_narrow(&view, member.offset, member.size) == 0)
            library = stored_file_new(file->file.path, view);
    }
    /* Offsets in the mapping of a named member count from the member's start. */
    if (library && !name)
        elf_file_move(&library->elf, member.offset);
    stored_file_free(file);
    return library;
}

void keep_member_offset(struct image *image)
{
    struct elf_file *elf = (struct elf_file *)&image->code_file->elf;
    const char *bundled = elf->base ? NULL : image_recall(image, ".offset");
    if (bundled)
        elf_file_move(elf, strtoull(bundled, NULL, 16));
    else if (elf->base)
        image_remember(image, ".offset", image_printf(image, "%" PRIx64, elf->base));
}
