/* The 512-byte headers of tar archives (POSIX ustar, with GNU's form for sizes of 8 GiB and more). */
#pragma once

#include "base/util.h"

enum {
    TAR_BLOCK = 512,
    TAR_NAME_SIZE = 100,
    TAR_PREFIX_SIZE = 155,
};

enum tar_kind {
    TAR_FILE,
    TAR_DIRECTORY,
    TAR_METADATA, /* more about the next entry or the archive, which a bundle does not need */
    TAR_OTHER,    /* a link, a device or a FIFO */
    TAR_END,
};

struct tar_entry {
    char name[TAR_PREFIX_SIZE + TAR_NAME_SIZE + 2];
    enum tar_kind kind;
    uint64_t size; /* of the contents, which are padded to whole blocks */
    int64_t modified;
};

/* Makes the header of a regular file, whose NAME must be shorter than TAR_NAME_SIZE. */
void tar_encode(uint8_t block[static TAR_BLOCK], const char *name, uint64_t size, int64_t modified);

/* False if BLOCK is not a header. */
bool tar_decode(const uint8_t block[static TAR_BLOCK], struct tar_entry *entry);

static inline size_t tar_padding(uint64_t size)
{
    return (size_t)(-size % TAR_BLOCK);
}
