/*
 * Source lines and inline frames, with the answers that addr2line gives. Tables are built on first use.
 * Thread-safe; strings live as long as the image store.
 */
#pragma once

#include "image/image.h"

struct source_line {
    const char *path; /* with the directory it was compiled in */
    uint32_t line;    /* 0 if the code belongs to no line */
};

/* The line of the code at POSITION, in the innermost inlined function. False if nothing is known. */
bool debuginfo_line(struct image *image, uint64_t position, struct source_line *line);

struct inline_frame {
    const char *name;          /* of the function; demangled, unless that was not wanted */
    struct source_line source; /* in the first frame the line itself, in the others that of the call */
};

/*
 * The functions that the code at POSITION is part of, innermost first; the last is the one that was not
 * inlined. Stores up to LIMIT and returns how many; none if debuginfo_line() would be false.
 */
size_t debuginfo_frames(struct image *image, uint64_t position, bool demangled, struct inline_frame *frames,
                        size_t limit);
