#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Stands for "not a regular file", which has no errno of its own. */
enum {
    NOT_REGULAR = ENODEV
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
    return result == -NOT_REGULAR ? "Not a regular file" : strerror(-result);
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
