#include "base/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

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
                 : open(*directory ? directory : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    free(directory);
    if (fd < 0) {
        fd = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        file->named = fd >= 0;
    }
    return fd;
}

int whole_file_create(struct whole_file *file, const char *path, mode_t mode)
{
    /* Renaming onto a symbolic link would replace the link. */
    char *target = realpath(path, NULL);
    *file = (struct whole_file){.path = target ? target : xstrdup(path)};
    struct stat status;
    if (stat(path, &status) != 0)
        file->fd = open_beside(file, mode);
    else if (S_ISREG(status.st_mode))
        file->fd = open_beside(file, mode & (status.st_mode | S_IRWXU));
    else
        file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return file->fd < 0 ? -errno : 0;
}

int whole_file_finish(struct whole_file *file)
{
    if (!file->temporary)
        return 0;
    char descriptor[32];
    snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", file->fd);
    if (fsync(file->fd) != 0 ||
        (!file->named && linkat(AT_FDCWD, descriptor, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) != 0))
        return -errno;
    file->named = rename(file->temporary, file->path) != 0;
    return file->named ? -errno : 0;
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
