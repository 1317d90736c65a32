#include "perfdata/input.h"

#include "base/decompress.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 << 10,
    SMALL_FILE = 256 << 10, /* is read at once; mapping is quicker for any more */
    LARGEST_COPY_IN_MEMORY = 64 << 20,
};

static struct error *map_input(struct input *input, int fd)
{
    int result = map_descriptor(fd, &input->held);
    close(fd);
    input->mapped = true;
    if (result)
        return error_new(ERROR_SYSTEM, "cannot map %s into memory: %s", input->name,
                         open_failure_text(result));
    return NULL;
}

/* False if it is changing, or cannot be read. */
static bool read_whole(struct input *input, int fd, const struct stat *status)
{
    size_t size = (size_t)status->st_size;
    char *data = xmalloc(size + 1);
    struct stat now;
    if (read_all_at(fd, 0, data, size) || fstat(fd, &now) != 0 ||
        compare_times(now.st_mtim, status->st_mtim)) {
        free(data);
        return false;
    }
    input->buffer = (struct text){data, size, size + 1};
    input->held = text_bytes(&input->buffer);
    return true;
}

static struct error *temporary_write_error(const struct input *input, int result)
{
    return error_errno(-result, "cannot copy %s to a temporary file (set TMPDIR to a place with more room)",
                       input->name);
}

bool input_is_from(const struct input *input, const struct stat *now)
{
    const struct stat *then = &input->status;
    return is_same_inode(now, then) &&
           (now->st_size > then->st_size ||
            (now->st_size == then->st_size && !compare_times(now->st_mtim, then->st_mtim)));
}

static struct error *map_copy(struct input *input, int fd)
{
    int copy;
    struct error *error = open_temporary_file(&copy);
    if (error)
        return error;
    int result = copy_descriptor(fd, copy, input->status.st_size);
    struct stat now;
    if (result == -FILE_CHANGED || (!result && (fstat(fd, &now) != 0 || !input_is_from(input, &now))))
        error = error_advise(error_new(ERROR_SYSTEM, "%s changed while it was being read", input->name),
                             "open it again");
    else if (result)
        error = temporary_write_error(input, result);
    return error_first(error, map_input(input, copy));
}

/* How a regular file is to be read. A directory's members can be too many to hold in memory or keep open. */
struct file_use {
    bool force, copy, is_member;
    struct file_watch *watch;
};

/* Takes over FD. */
static struct error *adopt_file(struct input *input, int fd, const struct stat *status, struct file_use use)
{
    bool whole = !use.is_member && status->st_size <= (use.copy ? LARGEST_COPY_IN_MEMORY : SMALL_FILE) &&
                 read_whole(input, fd, status);
    if (whole || use.copy) {
        struct error *error = whole ? NULL : map_copy(input, fd);
        close(fd);
        return error;
    }
    int kept = use.is_member ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);
    struct error *error = map_input(input, fd);
    if (input->held.size)
        file_watch_add(input->watch = use.watch, kept, input->name, status, input->held);
    else if (kept >= 0)
        close(kept);
    return error;
}

/* Takes over FD. */
static struct error *adopt(struct input *input, int fd, struct file_use use)
{
    struct stat status = {0};
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    input->status = status;
    if (regular && !use.force && status.st_uid != 0 && status.st_uid != geteuid()) {
        close(fd);
        return error_new(ERROR_USAGE, "File %s not owned by current user or root (use -f to override)",
                         input->name);
    }
    if (regular && lseek(fd, 0, SEEK_CUR) == 0)
        return adopt_file(input, fd, &status, use);
    input->fd = fd;
    input->streaming = input->retain = true;
    input->ended = false;
    if (isatty(fd))
        return error_new(ERROR_USAGE, "%s is a terminal: pipe a recording into it, or name a file with -i",
                         input->name);
    return NULL;
}

void input_open_memory(struct input *input, const char *name, struct bytes memory)
{
    *input = (struct input){.name = xstrdup(name), .held = memory, .ended = true};
}

struct error *input_open(struct input *input, const char *path, bool force, bool copy,
                         struct file_watch *watch)
{
    bool standard = strcmp(path, "-") == 0;
    input_open_memory(input, standard ? "standard input" : path, (struct bytes){0});
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return error_new(ERROR_SYSTEM,
                         "cannot open %s: No such file or directory (name a recording with -i, or make one "
                         "with 'perf record' or 'retread capture')",
                         path);
    if (fd < 0)
        return error_errno(errno, "cannot open %s", input->name);
    return adopt(input, fd, (struct file_use){force || standard, copy, .watch = watch});
}

struct error *input_open_member(struct input *input, const char *path, bool force, bool copy,
                                struct file_watch *watch)
{
    input_open_memory(input, path, (struct bytes){0});
    int fd = open_regular_file(path);
    if (fd < 0)
        return error_new(ERROR_SYSTEM, "cannot open %s: %s", path, open_failure_text(fd));
    return adopt(input, fd, (struct file_use){force, copy, .is_member = true, watch});
}

