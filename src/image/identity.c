/* Judges whether a file here is the recorded one when no build ID can tell. */
#include "base/file.h"
#include "image/private.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

bool recorded_on_this_kernel(const struct image_store *store)
{
    const struct features *features = store->features;
    struct utsname host;
    return uname(&host) == 0 && features->os_release && strcmp(features->os_release, host.release) == 0 &&
           (!features->arch || strcmp(features->arch, host.machine) == 0);
}

struct build_id running_kernel_build_id(void)
{
    int failure;
    struct build_id id = {0};
    struct stored_file *file = stored_file_read("/sys/kernel/notes", &failure);
    struct bytes contents = file ? stored_file_contents(file) : (struct bytes){0};
    for (struct reader notes = reader_make(contents.data, contents.size, false);
         !id.size && reader_left(&notes);) {
        uint64_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        const uint8_t *name = read_bytes(&notes, (name_size + 3) / 4 * 4);
        const uint8_t *bytes = read_bytes(&notes, (size + 3) / 4 * 4);
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0) {
            id.size = (uint8_t)MIN(size, sizeof(id.bytes));
            memcpy(id.bytes, bytes, id.size);
        }
    }
    stored_file_free(file);
    return id;
}

bool recorded_on_another_host(const struct image_store *store)
{
    struct utsname host;
    return store->features->hostname && uname(&host) == 0 &&
           strcmp(store->features->hostname, host.nodename) != 0;
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* What speaks against the open file being the recorded one, or NULL. */
static const char *objection(const struct image *image, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !image->inode)
        return "cannot be checked: the recording has no build ID or inode for it";
    if (status.st_ino != image->inode && *image->store->root)
        return "cannot be checked: it is a copy, and the recording has no build ID for it";
    if (status.st_ino != image->inode)
        return "does not match: it has another inode, and the recording has no build ID for it";
    long generation = 0;
    if (image->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
        (uint32_t)generation != (uint32_t)image->generation)
        return "does not match: its inode has another generation, and the recording has no build ID for it";
    if (image->store->recorded.tv_sec && is_later(status.st_mtim, image->store->recorded))
        return "does not match: it was modified after the recording, which has no build ID for it";
    return NULL;
}

void check_file_identity(struct image *image, const char *path)
{
    int fd = open_regular_file(path);
    const char *reason = objection(image, fd);
    if (fd >= 0)
        close(fd);
    if (reason)
        image_doubt(
            image, "", "make sure that it is the recorded file, and record with --buildid-mmap next time",
            image_printf(image, "the identity of %s %s, so its names and code may be wrong", path, reason));
}
