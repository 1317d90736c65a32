/* Warnings gathered while work goes on, from any thread, and printed once each at the end. */
#pragma once

#include "base/util.h"

struct notes;

struct notes *notes_create(void);
void notes_destroy(struct notes *notes);

/* Adds a warning unless the same text is there already. NOTES may be NULL, which drops it. */
PRINTF_LIKE(2) void notes_add(struct notes *notes, const char *format, ...);

/* The warnings in sorted order, so that they do not depend on thread timing. Valid until the next add. */
const char *const *notes_list(struct notes *notes, size_t *count);

/* Prints the first few warnings on standard error, and how many more there are. */
void notes_print(struct notes *notes);

/* Prints "retread: MESSAGE" on standard error, with control characters other than newline escaped. */
void report_message(const char *message);
