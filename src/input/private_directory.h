/* A temporary directory that only this user can enter. */
#pragma once

#include "base/error.h"

/* Is told of a new one, and may see to it that it goes even if the process is killed. Returns 0 or an errno.
 */
typedef int directory_watcher(const char *path);

/* Makes one in $TMPDIR or /tmp. The caller frees *PATH. WATCHER may be NULL. */
MUST_USE struct error *private_directory_create(directory_watcher *watcher, char **path);

/* Removes it with all that it holds. */
void private_directory_remove(const char *path);
