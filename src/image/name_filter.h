/* The names that an option such as --symbols asks for. Thread-safe once it is made. */
#pragma once

#include "base/warnings.h"

#define LIST_FILE_PREFIX "file://"

enum name_kind {
    NAMES_OF_FUNCTIONS, /* each may be in any form of image/function_name.h, lack outer scopes, or be a glob
                         */
    NAMES_OF_SYMBOLS,   /* the same only in full, as in perf */
    NAMES_OF_FILES,
    NAMES_OF_THREADS,
};

struct name_filter;

/*
 * LIST has commas between names, and "file://PATH" stands for the lines of a file. OPTION names it in
 * messages, and is not copied. Without a LIST the filter is NULL.
 */
MUST_USE struct error *name_filter_create(const char *option, const char *list, enum name_kind kind,
                                          struct name_filter **filter);
void name_filter_destroy(struct name_filter *filter);

/* Lets LIST, from which FILTER was made, match as one name too, whatever commas it has. */
void name_filter_add_whole(struct name_filter *filter, const char *list);

/* The answer is remembered by the address of NAME, so no other name may lie there while FILTER is asked. */
bool name_filter_matches(struct name_filter *filter, const char *name);

/* The name that came INDEXth in the list, or NULL; and a note that it was of use in another way. */
const char *name_filter_at(const struct name_filter *filter, size_t index);
void name_filter_mark(struct name_filter *filter, size_t index);

/*
 * Warns of the names that have matched nothing, and offers near ones among those that were asked about. The
 * lines of a file count as one. Returns false if no name at all has matched. FILTER may be NULL.
 */
bool name_filter_report(struct name_filter *filter, struct warnings *warnings);

/* "did you mean 'NAME'?" for the first of those, which the caller frees; or NULL. */
char *name_filter_suggest(struct name_filter *filter);

/* True if FILTER, which may be NULL, has been given any name to match. */
bool name_filter_was_asked(const struct name_filter *filter);
