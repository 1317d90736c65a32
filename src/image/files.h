/* The files behind images: opening them, and listing those that were used. */
#pragma once

#include "image/image.h"

/* A file that an image has used, and the relative name by which a bundle would hold it. */
typedef void image_file_visitor(void *context, const char *bundle_name, const struct image_file *file);

/* Visits the files that IMAGE has used so far. Not at the same time as other uses of it. */
void image_visit_files(struct image *image, image_file_visitor *visit, void *context);

/* What is known of an image whose code or symbols have been asked for. */
struct image_status {
    bool code_wanted, symbols_wanted;
    const char *symbol_source; /* where the symbols came from, or NULL */
    size_t symbol_count;
    const char *symbol_problem; /* why there are none and how to supply them, or NULL */
};

/* Loads nothing. Not at the same time as other uses of IMAGE. */
struct image_status image_status(const struct image *image);
