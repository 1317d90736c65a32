/* The places where the file that a process mapped may be: here, in a container, or deleted but still in use.
 */
#pragma once

#include "image/identity.h"

enum place_kind {
    PLACE_CONTAINER, /* the path, as the process that mapped it sees it */
    PLACE_HERE,
    PLACE_UNDELETED, /* where a deleted file used to be */
    PLACE_CACHE,     /* an earlier build of the path in perf's cache */
    PLACE_ELSEWHERE, /* the path in the container of another process */
    PLACE_MAPPING,   /* what a living process has mapped */
};

struct candidate {
    enum place_kind kind;
    const char *root, *path; /* as for open_in_root() */
    int fd;                  /* or a failure; it is closed unless it is set to -1 */
    struct file_likeness likeness;
};

/* Returns true to end the search. */
typedef bool candidate_visitor(struct image *image, struct candidate *candidate, void *context);

/* Tries each place for IMAGE's file in turn. Call it with IMAGE's lock held. */
void visit_places(struct image *image, candidate_visitor *visit, void *context);

/* The root of the living process that mapped IMAGE first, if it is not this process's; or NULL. */
const char *image_container(const struct image *image);

/* IMAGE's path without the " (deleted)" that the kernel may have added. */
const char *image_undeleted_path(struct image *image);

/* A path that leads from here to PATH under ROOT, which may be NULL. */
const char *path_in_root(struct image *image, const char *root, const char *path);

/* Like stored_file_open(), for that path. */
struct stored_file *stored_file_open_in(struct image *image, const char *root, const char *path);

/* MEMBER if IMAGE's path is "ARCHIVE!/MEMBER", as Android's tools call a library in a package; or NULL. */
const char *image_member_name(const struct image *image);