static void let_go(struct input *input)
{
    if (input->watch)
        file_watch_remove(input->watch, input->held);
    input->watch = NULL;
    if (input->mapped)
        unmap_file(&input->held);
    if (input->streaming)
        close(input->fd);
    text_free(&input->buffer);
    input->held = (struct bytes){0};
    input->held_offset = 0;
    input->mapped = input->streaming = false;
    input->ended = true;
}

void input_close(struct input *input)
{
    let_go(input);
    error_free(input->failure);
    free(input->name);
}

/* Appends what one read gives. Returns false if nothing has arrived and WAIT is false. */
static bool read_more(struct input *input, bool wait)
{
    if (poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, wait ? -1 : 0) == 0)
        return false;
    ssize_t count = read(input->fd, text_reserve(&input->buffer, READ_SIZE), READ_SIZE);
    if (count > 0) {
        input->buffer.size += (size_t)count;
    } else if (count == 0 || (errno != EINTR && errno != EAGAIN)) {
        input->ended = true;
        if (count < 0)
            input->failure = error_errno(errno, "cannot read %s", input->name);
    }
    input->held = (struct bytes){(const uint8_t *)input->buffer.data, input->buffer.size};
    return true;
}

void input_receive(struct input *input, uint64_t offset, uint64_t size, bool wait)
{
    struct text *buffer = &input->buffer;
    while (!input->ended && input->held_offset + buffer->size < offset + size) {
        size_t spent = input->retain ? 0 : (size_t)MIN(offset - input->held_offset, buffer->size);
        if (spent) {
            memmove(buffer->data, buffer->data + spent, buffer->size - spent);
            input->held.size = buffer->size -= spent;
            input->held_offset += spent;
        }
        if (!read_more(input, wait))
            return;
    }
}

struct error *input_spool(struct input *input)
{
    if (!input->streaming)
        return NULL;
    int fd;
    struct error *error = open_temporary_file(&fd);
    if (error)
        return error;
    int result;
    while (!(result = write_all(fd, input->buffer.data, input->buffer.size)) && !input->ended) {
        input->buffer.size = 0;
        read_more(input, true);
    }
    let_go(input);
    if (result) {
        close(fd);
        return temporary_write_error(input, result);
    }
    return map_input(input, fd);
}

/* Copies the contents to FD. Damage ends them early, and is reported when the reader gets that far. */
static struct error *copy_contents(struct input *input, struct decompressor *decompressor, int fd)
{
    input->retain = false;
    uint64_t offset = 0;
    for (bool first = true;;) {
        struct bytes rest = input_peek(input, offset, 1, true), contents;
        size_t before = rest.size = MIN(rest.size, READ_SIZE);
        const char *problem = decompressor_decode(decompressor, &rest, &contents);
        input_touch(input, offset, before - rest.size);
        offset += before - rest.size;
        int result = write_all(fd, contents.data, contents.size);
        if (result)
            return temporary_write_error(input, result);
        if (problem)
            input->failure =
                error_first(input->failure, error_new(ERROR_DAMAGED, "%s: the %s data %s", input->name,
                                                      decompressor_name(decompressor), problem));
        bool foreign = first && contents.size >= 8 && memcmp(contents.data, "PERF", 4) != 0 &&
                       memcmp(contents.data + 4, "FREP", 4) != 0;
        if (problem || foreign || (!before && !contents.size))
            return NULL;
        first = first && !contents.size;
    }
}

struct error *input_unwrap(struct input *input)
{
    struct decompressor *decompressor =
        decompressor_create(input_peek(input, 0, COMPRESSION_MAGIC_SIZE, true));
    if (!decompressor)
        return NULL;
    int fd;
    struct error *error = open_temporary_file(&fd);
    if (!error) {
        error = copy_contents(input, decompressor, fd);
        let_go(input);
        error = error_first(error, map_input(input, fd));
    }
    decompressor_destroy(decompressor);
    return error;
}

struct bytes input_keep(const struct input *input, struct bytes part, struct arena *arena)
{
    if (input->watch && part.size)
        part.data = arena_copy(arena, part.data, part.size);
    return part;
}

void input_drop(const struct input *input, struct bytes part)
{
    size_t start = (uintptr_t)part.data - (uintptr_t)input->held.data;
    if (!input->mapped || start >= input->held.size)
        return;
    size_t slack = start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(part.data - slack), MIN(part.size, input->held.size - start) + slack, MADV_DONTNEED);
}

void input_drop_touched(struct input *input)
{
    /* The period before is dropped again, as workers have read its records since. */
    size_t low = MIN(input->low[0], input->low[1]), high = MAX(input->high[0], input->high[1]);
    if (input->mapped && low < MIN(high, input->held.size))
        input_drop(input, (struct bytes){input->held.data + low, high - low});
    input->low[1] = input->low[0];
    input->high[1] = input->high[0];
    input->low[0] = SIZE_MAX;
    input->high[0] = input->touched = 0;
}
