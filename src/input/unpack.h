/* Reads a bundle by unpacking it into a private temporary directory. */
#pragma once

#include "input/private_directory.h"

#include <stdio.h>

/* A zeroed one is closed. */
struct unpacked_bundle {
    char *directory;
    char *root;      /* for image_options.bundle */
    char *recording; /* the path of the recording in it */
    bool raw_memory; /* for image_options */
};

/* True if FILE is a tar archive, compressed or not. */
bool bundle_recognize(FILE *file);

/* NAME is for messages. BUNDLE must be closed even if this fails. */
MUST_USE struct error *bundle_unpack(const char *name, FILE *file, directory_watcher *watcher,
                                     struct unpacked_bundle *bundle);
void bundle_close(struct unpacked_bundle *bundle);
