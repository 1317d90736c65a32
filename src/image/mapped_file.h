/* Decides which file is the very one that a process mapped. */
#pragma once

#include "image/private.h"

/* The code file of a program's IMAGE, not yet kept. Warns if it may be another. If there is none, *CAUSE says
 * why. */
struct stored_file *open_mapped_program(struct image *image, const char **cause);

/*
 * Says that more files were mapped under IMAGE's path than there are build IDs to tell them apart. It can
 * come after IMAGE is loaded.
 */
void image_contest(struct image *image);
