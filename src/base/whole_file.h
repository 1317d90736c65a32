/* An output file that appears whole or not at all. */
#pragma once

#include "base/alloc.h"

#include <sys/types.h>

struct whole_file {
    int fd;          /* to write to */
    char *path;      /* with symbolic links followed */
    char *temporary; /* its name just before it is put in place; NULL if it is written directly */
    bool elsewhere;  /* its directory takes no new file, so it is made in $TMPDIR and copied over PATH */
    bool named;      /* it has that name now */
};

/*
 * PATH is left as it is until whole_file_finish(), but a pipe, a device or standard output is written as work
 * goes on. MODE is as for open(); a file that is replaced does not become readable to more users. FILE must
 * be closed even if this fails. Returns 0, or -errno.
 */
MUST_USE int whole_file_create(struct whole_file *file, const char *path, mode_t mode);

/* Puts the file in place. Returns 0, or -errno. */
MUST_USE int whole_file_finish(struct whole_file *file);

/* Leaves nothing behind if FILE was not finished. */
void whole_file_close(struct whole_file *file);
