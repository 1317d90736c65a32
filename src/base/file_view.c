#include "base/file_view.h"

#include "base/arena.h"
#include "base/file.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CHUNK = 16 << 10,
    SMALL_FILE = 64 << 10, /* is read at once, and needs no descriptor afterwards */
    MOST_DESCRIPTORS = 4096,
    PIECE = 2048,
    LONGEST_PICK = 128, /* each piece goes on for this much into the next */
};

struct file_view {
    uint8_t *data;
    size_t size;
    bool allocated;
    _Atomic(uint8_t) *loaded;         /* a bit for each chunk; NULL if the view was whole from the start */
    _Atomic(const uint8_t *) *pieces; /* what has been picked from each; NULL along with that */

    pthread_mutex_t lock; /* of all below */
    struct arena arena;   /* packs the pieces, which saves a page fault for each */
    struct file_view_source source;
    char *name;
    int failure;
    struct warnings *warnings;
};

struct file_view *file_view_of_bytes(struct bytes bytes)
{
    struct file_view *view = xcalloc(1, sizeof(*view));
    view->data = (uint8_t *)bytes.data;
    view->size = bytes.size;
    pthread_mutex_init(&view->lock, NULL);
    return view;
}

struct file_view *file_view_of_text(struct text *contents)
{
    struct file_view *view = file_view_of_bytes((struct bytes){(uint8_t *)contents->data, contents->size});
    view->allocated = true;
    *contents = (struct text){0};
    return view;
}

int file_view_create(const char *name, uint64_t size, struct file_view_source source,
                     struct file_view **result)
{
    /* Only the pages that are filled take memory, as long as the kernel does not make them huge ones. */
    size_t room = (size_t)MAX(size, 1);
    void *data = room < size ? MAP_FAILED
                             : mmap(NULL, room, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *result = NULL;
    if (data == MAP_FAILED) {
        source.close(source.context);
        return -ENOMEM;
    }
    madvise(data, room, MADV_NOHUGEPAGE);
    struct file_view *view = *result = file_view_of_bytes((struct bytes){data, (size_t)size});
    view->loaded = xcalloc(room / CHUNK / 8 + 1, 1);
    view->pieces = xcalloc(room / PIECE + 1, sizeof(*view->pieces));
    view->source = source;
    view->name = xstrdup(name);
    return 0;
}

void file_view_close(struct file_view *view)
{
    if (!view)
        return;
    if (view->loaded) {
        view->source.close(view->source.context);
        munmap(view->data, MAX(view->size, 1));
    } else if (view->allocated) {
        free(view->data);
    }
    pthread_mutex_destroy(&view->lock);
    free((void *)view->loaded);
    free((void *)view->pieces);
    arena_free(&view->arena);
    free(view->name);
    free(view);
}

/* A regular file as a source. */
struct watched_file {
    int fd; /* -1 if it is opened again for each read */
    char *path;
    struct stat status; /* when it was opened */
};

/* A recording of a whole machine names more files than a process may have open. */
static atomic_uint held_descriptors;

static bool may_hold_descriptor(void)
{
    struct rlimit limit;
    rlim_t most = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur / 4, MOST_DESCRIPTORS) : 0;
    if (held_descriptors++ < most)
        return true;
    held_descriptors--;
    return false;
}

/*
 * Only the time of the last change to its inode betrays a copy that keeps the times. But that also moves when
 * the file is linked, deleted, renamed or given to others, which leaves its bytes alone.
 */
static bool is_unchanged(struct watched_file *file, const struct stat *now)
{
    struct stat *then = &file->status, named;
    if (!is_same_inode(now, then) || now->st_size != then->st_size ||
        compare_times(now->st_mtim, then->st_mtim))
        return false;
    if (compare_times(now->st_ctim, then->st_ctim) && now->st_nlink == then->st_nlink &&
        now->st_mode == then->st_mode && now->st_uid == then->st_uid && now->st_gid == then->st_gid &&
        stat(file->path, &named) == 0 && is_same_inode(&named, now))
        return false;
    *then = *now;
    return true;
}

