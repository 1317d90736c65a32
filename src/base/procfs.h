/* The files about a process in /proc. */
#pragma once

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>

struct proc_path {
    char text[96];
};

static inline struct proc_path proc_path(int32_t pid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%" PRId32 "/%s", pid, name);
    return path;
}

/* A line of /proc/PID/maps. */
struct proc_mapping {
    uint64_t start, end, offset, inode;
    uint32_t major, minor;
    char mode[5]; /* such as "r-xp" */
    char *path;   /* in the line; empty for anonymous memory */
};

/* False unless LINE is that of executable memory. */
static inline bool proc_parse_code_mapping(char *line, struct proc_mapping *mapping)
{
    int path_start = 0;
    line[strcspn(line, "\n")] = '\0';
    int count = sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->start,
                       &mapping->end, mapping->mode, &mapping->offset, &mapping->major, &mapping->minor,
                       &mapping->inode, &path_start);
    mapping->path = line + path_start;
    return count == 7 && mapping->mode[2] == 'x';
}
