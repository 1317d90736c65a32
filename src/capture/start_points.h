/* Where in each program and library the function or the line of --start-at is. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "image/image.h"

enum point_kind {
    POINT_ENTRY,  /* of a function that was asked for */
    POINT_LINE,   /* elsewhere in one */
    POINT_LOADER, /* the function that the dynamic loader calls for debuggers when libraries change */
};

struct start_point {
    uint64_t position;
    enum point_kind kind;
    uint64_t copy; /* of a line: tells the inlined copy that it is in from others; else 0 */
};

typedef VEC(struct start_point) start_point_list;

struct start_points;

/* PLACE is names of functions as --symbols takes them, or FILE:LINE. It is not copied. */
MUST_USE struct error *start_points_create(const char *place, struct start_points **points);
void start_points_destroy(struct start_points *points);

/* Those in IMAGE. They last until the next call. */
const start_point_list *start_points_in(struct start_points *points, struct image *image);

/* What to try if the place was found, but never reached. */
const char *start_points_advice(const struct start_points *points);

/* NULL if some image has had the place; else an error that says that none has. */
MUST_USE struct error *start_points_absence(struct start_points *points);
