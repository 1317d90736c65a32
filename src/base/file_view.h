/*
 * The bytes of a file that others may overwrite or cut at any moment. Mapping it would let them change under
 * the reader, or raise SIGBUS. A view copies each part when it is first asked for, and makes sure that the
 * file is still the one it opened. So all that a view gives is from one version of the file and never
 * changes; once the file has changed, the parts not yet read are missing. Thread-safe.
 */
#pragma once

#include "base/warnings.h"

#include <sys/stat.h>

struct file_view;

/* Takes over FD, an open regular file that PATH leads to. Returns 0, or a result for open_failure_text(). */
MUST_USE int file_view_adopt(int fd, const char *path, struct file_view **view);

/* The same for what open_regular_file() opens. */
MUST_USE int file_view_open(const char *path, struct file_view **view);

/* A view of BYTES, which must outlive it; or of CONTENTS, which it takes over. */
ALLOCATOR struct file_view *file_view_of_bytes(struct bytes bytes);
ALLOCATOR struct file_view *file_view_of_text(struct text *contents);

/* Where the bytes of a view come from. */
struct file_view_source {
    /* Fills all of BUFFER. Returns 0, or a result for open_failure_text(). Calls do not overlap. */
    int (*read)(void *context, uint64_t offset, uint8_t *buffer, size_t size);
    void (*close)(void *context);
    void *context;
};

/* A view of SIZE bytes that are called NAME in messages. Takes over SOURCE, even if it fails. */
MUST_USE int file_view_create(const char *name, uint64_t size, struct file_view_source source,
                              struct file_view **view);

/* Replaces *VIEW with one of SIZE of its bytes from OFFSET on, which must lie in it; or with NULL. */
MUST_USE int file_view_narrow(struct file_view **view, uint64_t offset, uint64_t size);

void file_view_close(struct file_view *view);

/* From now on, tells WARNINGS if a part cannot be read. */
void file_view_report_to(struct file_view *view, struct warnings *warnings);

/* In what follows VIEW may be NULL, which is empty. */

size_t file_view_size(const struct file_view *view);

/* Up to LIMIT bytes from OFFSET on, which last as long as VIEW; none if they cannot be read. */
struct bytes file_view_get(struct file_view *view, uint64_t offset, uint64_t limit);

/* The same for a few bytes here and there, as of code, which then cost less time and memory. */
struct bytes file_view_pick(struct file_view *view, uint64_t offset, uint64_t limit);

/* Where file_view_get() would put them. They are not there until file_view_load() has said so. */
struct bytes file_view_locate(const struct file_view *view, uint64_t offset, uint64_t limit);
MUST_USE bool file_view_load(struct file_view *view, struct bytes located);

/* Copies SIZE bytes without keeping them. Returns 0, or a result for open_failure_text(). */
MUST_USE int file_view_copy(struct file_view *view, uint64_t offset, void *buffer, size_t size);
