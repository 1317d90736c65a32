/* The other files that debug data can be spread over: dwz supplements, and split units alone or packaged. */
#pragma once

#include "debuginfo/dwarf_file.h"
#include "image/image.h"

/* Owns the files. A zeroed one, with the image filled in, is empty. Not thread-safe. */
struct companions {
    struct image *image;
    VEC(struct dwarf_file *) files;
    struct dwarf_file *package;
    struct section_data package_index;
    bool package_sought;
};

void companions_free(struct companions *companions);

/* Gives FILE, which is at PATH, its supplement if it names one. If that is missing the warnings say so. */
void companions_attach_supplement(struct companions *companions, struct dwarf_file *file, const char *path);

/* The unit with the functions of CU: its split unit if it has one that can be found, or else itself. */
struct dwarf_cu *companions_full_cu(struct companions *companions, struct dwarf_cu *cu);
