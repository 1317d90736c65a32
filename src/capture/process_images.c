#include "capture/process_images.h"

#include "base/file.h"
#include "base/procfs.h"
#include "image/store.h"

#include <unistd.h>

/* A file that has lost its name, and is kept open. */
struct lost_file {
    uint64_t inode;
    uint32_t major, minor;
    int fd;
    struct image *image;
};

struct process_images {
    struct image_store *store;
    struct warnings *warnings; /* nobody reads them: whoever reads the recording gets the same */
    struct proc_path root;
    VEC(struct lost_file) lost;
};

struct process_images *process_images_create(int32_t pid)
{
    struct process_images *images = xmalloc(sizeof(*images));
    *images = (struct process_images){.warnings = warnings_create(), .root = proc_path(pid, "root")};
    struct proc_path mounts = proc_path(pid, "ns/mnt");
    struct stat own, its;
    bool is_contained = pid && stat("/proc/self/ns/mnt", &own) == 0 && stat(mounts.text, &its) == 0 &&
                        !is_same_inode(&own, &its);
    images->store = image_store_create(&(struct image_options){
        .symfs = is_contained ? images->root.text : NULL, .warnings = images->warnings});
    return images;
}

void process_images_destroy(struct process_images *images)
{
    image_store_destroy(images->store);
    warnings_destroy(images->warnings);
    vec_for_each (file, &images->lost)
        close(file->fd);
    vec_free(&images->lost);
    free(images);
}

static struct image *lost_image(struct process_images *images, int32_t tid,
                                const struct writer_mapping *mapping)
{
    vec_for_each (file, &images->lost)
        if (file->inode == mapping->inode && file->major == mapping->major && file->minor == mapping->minor)
            return file->image;
    int fd = proc_open_lost_file(tid, mapping);
    if (fd < 0)
        return NULL;
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    struct image *image = image_store_local_file(images->store, path);
    vec_push(&images->lost, (struct lost_file){mapping->inode, mapping->major, mapping->minor, fd, image});
    return image;
}

struct image *process_images_get(struct process_images *images, int32_t tid,
                                 const struct writer_mapping *mapping)
{
    struct image *lost = lost_image(images, tid, mapping);
    if (lost)
        return lost;
    struct mmap_record record = {
        .start = mapping->start,
        .length = mapping->size,
        .offset = mapping->offset,
        .major = mapping->major,
        .minor = mapping->minor,
        .inode = mapping->inode,
        .protection = mapping->protection,
        .flags = mapping->flags,
        .path = mapping->path,
    };
    if (strcmp(mapping->path, "[vdso]") == 0)
        return image_store_vdso(images->store, &record);
    return mapping->inode ? image_store_program(images->store, &record) : NULL;
}

struct image *process_images_locate(struct process_images *images, int32_t tid, const struct code_maps *maps,
                                    uint64_t address, uint64_t *position)
{
    const struct writer_mapping *mapping = code_maps_find(maps, address, 1);
    if (!mapping)
        return NULL;
    struct image *image = process_images_get(images, tid, mapping);
    *position = image ? address - mapping->start + (mapping->inode ? mapping->offset : 0) : address;
    /* Generated code is unwound by its frame pointer. */
    return image ? image : image_store_perf_map(images->store, 0);
}
