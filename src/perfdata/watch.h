/*
 * A large recording is mapped, and reading a part that has since been cut off would raise SIGBUS. Users
 * change it while the reader waits for them, so whoever has waited asks here before going on. Thread-safe.
 */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

struct file_watch;

ALLOCATOR struct file_watch *file_watch_create(void);
void file_watch_destroy(struct file_watch *watch);

/*
 * Adds the file that had STATUS before it was mapped as MAP. Takes over FD, or goes by PATH if that is -1.
 * Not thread-safe.
 */
void file_watch_add(struct file_watch *watch, int fd, const char *path, const struct stat *status,
                    struct bytes map);

/* Forgets the file of MAP, before that is unmapped. Not thread-safe. */
void file_watch_remove(struct file_watch *watch, struct bytes map);

/*
 * True if a file has been cut or overwritten; its map then reads as zeros. One that has only grown, or was
 * renamed or deleted, does not count. Unless THOROUGH, an answer from a moment ago will do.
 */
bool file_watch_look(struct file_watch *watch, bool thorough);

/*
 * For a handler of SIGBUS. True if ADDRESS is in a map of any watch, which then counts as changed. No other
 * thread may be opening or closing a recording.
 */
bool file_watch_take_fault(const void *address);

/* Where the last answer is kept. */
const _Atomic(bool) *file_watch_flag(const struct file_watch *watch);
