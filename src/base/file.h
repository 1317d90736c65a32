/* Reading files whose names may come from a recording, and writing files whole. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    FILE_CHANGED = ETXTBSY /* stands for "changed while it was being read", which has no errno of its own */
};

/* Opens PATH for reading if it is a regular file; a FIFO or a device is never opened. Returns -errno if not.
 */
int open_regular_file(const char *path);

/* Says what a failure of the functions here means. */
const char *open_failure_text(int result);

/*
 * Gives CONTENTS, which must be empty, the regular file as it was at one moment. It may be growing meanwhile.
 * Returns 0, or -errno. For a large file of which little is needed, see base/file_view.h.
 */
MUST_USE int read_file(const char *path, struct text *contents);
MUST_USE int read_descriptor(int fd, struct text *contents);

/* Reads PATH to its end, as pipes and files in /proc need. Returns 0, or -errno: -EFBIG past LIMIT bytes. */
MUST_USE int read_stream(const char *path, size_t limit, struct text *contents);

/* Reads SIZE bytes at OFFSET, through interruptions. Returns 0, or -errno: -FILE_CHANGED if there are fewer.
 */
MUST_USE int read_all_at(int fd, uint64_t offset, void *buffer, size_t size);

static inline bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Less than, equal to or more than zero, as A is before, at or after B. */
int compare_times(struct timespec a, struct timespec b);

/* Maps the regular file at PATH read-only. Returns 0, or -errno. If it shrinks, reading raises SIGBUS. */
MUST_USE int map_file(const char *path, struct bytes *contents);
MUST_USE int map_descriptor(int fd, struct bytes *contents);
void unmap_file(struct bytes *contents);

/* Writes all of DATA, through interruptions and short writes. Returns 0, or -errno. */
MUST_USE int write_all(int fd, const void *data, size_t size);

/* Writes the first SIZE bytes of the file FROM to TO. Returns 0, or -errno: -FILE_CHANGED if there are fewer.
 */
MUST_USE int copy_descriptor(int from, int to, off_t size);

/* Opens an unnamed file in $TMPDIR or /tmp, which goes away when it is closed. */
MUST_USE struct error *open_temporary_file(int *fd);

/* True if the last whole parts of PATH are END, as "src/a.c" ends with "a.c" and not with ".c". */
bool path_ends_with(const char *path, const char *end);
