/* Where results go: a file descriptor that remembers the first failure to write. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct output {
    int fd;
    const char *name; /* for messages */
    int failure;      /* errno of the first failed write */

    /* If it is not NULL, it is asked before and after each write, which may take long. False ends the output.
     */
    bool (*may_go_on)(void *context);
    void *context;
};

/* Standard output. If it is a pipe, the pipe is enlarged. */
struct output output_standard(void);

/* Writes TEXT and empties it. Returns false once any write has failed: the caller should stop. */
bool output_flush(struct output *output, struct text *text);

/* True if TEXT has grown long enough to be worth a write. */
static inline bool output_is_due(const struct text *text)
{
    return text->size >= 1 << 16;
}

/* The failure to report, if any. A reader that closed the pipe is not one. */
MUST_USE struct error *output_error(const struct output *output);
