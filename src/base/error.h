/* Errors that carry a message. A function that can fail returns one, or NULL for success. */
#pragma once

#include "base/alloc.h"

struct error {
    char *message; /* names the file, the cause and what to do; no final full stop or newline */
};

ALLOCATOR PRINTF_LIKE(1) struct error *error_new(const char *format, ...);

/* Like error_new(), with ": " and the text for ERRNUM appended. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_errno(int errnum, const char *format, ...);

/* Puts the formatted text and ": " before CAUSE's message, and returns CAUSE. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);

/* Returns FIRST, or SECOND if there is no FIRST; frees the one not returned. */
MUST_USE struct error *error_first(struct error *first, struct error *second);

void error_free(struct error *error);

/* Prints ERROR, if any, on standard error and frees it. Returns the exit status it calls for. */
int error_report(struct error *error);
