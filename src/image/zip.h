/* Finds the files that a zip archive stores uncompressed, as Android's packages do the libraries mapped from
 * them. */
#pragma once

#include "base/file_view.h"

/* Where such a file's bytes lie in the archive. */
struct zip_member {
    uint64_t offset, size; /* the size is 0 if there is none */
};

bool is_zip_archive(struct file_view *view);

/* The one that holds the byte at OFFSET. */
struct zip_member zip_member_at(struct file_view *view, uint64_t offset);
struct zip_member zip_member_named(struct file_view *view, const char *name);