/* The kernel sets a file's time before it writes, so a look after reading shows any write that was seen. */
static int read_watched(void *context, uint64_t offset, uint8_t *buffer, size_t size)
{
    struct watched_file *file = context;
    int fd = file->fd < 0 ? open_regular_file(file->path) : file->fd;
    if (fd < 0)
        return fd;
    struct stat now;
    int result = read_all_at(fd, offset, buffer, size);
    if (!result && (fstat(fd, &now) != 0 || !is_unchanged(file, &now)))
        result = -FILE_CHANGED;
    if (file->fd < 0)
        close(fd);
    return result;
}

static void close_watched(void *context)
{
    struct watched_file *file = context;
    if (file->fd >= 0) {
        close(file->fd);
        held_descriptors--;
    }
    free(file->path);
    free(file);
}

int file_view_adopt(int fd, const char *path, struct file_view **view)
{
    struct stat status;
    *view = NULL;
    if (fstat(fd, &status) != 0 || status.st_size <= SMALL_FILE) {
        CLEANUP(text_free) struct text contents = {0};
        int result = read_descriptor(fd, &contents);
        close(fd);
        if (!result)
            *view = file_view_of_text(&contents);
        return result;
    }
    struct watched_file *file = xmalloc(sizeof(*file));
    *file = (struct watched_file){may_hold_descriptor() ? fd : -1, xstrdup(path), status};
    if (file->fd < 0)
        close(fd);
    return file_view_create(path, (uint64_t)status.st_size,
                            (struct file_view_source){read_watched, close_watched, file}, view);
}

int file_view_open(const char *path, struct file_view **view)
{
    *view = NULL;
    int fd = open_regular_file(path);
    return fd < 0 ? fd : file_view_adopt(fd, path, view);
}

/* Part of another view as a source. */
struct view_part {
    struct file_view *whole;
    uint64_t start;
};

static int read_view_part(void *context, uint64_t offset, uint8_t *buffer, size_t size)
{
    const struct view_part *part = context;
    return file_view_copy(part->whole, part->start + offset, buffer, size);
}

static void close_view_part(void *context)
{
    file_view_close(((struct view_part *)context)->whole);
    free(context);
}

int file_view_narrow(struct file_view **view, uint64_t offset, uint64_t size)
{
    struct view_part *part = xmalloc(sizeof(*part));
    *part = (struct view_part){*view, offset};
    return file_view_create(part->whole->name ? part->whole->name : "", size,
                            (struct file_view_source){read_view_part, close_view_part, part}, view);
}

static void report(const struct file_view *view)
{
    if (view->failure)
        warnings_add(view->warnings, WARNING_DAMAGED_FILE,
                     "run retread again when the recorded file is back in its place",
                     "some names, code or source lines are missing: cannot read the rest of %s: %s",
                     view->name, open_failure_text(view->failure));
}

void file_view_report_to(struct file_view *view, struct warnings *warnings)
{
    pthread_mutex_lock(&view->lock);
    view->warnings = warnings;
    report(view);
    pthread_mutex_unlock(&view->lock);
}

/* Call it with the lock held. A file that has failed once is not trusted again. */
static int read_source(struct file_view *view, uint64_t offset, uint8_t *buffer, size_t size)
{
    if (!view->failure) {
        view->failure = view->source.read(view->source.context, offset, buffer, size);
        report(view);
    }
    return view->failure;
}

/* The first chunk from FIRST on and before END that is not as LOADED says, or END. */
static size_t skip_chunks(const struct file_view *view, size_t first, size_t end, bool loaded)
{
    while (first < end &&
           (atomic_load_explicit(&view->loaded[first / 8], memory_order_acquire) >> first % 8 & 1) == loaded)
        first++;
    return first;
}

static bool is_loaded(const struct file_view *view, size_t offset, size_t size)
{
    size_t end = (offset + size - 1) / CHUNK + 1;
    return !view->loaded || skip_chunks(view, offset / CHUNK, end, true) == end;
}

