/* Libraries that are mapped straight from a zip archive, as those in Android's packages are. */
#pragma once

#include "image/private.h"

/* True if IMAGE's file is a zip archive. Does not load IMAGE. */
bool is_package(struct image *image);

/*
 * Takes over FILE, which is not ELF. Returns the library in it that IMAGE stands for, or else FILE; or NULL
 * if IMAGE names a member that is not there.
 */
struct stored_file *package_member(struct image *image, struct stored_file *file);

/* Makes the offsets in IMAGE's code file the same in a bundle as they were in the archive. */
void keep_member_offset(struct image *image);
