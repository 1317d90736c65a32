/* Warnings gathered while work goes on, from any thread, and told once each. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum warning_kind {
    WARNING_MISSING_FILE, /* code, names or debug data could not be found */
    WARNING_MISSING_SOURCE,
    WARNING_DOUBTFUL_FILE, /* a file is used that may not be the recorded one */
    WARNING_DAMAGED_FILE,
    WARNING_LOST_DATA,   /* the recording lacks some of what happened */
    WARNING_TRACE_GAPS,  /* sums up the gaps of one cause */
    WARNING_UNSUPPORTED, /* retread, or a library on this machine, cannot do something */
    WARNING_TIME,        /* times or their order are in doubt */
    WARNING_OPTION,      /* an option does not do what it seems to */
    WARNING_LEFT_OUT,    /* a view does not show all that there is */
};

/* What stands above a list of warnings of that kind. */
const char *warning_kind_title(enum warning_kind kind);

struct warning {
    enum warning_kind kind;
    const char *cause;
    const char *remedy; /* or NULL */
};

/* Appends the cause, and the remedy after a semicolon. */
void warning_text(const struct warning *warning, struct text *out);

struct warnings;

struct warnings *warnings_create(void);
void warnings_destroy(struct warnings *warnings);

/* Adds a copy of WARNING unless an equal one is there already. WARNINGS may be NULL, which drops it. */
void warnings_put(struct warnings *warnings, const struct warning *warning);

/* The same for a cause that is still to be formatted. */
PRINTF_LIKE(4)
void warnings_add(struct warnings *warnings, enum warning_kind kind, const char *remedy, const char *format,
                  ...);

/* Tells of an ERROR that does not end the work. PREFIX comes before its cause. */
void warnings_add_error(struct warnings *warnings, const char *prefix, const struct error *error);

/* The warning that came INDEXth, counting from 0, or NULL. It lives as long as WARNINGS. */
const struct warning *warnings_at(struct warnings *warnings, size_t index);

/* All warnings in sorted order, which does not depend on thread timing. The caller frees the array. */
const struct warning **warnings_sorted(struct warnings *warnings, size_t *count);
