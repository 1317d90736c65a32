#include "bundle/archive_writer.h"

#include "base/file.h"
#include "bundle/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

struct archive_writer {
    char *path;
    char *temporary; /* the name that the file has just before it is put in place; NULL if it is written
                        directly */
    bool named;      /* the file has that name now */
    int fd;
    int failure; /* the first errno */
    uint64_t size;
    ZSTD_CCtx *compressor;
    uint8_t buffer[1 << 17];
};

/* An unnamed file leaves nothing behind even if the program is killed, but not every file system has them. */
static int open_beside(struct archive_writer *writer)
{
    unsigned random = (unsigned)getpid();
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
        random = (unsigned)getpid();
    char *directory = xstrndup(writer->path, (size_t)(basename(writer->path) - writer->path));
    writer->temporary = xasprintf("%s.retread.%08x", directory, random);
    /* Like a recording, a bundle can hold private data. */
    int fd = access("/proc/self/fd", F_OK)
                 ? -1
                 : open(*directory ? directory : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    free(directory);
    if (fd < 0) {
        fd = open(writer->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        writer->named = fd >= 0;
    }
    return fd;
}

struct error *archive_writer_create(const char *path, struct archive_writer **result)
{
    bool standard = strcmp(path, "-") == 0;
    if (standard && isatty(STDOUT_FILENO))
        return error_advise(error_new(ERROR_USAGE, "a bundle is not written to a terminal"), "give -o FILE");
    struct archive_writer *writer = xcalloc(1, sizeof(*writer));
    /* Renaming onto a symbolic link would replace the link. */
    char *target = standard ? NULL : realpath(path, NULL);
    writer->path = target ? target : xstrdup(standard ? "standard output" : path);
    struct stat status;
    if (standard)
        writer->fd = dup(STDOUT_FILENO);
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        writer->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        writer->fd = open_beside(writer);
    if (writer->fd < 0) {
        struct error *error = error_errno(errno, "cannot write %s", path);
        archive_writer_destroy(writer);
        return error;
    }
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor)
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    *result = writer;
    return NULL;
}

static void compress(struct archive_writer *writer, const void *data, size_t size,
                     ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {data, size, 0};
    for (bool more = true; more && !writer->failure;) {
        ZSTD_outBuffer out = {writer->buffer, sizeof(writer->buffer), 0};
        size_t held = ZSTD_compressStream2(writer->compressor, &out, &in, directive);
        writer->failure = ZSTD_isError(held) ? ENOMEM : -write_all(writer->fd, out.dst, out.pos);
        writer->size += out.pos;
        more = directive == ZSTD_e_end ? held != 0 : in.pos < in.size;
    }
}

static const uint8_t zeros[2 * TAR_BLOCK];

void archive_writer_add(struct archive_writer *writer, const char *name, struct bytes contents,
                        int64_t modified)
{
    uint8_t header[TAR_BLOCK];
    if (strlen(name) >= TAR_NAME_SIZE && !writer->failure)
        writer->failure = ENAMETOOLONG;
    tar_encode(header, name, contents.size, modified);
    compress(writer, header, sizeof(header), ZSTD_e_continue);
    compress(writer, contents.data, contents.size, ZSTD_e_continue);
    compress(writer, zeros, tar_padding(contents.size), ZSTD_e_continue);
}

static bool put_in_place(struct archive_writer *writer)
{
    char descriptor[32];
    snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", writer->fd);
    if (fsync(writer->fd) != 0)
        return false;
    if (!writer->named && linkat(AT_FDCWD, descriptor, AT_FDCWD, writer->temporary, AT_SYMLINK_FOLLOW) != 0)
        return false;
    writer->named = rename(writer->temporary, writer->path) != 0;
    return !writer->named;
}

struct error *archive_writer_finish(struct archive_writer *writer, uint64_t *size)
{
    compress(writer, zeros, sizeof(zeros), ZSTD_e_end);
    if (!writer->failure && writer->temporary && !put_in_place(writer))
        writer->failure = errno;
    *size = writer->size;
    return writer->failure ? error_errno(writer->failure, "cannot write %s", writer->path) : NULL;
}

void archive_writer_destroy(struct archive_writer *writer)
{
    if (!writer)
        return;
    if (writer->named)
        unlink(writer->temporary);
    if (writer->fd >= 0)
        close(writer->fd);
    ZSTD_freeCCtx(writer->compressor);
    free(writer->temporary);
    free(writer->path);
    free(writer);
}
