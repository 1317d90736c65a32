#include "bundle/archive_writer.h"

#include "base/file.h"
#include "base/whole_file.h"
#include "input/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

struct archive_writer {
    struct whole_file file;
    int failure; /* the first errno */
    uint64_t size;
    ZSTD_CCtx *compressor;
    uint8_t input[1 << 17], output[1 << 17];
};

static struct error *open_output(struct whole_file *file, const char *path)
{
    /* Like a recording, a bundle can hold private data. */
    if (strcmp(path, "-") != 0) {
        int result = whole_file_create(file, path, 0600);
        return result ? error_errno(-result, "cannot write %s", path) : NULL;
    }
    if (isatty(STDOUT_FILENO))
        return error_advise(error_new(ERROR_USAGE, "a bundle is not written to a terminal"), "give -o FILE");
    *file = (struct whole_file){.path = xstrdup("standard output"),
                                .fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)};
    return file->fd < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
}

struct error *archive_writer_create(const char *path, struct archive_writer **result)
{
    struct archive_writer *writer = xcalloc(1, sizeof(*writer));
    struct error *error = open_output(&writer->file, path);
    if (error) {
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
        ZSTD_outBuffer out = {writer->output, sizeof(writer->output), 0};
        size_t held = ZSTD_compressStream2(writer->compressor, &out, &in, directive);
        writer->failure = ZSTD_isError(held) ? ENOMEM : -write_all(writer->file.fd, out.dst, out.pos);
        writer->size += out.pos;
        more = directive == ZSTD_e_end ? held != 0 : in.pos < in.size;
    }
}

static const uint8_t zeros[2 * TAR_BLOCK];

int archive_writer_add(struct archive_writer *writer, const char *name, struct file_view *contents,
                       int64_t modified)
{
    size_t size = file_view_size(contents);
    uint8_t header[TAR_BLOCK];
    if (strlen(name) >= TAR_NAME_SIZE && !writer->failure)
        writer->failure = ENAMETOOLONG;
    tar_encode(header, name, size, modified);
    compress(writer, header, sizeof(header), ZSTD_e_continue);
    for (size_t done = 0, part; !writer->failure && (part = MIN(size - done, sizeof(writer->input)));
         done += part) {
        int result = file_view_copy(contents, done, writer->input, part);
        if (result)
            return result;
        compress(writer, writer->input, part, ZSTD_e_continue);
    }
    compress(writer, zeros, tar_padding(size), ZSTD_e_continue);
    return 0;
}

struct error *archive_writer_finish(struct archive_writer *writer, uint64_t *size)
{
    compress(writer, zeros, sizeof(zeros), ZSTD_e_end);
    if (!writer->failure)
        writer->failure = -whole_file_finish(&writer->file);
    *size = writer->size;
    return writer->failure ? error_errno(writer->failure, "cannot write %s", writer->file.path) : NULL;
}

void archive_writer_destroy(struct archive_writer *writer)
{
    if (!writer)
        return;
    whole_file_close(&writer->file);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}
