/*
 * The recorded processes that still run on this machine, as /proc shows them. They lead to the files of their
 * containers, and to files that have lost their names. Thread-safe.
 */
#pragma once

#include "base/hashmap.h"

#include <time.h>

struct living_processes;

/* RECORDED is when the recording ended, or zero. A process that started later only has a recorded number. */
struct living_processes *living_create(struct timespec recorded);
void living_destroy(struct living_processes *living);

/* In what follows LIVING may be NULL, which has no processes. Results last as long as it does. */

/* Says that the recording has a process with this number. Looks at nothing yet. */
void living_note(struct living_processes *living, int32_t pid);

/* Forgets the processes whose numbers are no keys of PIDS. */
void living_keep_only(struct living_processes *living, const struct hashmap *pids);

struct living_process {
    bool alive;        /* it still runs, and may be looked at */
    int32_t inner_pid; /* its number in its own PID namespace */
    const char *root;  /* the directory that is "/" for it; NULL if it sees what this process sees */
};

struct living_process living_find(struct living_processes *living, int32_t pid);

/* The different roots of all the processes, by INDEX; NULL after the last. */
const char *living_root(struct living_processes *living, size_t index);

/* A file that a process has mapped now. */
struct living_mapping {
    uint64_t device, inode;
    const char *file;    /* a path to it, which takes privilege */
    const char *program; /* a path to the process's program, which it may be */
    const struct living_mapping *next;
};

/* The different files with code that have this INODE or, if that is 0, whose paths ended in LEAF. */
const struct living_mapping *living_mappings(struct living_processes *living, uint64_t inode,
                                             const char *leaf);

/* Like open_regular_file() for PATH under ROOT, which symbolic links do not lead out of. ROOT may be NULL. */
int open_in_root(const char *root, const char *path);

/* The length of PATH without the " (deleted)" that the kernel adds to the name of such a file. */
size_t undeleted_length(const char *path);

/* When this machine was started, in seconds since 1970, rounded down. */
time_t boot_time(void);
