/* How each event's samples become text: immutable lists of field writers. */
#pragma once

#include "fields/plan.h"

struct line;

/* Appends one part of LINE, with perf's spacing around it. */
typedef void field_writer(const struct line *line, struct text *out);

enum {
    MAX_WRITERS = 24
};

/* The lists end with NULL. */
struct line_writers {
    char *label; /* the text of the event field */
    size_t label_size;
    field_writer *identity[MAX_WRITERS]; /* thread, CPU and time: how other records begin, too */
    field_writer *head[MAX_WRITERS];     /* the same, then period and event */
    field_writer *body[MAX_WRITERS];     /* the rest, through the last newline */
};

/* One for each of PLAN's layouts. */
struct line_writers *line_writers_create(const struct plan *plan);
void line_writers_destroy(struct line_writers *writers, const struct plan *plan);
