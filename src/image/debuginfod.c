/* Fetches files by build ID. libdebuginfod brings in libcurl, so it is loaded only if a server is set. */
#include "image/private.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

typedef void *client_begin(void);
typedef void client_end(void *client);
typedef int client_find(void *client, const unsigned char *build_id, int size, char **path);

static struct stored_file *download(struct image *image, void *library, struct bytes build_id, bool debug)
{
    client_begin *begin = (client_begin *)dlsym(library, "debuginfod_begin");
    client_end *end = (client_end *)dlsym(library, "debuginfod_end");
    client_find *find =
        (client_find *)dlsym(library, debug ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    int fd = find(client, build_id.data, (int)build_id.size, &path);
    end(client);
    if (fd < 0) {
        if (fd != -ENOENT)
            warnings_add(image_warnings(image), WARNING_MISSING_FILE, NULL,
                         "cannot fetch files from the servers in DEBUGINFOD_URLS: %s", strerror(-fd));
        return NULL;
    }
    close(fd);
    struct stored_file *file = stored_file_open(path, NULL);
    free(path);
    return file;
}

struct stored_file *debuginfod_fetch(struct image *image, struct bytes build_id, bool debug)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !build_id.size)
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
