/* The source side of a listing: lines, inlining and the text that goes between the instructions. */
#pragma once

#include "annotate/listing.h"
#include "debuginfo/source.h"

/* Gives the instructions of LISTING their lines and inlining, and makes its rows, as the options ask. */
void source_add_rows(struct lister *lister, struct listing *listing);

/* Opens the source file that the debug data of IMAGE calls PATH, moved as the options say, or warns. */
const struct source_file *source_open(const struct listing_options *options, struct image *image,
                                      const char *path);

/* Appends a line of source, escaped, with tabs expanded and without space at the end. */
void source_write_line(struct bytes line, struct text *out);

/* Appends "FILE:LINE", without directories unless FULL_PATH is set. */
void source_write_location(const char *file, uint32_t line, bool full_path, struct text *out);

/* Appends "mix at primes.c:31, in inner at primes.c:40" and so on outwards. */
void source_write_inlining(const struct inlining *inlining, struct text *out);