static bool load_chunks(struct file_view *view, size_t first, size_t end)
{
    size_t size = MIN(end * CHUNK, view->size) - first * CHUNK;
    /* A part that fills half a huge page is worth all of it. */
    uintptr_t start = (uintptr_t)view->data + first * CHUNK, huge = -(uintptr_t)HUGE_PAGE;
    uintptr_t low = MAX((start + HUGE_PAGE / 2) & huge, (uintptr_t)view->data),
              high = MIN((start + size + HUGE_PAGE / 2) & huge, ((uintptr_t)view->data + view->size) & huge);
    if (size >= HUGE_PAGE / 2 && low < high)
        madvise((void *)low, high - low, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    /* This is cheaper than a fault for each page. */
    madvise(view->data + first * CHUNK, size, MADV_POPULATE_WRITE);
#endif
    if (read_source(view, first * CHUNK, view->data + first * CHUNK, size))
        return false;
    for (size_t i = first; i < end; i++)
        atomic_fetch_or_explicit(&view->loaded[i / 8], (uint8_t)(1U << i % 8), memory_order_release);
    return true;
}

bool file_view_load(struct file_view *view, struct bytes located)
{
    if (!view || !view->loaded || !located.size)
        return true;
    size_t offset = (size_t)(located.data - view->data), end = (offset + located.size - 1) / CHUNK + 1;
    size_t first = skip_chunks(view, offset / CHUNK, end, true);
    if (LIKELY(first == end))
        return true;
    pthread_mutex_lock(&view->lock);
    do
        first = skip_chunks(view, first, end, true);
    while (first < end && load_chunks(view, first, skip_chunks(view, first, end, false)));
    pthread_mutex_unlock(&view->lock);
    return first == end;
}

size_t file_view_size(const struct file_view *view)
{
    return view ? view->size : 0;
}

struct bytes file_view_locate(const struct file_view *view, uint64_t offset, uint64_t limit)
{
    return view ? bytes_from((struct bytes){view->data, view->size}, offset, limit) : (struct bytes){0};
}

struct bytes file_view_get(struct file_view *view, uint64_t offset, uint64_t limit)
{
    struct bytes located = file_view_locate(view, offset, limit);
    return file_view_load(view, located) ? located : (struct bytes){0};
}

int file_view_copy(struct file_view *view, uint64_t offset, void *buffer, size_t size)
{
    struct bytes located = file_view_locate(view, offset, size);
    if (located.size < size || !size)
        return size ? -ENODATA : 0;
    if (is_loaded(view, (size_t)offset, size)) {
        memcpy(buffer, located.data, size);
        return 0;
    }
    pthread_mutex_lock(&view->lock);
    int result = read_source(view, offset, buffer, size);
    pthread_mutex_unlock(&view->lock);
    return result;
}

static NOINLINE const uint8_t *load_piece(struct file_view *view, size_t index)
{
    struct bytes whole = file_view_locate(view, index * PIECE, PIECE + LONGEST_PICK);
    pthread_mutex_lock(&view->lock);
    if (is_loaded(view, index * PIECE, whole.size)) {
        view->pieces[index] = whole.data;
    } else if (!view->pieces[index] && !view->failure) {
        uint8_t *piece = arena_alloc(&view->arena, whole.size);
        if (!read_source(view, index * PIECE, piece, whole.size))
            view->pieces[index] = piece;
    }
    pthread_mutex_unlock(&view->lock);
    return view->pieces[index];
}

struct bytes file_view_pick(struct file_view *view, uint64_t offset, uint64_t limit)
{
    size_t size = file_view_locate(view, offset, limit).size, index = (size_t)offset / PIECE;
    if (!size || size > LONGEST_PICK || !view->pieces)
        return file_view_get(view, offset, limit);
    const uint8_t *piece = atomic_load_explicit(&view->pieces[index], memory_order_acquire);
    if (!piece)
        piece = load_piece(view, index);
    return piece ? (struct bytes){piece + offset % PIECE, size} : (struct bytes){0};
}
