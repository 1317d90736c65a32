/* The files behind images: which of them were used. */
#pragma once

#include "image/image.h"

/* A file that an image has used, and the relative name by which a bundle would hold it. */
typedef void image_file_visitor(void *context, const char *bundle_name, const struct image_file *file);

/* Visits the files that IMAGE has used so far. Not at the same time as other uses of it. */
void image_visit_files(struct image *image, image_file_visitor *visit, void *context);
