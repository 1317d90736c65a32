/* Writes a .tar.zst file that appears whole or not at all. */
#pragma once

#include "base/file_view.h"

struct archive_writer;

/* PATH is left as it is until archive_writer_finish(). "-", a pipe or a device is written as work goes on. */
MUST_USE struct error *archive_writer_create(const char *path, struct archive_writer **writer);

/* Adds a file. Returns 0, or what file_view_copy() did. A failure to write is kept for
 * archive_writer_finish(). */
MUST_USE int archive_writer_add(struct archive_writer *writer, const char *name, struct file_view *contents,
                                int64_t modified);

/* Puts the file in place and says how large it is. */
MUST_USE struct error *archive_writer_finish(struct archive_writer *writer, uint64_t *size);

/* Leaves nothing behind if the writer has not finished. */
void archive_writer_destroy(struct archive_writer *writer);
