/* Fetches files by build ID. libdebuginfod brings in libcurl, so it is loaded only if a server is set. */
#include "image/private.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

typedef void *client_begin(void);
typedef void client_end(void *client);
typedef int client_find(void *client, const unsigned char *build_id, int size, char **path);
typedef int progress_function(void *client, long done, long total);
typedef void client_set_progress(void *client, progress_function *function);

/* This thread's download, until the host has been told of it. */
static _Thread_local struct untold_download {
    struct image *image;
    bool debug;
} untold;

/* The library does not call it for a file that it has cached. */
static int tell_of_waiting(void *client UNUSED, long done UNUSED, long total UNUSED)
{
    struct image *image = untold.image;
    untold.image = NULL;
    if (image && image->store->options.waiting)
        image->store->options.waiting(image->store->options.waiting_context,
                                      image_printf(image, "%s%s from the servers in DEBUGINFOD_URLS",
                                                   untold.debug ? "the debug data of " : "", image->path));
    return 0;
}

static void note_failure(struct image *image, int errnum)
{
    /* Each further file would be waited for just as long. */
    if (errnum == ETIME || errnum == ECONNREFUSED || errnum == EHOSTUNREACH)
        image->store->servers_are_down = true;
    warnings_add(image_warnings(image), WARNING_MISSING_FILE, NULL,
                 "cannot fetch files from the servers in DEBUGINFOD_URLS: %s", strerror(errnum));
}

static struct stored_file *download(struct image *image, void *library, struct bytes build_id, bool debug)
{
    client_begin *begin = (client_begin *)dlsym(library, "debuginfod_begin");
    client_end *end = (client_end *)dlsym(library, "debuginfod_end");
    client_set_progress *set_progress = (client_set_progress *)dlsym(library, "debuginfod_set_progressfn");
    client_find *find =
        (client_find *)dlsym(library, debug ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
    void *client = begin && end && set_progress && find ? begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    untold = (struct untold_download){image, debug};
    set_progress(client, tell_of_waiting);
    int fd = find(client, build_id.data, (int)build_id.size, &path);
    end(client);
    if (fd < 0) {
        if (fd != -ENOENT)
            note_failure(image, -fd);
        return NULL;
    }
    close(fd);
    struct stored_file *file = stored_file_open(path, NULL);
    free(path);
    return file;
}

bool debuginfod_is_set(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && *servers;
}

struct stored_file *debuginfod_fetch(struct image *image, struct bytes build_id, bool debug)
{
    if (!debuginfod_is_set() || !build_id.size || image->store->servers_are_down)
        return NULL;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library) {
        warnings_add(image_warnings(image), WARNING_MISSING_FILE, "install libdebuginfod1",
                     "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded");
        return NULL;
    }
    struct stored_file *file = download(image, library, build_id, debug);
    dlclose(library);
    return stored_file_if_id(file, build_id);
}
