/* Reading files whose names may come from a recording, and writing files whole. */
#pragma once

#include "base/error.h"

/* Opens PATH for reading if it is a regular file; a FIFO or a device is never opened. Returns -errno if not.
 */
int open_regular_file(const char *path);

/* Says what a failure of open_regular_file() or map_file() means. */
const char *open_failure_text(int result);

/* Maps the regular file at PATH read-only. Returns 0, or -errno. */
MUST_USE int map_file(const char *path, struct bytes *contents);
MUST_USE int map_descriptor(int fd, struct bytes *contents);
void unmap_file(struct bytes *contents);

/* Writes all of DATA, through interruptions and short writes. Returns 0, or -errno. */
MUST_USE int write_all(int fd, const void *data, size_t size);

/* Opens an unnamed file in $TMPDIR or /tmp, which goes away when it is closed. */
MUST_USE struct error *open_temporary_file(int *fd);
