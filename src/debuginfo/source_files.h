/* The source files that have been asked for, which are kept with the rest of an image's debug data. */
#pragma once

#include "image/image.h"

struct source_files;

struct source_files *source_files_create(void);
void source_files_destroy(struct source_files *files);

/* Those of IMAGE. */
struct source_files *debuginfo_source_files(struct image *image);
