/* A temporary directory that only this user can enter, and that goes away however the program ends. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* A zeroed one is not there. */
struct private_directory {
    char *path;
    pid_t janitor; /* a process that removes the directory when the pipe below is closed */
    int lifeline;
};

/* Makes one in $TMPDIR or /tmp. Call it before starting threads. */
MUST_USE struct error *private_directory_create(struct private_directory *directory);
void private_directory_remove(struct private_directory *directory);
