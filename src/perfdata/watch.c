#include "perfdata/watch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hashmap.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SAMPLE_SIZE = 4096,
    FEW_FILES = 4,                   /* can be looked at every time */
    PAUSE_FOR_EACH_FILE_NS = 200000, /* between looks, which then take a small share of the time */
};

struct mapped_input {
    int fd;
    char *path;
    struct stat status;
    struct bytes map;
    uint64_t fingerprint;
};

struct file_watch {
    VEC(struct mapped_input) files;
    pthread_mutex_t lock;
    _Atomic(uint64_t) looked_ns;
    _Atomic(bool) changed;
    struct file_watch *next;
};

/* A signal's handler has no other way to find them. */
static struct file_watch *all_watches;
static pthread_mutex_t all_watches_lock = PTHREAD_MUTEX_INITIALIZER;

struct file_watch *file_watch_create(void)
{
    struct file_watch *watch = xcalloc(1, sizeof(*watch));
    pthread_mutex_init(&watch->lock, NULL);
    pthread_mutex_lock(&all_watches_lock);
    watch->next = all_watches;
    all_watches = watch;
    pthread_mutex_unlock(&all_watches_lock);
    return watch;
}

static void forget(struct mapped_input *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
}

void file_watch_destroy(struct file_watch *watch)
{
    pthread_mutex_lock(&all_watches_lock);
    struct file_watch **link = &all_watches;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    pthread_mutex_unlock(&all_watches_lock);
    vec_for_each (file, &watch->files)
        forget(file);
    vec_free(&watch->files);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

/* It leaves out the header, which perf record writes again when it ends. */
static uint64_t fingerprint(struct bytes map)
{
    struct bytes middle = bytes_from(map, map.size / 2, SAMPLE_SIZE);
    struct bytes end = bytes_from(map, map.size - MIN(map.size / 2, SAMPLE_SIZE), SAMPLE_SIZE);
    return hash_u64(hash_bytes(middle.data, middle.size)) ^ hash_bytes(end.data, end.size);
}

void file_watch_add(struct file_watch *watch, int fd, const char *path, const struct stat *status,
                    struct bytes map)
{
    vec_push(&watch->files, (struct mapped_input){fd, xstrdup(path), *status, map});
    /* Reading the map can fault, so it comes second. */
    atomic_signal_fence(memory_order_seq_cst);
    vec_last(&watch->files)->fingerprint = fingerprint(map);
}

void file_watch_remove(struct file_watch *watch, struct bytes map)
{
    for (size_t i = watch->files.count; i--;) {
        if (watch->files.items[i].map.data == map.data) {
            forget(&watch->files.items[i]);
            watch->files.items[i] = watch->files.items[--watch->files.count];
            return;
        }
    }
}

static bool has_changed(const struct mapped_input *file)
{
    struct stat now;
    if ((file->fd < 0 ? stat(file->path, &now) : fstat(file->fd, &now)) != 0 ||
        !is_same_inode(&now, &file->status))
        return false;
    if ((uint64_t)now.st_size < file->map.size)
        return true;
    if (now.st_size == file->status.st_size)
        return compare_times(now.st_mtim, file->status.st_mtim) != 0;
    return fingerprint(file->map) != file->fingerprint;
}

/* Other threads may be reading, so the map is replaced in one step. */
static void blank(struct bytes map)
{
    void *zeros = mmap(NULL, map.size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zeros == MAP_FAILED ||
        mremap(zeros, map.size, map.size, MREMAP_MAYMOVE | MREMAP_FIXED, map.data) == MAP_FAILED)
        out_of_memory();
}

/* The other files may follow the one that changed, as when a directory is copied over. */
static void give_up(struct file_watch *watch)
{
    watch->changed = true;
    vec_for_each (file, &watch->files)
        blank(file->map);
}

bool file_watch_take_fault(const void *address)
{
    for (struct file_watch *watch = all_watches; watch; watch = watch->next) {
        vec_for_each (file, &watch->files) {
            if ((uintptr_t)address - (uintptr_t)file->map.data < file->map.size) {
                give_up(watch);
                return true;
            }
        }
    }
    return false;
}

bool file_watch_look(struct file_watch *watch, bool thorough)
{
    if (!watch->files.count)
        return watch->changed;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (now < watch->looked_ns + watch->files.count * PAUSE_FOR_EACH_FILE_NS &&
        !(thorough && watch->files.count <= FEW_FILES))
        return watch->changed;
    pthread_mutex_lock(&watch->lock);
    bool changed = false;
    vec_for_each (file, &watch->files)
        changed = changed || (!watch->changed && has_changed(file));
    if (changed)
        give_up(watch);
    watch->looked_ns = now;
    pthread_mutex_unlock(&watch->lock);
    return watch->changed;
}

const _Atomic(bool) *file_watch_flag(const struct file_watch *watch)
{
    return &watch->changed;
}
