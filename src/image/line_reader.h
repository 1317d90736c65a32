/* Splits lists of symbols into lines and fields, however an editor or a runtime has spaced and ended them. */
#pragma once

#include "base/arena.h"
#include "base/warnings.h"

struct line_reader {
    char *next, *end;
    char terminator;
    size_t number;                   /* of the line last returned */
    size_t rejected, first_rejected; /* how many lines were not understood, and the number of the first */
};

/* Reads a copy of CONTENTS, made in ARENA. It may start with a byte order mark and be UTF-16. */
struct line_reader line_reader_make(struct bytes contents, struct arena *arena);

/* The next line that is not blank, terminated, without leading space or a line ending; NULL at the end. */
char *line_next(struct line_reader *reader);

/* Counts the line last returned as not understood. */
void line_reject(struct line_reader *reader);

/* Warns of the rejected lines of the file at PATH, whose lines should look like FORM. */
void line_report(const struct line_reader *reader, struct warnings *warnings, const char *path,
                 const char *form);

static inline char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Reads a hexadecimal number, with or without 0x, that blanks follow. Returns what follows them, or NULL. */
char *read_hex_field(char *text, uint64_t *value);
