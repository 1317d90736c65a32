/* The bytes of one file of a recording: mapped, in memory, or arriving through a pipe. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "perfdata/watch.h"

struct input {
    char *name;
    struct bytes held;    /* all of a file; of a stream, what has arrived and is not yet discarded */
    uint64_t held_offset; /* of held.data */
    struct stat status;   /* when it was opened */
    bool mapped;
    struct file_watch *watch; /* that has the map, if others can change its file */
    struct error *failure;    /* why there are no more bytes, if that is not the file's true end */

    bool streaming;
    bool ended;  /* no more will arrive */
    bool retain; /* discard nothing for now */
    int fd;
    struct text buffer;

    uint64_t touched;       /* bytes read since pages were last dropped */
    size_t low[2], high[2]; /* the parts of the map read since then, and in the period before */
};

/*
 * Opens what the user named: a file, a pipe, or "-". A file is mapped and given to WATCH, unless it is small
 * or a private COPY is wanted. INPUT must be closed even if this fails.
 */
MUST_USE struct error *input_open(struct input *input, const char *path, bool force, bool copy,
                                  struct file_watch *watch);

/* Opens a regular file found in a recording's directory. */
MUST_USE struct error *input_open_member(struct input *input, const char *path, bool force, bool copy,
                                         struct file_watch *watch);
void input_open_memory(struct input *input, const char *name, struct bytes memory);
void input_close(struct input *input);

/* True if a file with the status NOW is the one that INPUT opened, and has at most grown. */
bool input_is_from(const struct input *input, const struct stat *now);

/* Reads from a stream until SIZE bytes at OFFSET are held, it ends, or it has to wait and WAIT is false. */
void input_receive(struct input *input, uint64_t offset, uint64_t size, bool wait);

/* All the bytes held from OFFSET on, after input_receive(). A stream may discard those before OFFSET. */
static inline struct bytes input_peek(struct input *input, uint64_t offset, uint64_t size, bool wait)
{
    if (UNLIKELY(input->streaming))
        input_receive(input, offset, size, wait);
    uint64_t start = offset - input->held_offset;
    if (start >= input->held.size)
        return (struct bytes){0};
    return (struct bytes){input->held.data + start, input->held.size - (size_t)start};
}

/* Only the start of each record is read in order, which the processor does not take for a pattern. */
static inline void prefetch_records(const uint8_t *next)
{
    for (uintptr_t ahead = 1024; ahead < 1024 + 3 * 64; ahead += 64)
        __builtin_prefetch(next + ahead);
}

/* Turns a stream, of which nothing was discarded, into a mapped temporary file. */
MUST_USE struct error *input_spool(struct input *input);

/* If gzip, xz or zstd is wrapped around INPUT, replaces it with a mapped temporary file of the contents. */
MUST_USE struct error *input_unwrap(struct input *input);

/* Makes PART of the file safe from changes to it, by copying it to ARENA if it is mapped. */
struct bytes input_keep(const struct input *input, struct bytes part, struct arena *arena);

/* Lets the kernel take back the pages of PART, if it lies in the map. They return when read. Thread-safe. */
void input_drop(const struct input *input, struct bytes part);

void input_drop_touched(struct input *input);

/* Notes that SIZE bytes at OFFSET were read, and now and then drops such pages, so that memory stays flat. */
static inline void input_touch(struct input *input, uint64_t offset, size_t size)
{
    input->low[0] = MIN(input->low[0], (size_t)offset);
    input->high[0] = MAX(input->high[0], (size_t)offset + size);
    input->touched += size;
    if (UNLIKELY(input->touched > (16U << 20)))
        input_drop_touched(input);
}
