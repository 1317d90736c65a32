#include "image/identity.h"

#include "base/file.h"
#include "image/living.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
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

bool recorded_here(const struct image_store *store)
{
    return store->features->hostname && recorded_on_this_kernel(store) && !recorded_on_another_host(store);
}

static uint32_t file_system_of(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
}

/* Others, such as Btrfs and overlays, give stat() another device than they give to perf. */
static bool shows_true_device(uint32_t system)
{
    return system == EXT4_SUPER_MAGIC || system == XFS_SUPER_MAGIC || system == TMPFS_MAGIC ||
           system == SQUASHFS_MAGIC || system == EROFS_SUPER_MAGIC_V1 || system == F2FS_SUPER_MAGIC;
}

/* How the file differs from the mapped one, or NULL. */
static const char *compare_inodes(const struct image *image, int fd, const struct stat *status,
                                  bool *by_number_alone)
{
    const struct image_store *store = image->store;
    uint32_t system = file_system_of(fd);
    /* An overlay may put the number of the layer in the high bits. */
    uint64_t mask = system == OVERLAYFS_SUPER_MAGIC ? UINT64_MAX >> 16 : UINT64_MAX;
    if ((status->st_ino ^ image->inode) & mask)
        return "it has another inode";
    long generation = 0;
    if (image->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
        return (uint32_t)generation == (uint32_t)image->generation ? NULL
                                                                   : "its inode has another generation";
    if (!image->device || status->st_dev == image->device)
        return NULL;
    /* Devices are numbered anew at each boot. */
    bool this_boot =
        recorded_here(store) && (!store->recorded.tv_sec || store->recorded.tv_sec > boot_time());
    *by_number_alone = !this_boot || !shows_true_device(system);
    return *by_number_alone ? NULL : "it is on another device";
}

/* A time of day by which IMAGE was surely mapped, judged by how long the samples went on afterwards. */
static struct timespec mapped_by(const struct image *image)
{
    const uint64_t second = 1000000000, tick = 20000000;
    const struct image_store *store = image->store;
    uint64_t first = MAX(image->map_time, store->features->first_sample_time);
    uint64_t last = store->features->last_sample_time;
    /* The times of files lag by a tick, and some archives keep only whole seconds. */
    uint64_t slack = store->recorded.tv_nsec ? tick : second;
    uint64_t end = (uint64_t)store->recorded.tv_sec * second + (uint64_t)store->recorded.tv_nsec;
    uint64_t time = end - MIN(end, last > first && last - first > slack ? last - first - slack : 0);
    return (struct timespec){(time_t)(time / second), (long)(time % second)};
}

static void compare_ages(const struct image *image, int fd, const struct stat *status,
                         struct file_likeness *likeness)
{
    struct timespec recorded = image->store->recorded;
    if (!recorded.tv_sec) {
        likeness->was_there = true;
        return;
    }
    struct statx more;
    struct timespec made = status->st_ctim;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) == 0 && (more.stx_mask & STATX_BTIME))
        made = (struct timespec){more.stx_btime.tv_sec, more.stx_btime.tv_nsec};
    likeness->was_there = compare_times(made, recorded) <= 0;
    likeness->untouched = compare_times(status->st_ctim, recorded) <= 0;
    likeness->changed_after = compare_times(status->st_mtim, recorded) > 0;
    likeness->changed_during = likeness->verdict == INODE_SAME && !likeness->changed_after &&
                               recorded_here(image->store) &&
                               compare_times(status->st_mtim, mapped_by(image)) > 0;
}

struct file_likeness compare_with_mapped(const struct image *image, int fd, bool mapped)
{
    struct file_likeness likeness = {0};
    struct stat status;
    if (!image->inode || fstat(fd, &status) != 0)
        return likeness;
    likeness.difference = mapped ? NULL : compare_inodes(image, fd, &status, &likeness.by_number_alone);
    likeness.verdict = likeness.difference ? INODE_OTHER : INODE_SAME;
    compare_ages(image, fd, &status, &likeness);
    return likeness;
}

struct file_likeness compare_path_with_mapped(const struct image *image, const char *path)
{
    int fd = open_regular_file(path);
    struct file_likeness likeness = compare_with_mapped(image, fd, false);
    if (fd >= 0)
        close(fd);
    return likeness;
}

static const char *objection(struct image *image, const struct file_likeness *likeness)
{
    if (likeness->verdict == INODE_UNKNOWN)
        return "cannot be checked: the recording has no build ID or inode for it";
    if (likeness->verdict == INODE_OTHER && *image->store->root)
        return "cannot be checked: it is a copy, and the recording has no build ID for it";
    if (likeness->verdict == INODE_OTHER)
        return image_printf(image, "does not match: %s, and the recording has no build ID for it",
                            likeness->difference);
    return likeness->changed_after
               ? "does not match: it was modified after the recording, which has no build ID for it"
               : "does not match: it was modified during the recording, which has no build ID for it";
}

void doubt_identity(struct image *image, const char *path, const struct file_likeness *likeness)
{
    image_doubt(image, "", IDENTITY_REMEDY,
                image_printf(image, "the identity of %s %s, so its names and code may be wrong", path,
                             objection(image, likeness)));
}

/* A loader maps a segment by whole pages, or first makes room for all segments with the one that is lowest.
 */
static bool fits_segment(const struct image *image, const struct elf_file *elf, const GElf_Phdr *segment,
                         uint64_t page)
{
    const GElf_Phdr *last = vec_last(&elf->segments);
    uint64_t start = segment->p_vaddr & -page;
    uint64_t ends[] = {segment->p_vaddr + segment->p_filesz, last->p_vaddr + last->p_memsz};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
        if ((segment->p_offset & -page) == image->offset &&
            ((ends[i] + page - 1) & -page) - start == image->size)
            return true;
    return false;
}

bool fits_mapping(const struct image *image, const struct elf_file *elf)
{
    static const uint64_t page_sizes[] = {4 << 10, 16 << 10, 64 << 10};
    vec_for_each (segment, &elf->segments)
        for (size_t i = 0; i < ARRAY_SIZE(page_sizes); i++)
            if ((segment->p_flags & PF_X) && fits_segment(image, elf, segment, page_sizes[i]))
                return true;
    return !image->executable;
}
