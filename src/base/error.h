/* Errors with a kind, a cause and a remedy. A function that can fail returns one, or NULL for success. */
#pragma once

#include "base/alloc.h"

enum error_kind {
    ERROR_USAGE,       /* an option or a query is wrong, or does not suit the recording */
    ERROR_SYSTEM,      /* a file or another resource of this machine cannot be had */
    ERROR_DAMAGED,     /* the input is not what its format says */
    ERROR_UNSUPPORTED, /* the input is past a limit, or it or an option is of a kind that retread lacks */
};

/* The texts have no final full stop or newline. */
struct error {
    enum error_kind kind;
    char *cause;  /* names the file, too */
    char *remedy; /* what to do, or what came of it; NULL if the cause says it all */
};

ALLOCATOR PRINTF_LIKE(2) struct error *error_new(enum error_kind kind, const char *format, ...);

/* An ERROR_SYSTEM whose cause ends with ": " and the text for ERRNUM. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_errno(int errnum, const char *format, ...);

/* Gives ERROR the formatted remedy, and returns it. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_advise(struct error *error, const char *format, ...);

/* Puts the formatted text and ": " before ERROR's cause, and returns it. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_wrap(struct error *error, const char *format, ...);

ALLOCATOR struct error *error_copy(const struct error *error);

/* The cause, and the remedy after a semicolon. The caller frees it. */
ALLOCATOR char *error_text(const struct error *error);

/* Returns FIRST, or SECOND if there is no FIRST; frees the one not returned. */
MUST_USE struct error *error_first(struct error *first, struct error *second);

void error_free(struct error *error);
