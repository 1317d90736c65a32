#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* Stands for "not a regular file", which has no errno of its own. */
enum {
    NOT_REGULAR = ENODEV,
    READ_ATTEMPTS = 4,
};

static int check_regular(int stat_result, const struct stat *status)
{
    if (stat_result != 0)
        return -errno;
    if (S_ISDIR(status->st_mode))
        return -EISDIR;
    return S_ISREG(status->st_mode) ? 0 : -NOT_REGULAR;
}

int open_regular_file(const char *path)
{
    /* Opening a device can act on it, so look first; and look again, in case the name has moved. */
    struct stat status;
    int result = check_regular(stat(path, &status), &status);
    if (result)
        return result;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    result = check_regular(fstat(fd, &status), &status);
    if (result)
        close(fd);
    return result ? result : fd;
}

const char *open_failure_text(int result)
{
    if (result == -FILE_CHANGED)
        return "It changed while it was being read";
    return result == -NOT_REGULAR ? "Not a regular file" : strerror(-result);
}

int compare_times(struct timespec a, struct timespec b)
{
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec > b.tv_sec ? 1 : -1;
    return COMPARE(a.tv_nsec, b.tv_nsec);
}

int read_all_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? -errno : -FILE_CHANGED;
        done += (size_t)MAX(got, 0);
    }
    return 0;
}

/* True if the file starts with CONTENTS, as it does when a runtime has only added to its log. */
static bool still_starts_with(int fd, const struct text *contents)
{
    char block[1 << 14];
    for (size_t done = 0; done < contents->size; done += sizeof(block)) {
        size_t size = MIN(sizeof(block), contents->size - done);
        if (read_all_at(fd, done, block, size) || memcmp(block, contents->data + done, size) != 0)
            return false;
    }
    return true;
}

static int read_once(int fd, struct text *contents)
{
    struct stat before, after;
    int result = check_regular(fstat(fd, &before), &before);
    if (result)
        return result;
    /* A file may be far larger than memory, which is no reason to end the program. */
    size_t size = (size_t)before.st_size;
    char *data = (uint64_t)before.st_size < SIZE_MAX / 4 ? malloc(size + 1) : NULL;
    if (!data)
        return -EFBIG;
    *contents = (struct text){data, size, size + 1};
    result = read_all_at(fd, 0, data, size);
    bool touched = fstat(fd, &after) != 0 || after.st_size != before.st_size ||
                   compare_times(after.st_ctim, before.st_ctim);
    if (!result && touched && !still_starts_with(fd, contents))
        result = -FILE_CHANGED;
    if (result)
        text_free(contents);
    return result;
}

int read_descriptor(int fd, struct text *contents)
{
    int result = -FILE_CHANGED;
    for (int i = 0; i < READ_ATTEMPTS && result == -FILE_CHANGED; i++)
        result = read_once(fd, contents);
    return result;
}

int read_file(const char *path, struct text *contents)
{
    int fd = open_regular_file(path);
    if (fd < 0)
        return fd;
    int result = read_descriptor(fd, contents);
    close(fd);
    return result;
}

static int read_to_end(int fd, size_t limit, struct text *contents)
{
    const size_t step = 1 << 16;
    while (contents->size <= limit) {
        ssize_t got = read(fd, text_reserve(contents, step), step);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? -errno : 0;
        contents->size += (size_t)MAX(got, 0);
    }
    return -EFBIG;
}

int read_stream(const char *path, size_t limit, struct text *contents)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int result = read_to_end(fd, limit, contents);
    close(fd);
    return result;
}

int map_descriptor(int fd, struct bytes *contents)
{
    *contents = (struct bytes){0};
    struct stat status;
    int result = check_regular(fstat(fd, &status), &status);
    if (result || status.st_size == 0)
        return result;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return -errno;
    *contents = (struct bytes){data, (size_t)status.st_size};
    return 0;
}

int map_file(const char *path, struct bytes *contents)
{
    *contents = (struct bytes){0};
    int fd = open_regular_file(path);
    if (fd < 0)
        return fd;
    int result = map_descriptor(fd, contents);
    close(fd);
    return result;
}

void unmap_file(struct bytes *contents)
{
    if (contents->size)
        munmap((void *)contents->data, contents->size);
    *contents = (struct bytes){0};
}

int write_all(int fd, const void *data, size_t size)
{
    for (const char *next = data; size;) {
        ssize_t written = write(fd, next, size);
        if (written >= 0) {
            next += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int copy_descriptor(int from, int to, off_t size)
{
    for (off_t offset = 0; offset < size;) {
        ssize_t count = sendfile(to, from, &offset, (size_t)MIN(size - offset, INT32_MAX));
        if (!count || (count < 0 && errno != EINTR))
            return count ? -errno : -FILE_CHANGED;
    }
    return 0;
}

struct error *open_temporary_file(int *fd)
{
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/tmp";
    char *path = xasprintf("%s/retread.XXXXXX", directory);
    *fd = mkostemp(path, O_CLOEXEC);
    int errnum = errno;
    if (*fd >= 0)
        unlink(path);
    free(path);
    if (*fd < 0)
        return error_errno(errnum, "cannot make a temporary file in %s (set TMPDIR to another place)",
                           directory);
    return NULL;
}

bool path_ends_with(const char *path, const char *end)
{
    size_t length = strlen(path), wanted = strlen(end);
    return length >= wanted && strcmp(path + length - wanted, end) == 0 &&
           (length == wanted || path[length - wanted - 1] == '/');
}
