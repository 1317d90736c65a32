#include "input/private_directory.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OPEN_DIRECTORIES = 16
};

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    remove(path);
    return 0;
}

struct error *private_directory_create(directory_watcher *watcher, char **result)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *path = xasprintf("%s/retread.XXXXXX", parent);
    int failure = mkdtemp(path) ? 0 : errno;
    if (!failure && watcher && (failure = watcher(path)))
        rmdir(path);
    if (failure) {
        free(path);
        return error_errno(failure, "cannot make a temporary directory in %s (set TMPDIR to another place)",
                           parent);
    }
    *result = path;
    return NULL;
}

void private_directory_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}
