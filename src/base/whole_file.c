#include "base/whole_file.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40, /* as in the kernel */
};

/* An unnamed file leaves nothing behind even if the program is killed, but not every file system has them. */
static int open_beside(struct whole_file *file, mode_t mode)
{
    unsigned random;
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
        random = (unsigned)getpid();
    char *directory = xstrndup(file->path, (size_t)(basename(file->path) - file->path));
    file->temporary = xasprintf("%s.retread.%08x", directory, random);
    int fd = access("/proc/self/fd", F_OK)
                 ? -1
                 : open(*directory ? directory : ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    free(directory);
    if (fd < 0) {
        fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        file->named = fd >= 0;
    }
    return fd;
}

/* Renaming onto a symbolic link would replace the link. Its target need not exist yet. */
static char *follow_links(const char *path)
{
    char *followed = xstrdup(path), target[PATH_MAX];
    ssize_t size;
    for (int links = 0; links < MOST_LINKS && (size = readlink(followed, target, sizeof(target))) > 0;
         links++) {
        int directory = *target == '/' ? 0 : (int)(basename(followed) - followed);
        char *next = xasprintf("%.*s%.*s", directory, followed, (int)size, target);
        free(followed);
        followed = next;
    }
    return followed;
}

static int open_replacement(struct whole_file *file, mode_t mode)
{
    int fd = open_beside(file, mode);
    file->elsewhere = fd < 0 && (errno == EACCES || errno == EROFS) && access(file->path, W_OK) == 0;
    if (file->elsewhere)
        error_free(open_temporary_file(&fd));
    return fd;
}

int whole_file_create(struct whole_file *file, const char *path, mode_t mode)
{
    *file = (struct whole_file){.path = follow_links(path)};
    struct stat status, output;
    if (stat(path, &status) != 0)
        file->fd = errno == ENOENT ? open_beside(file, mode) : -1;
    else if (!S_ISREG(status.st_mode))
        file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else if (fstat(STDOUT_FILENO, &output) == 0 && is_same_inode(&status, &output))
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    else
        file->fd = open_replacement(file, mode & (status.st_mode | S_IRWXU));
    return file->fd < 0 ? -errno : 0;
}

static int copy_over(const struct whole_file *file)
{
    int fd = open(file->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int result = copy_descriptor(file->fd, fd, lseek(file->fd, 0, SEEK_END));
    return close(fd) != 0 && !result ? -errno : result;
}

int whole_file_finish(struct whole_file *file)
{
    if (!file->temporary)
        return 0;
    if (file->elsewhere)
        return copy_over(file);
    char descriptor[32];
    snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", file->fd);
    if (fsync(file->fd) != 0 ||
        (!file->named && linkat(AT_FDCWD, descriptor, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) != 0))
        return -errno;
    file->named = rename(file->temporary, file->path) != 0;
    /* A file that is a mount point, or another user's in /tmp, can be written but not replaced. */
    return !file->named ? 0 : errno == EBUSY || errno == EPERM ? copy_over(file) : -errno;
}

void whole_file_close(struct whole_file *file)
{
    if (file->named)
        unlink(file->temporary);
    if (file->path && file->fd >= 0)
        close(file->fd);
    free(file->temporary);
    free(file->path);
    *file = (struct whole_file){0};
}
