#include "decode/coresight/opencsd.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

_Static_assert(OCSD_VER_MAJOR == 1, "the soname below is that of the headers");

#if defined(__SANITIZE_ADDRESS__)
OPENCSD_LOAD_EARLY();
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
OPENCSD_LOAD_EARLY();
#endif
#endif

struct opencsd opencsd;
static char failure[256];

static void load(void)
{
    void *library = dlopen("libopencsd_c_api.so.1", RTLD_LAZY | RTLD_LOCAL);
    bool whole = library;
#define FIND(name) whole = whole && (opencsd.name = dlsym(library, "ocsd_" #name))
    OPENCSD_FUNCTIONS(FIND);
    if (whole)
        opencsd.def_errlog_init(OCSD_ERR_SEV_NONE, false);
    else
        snprintf(failure, sizeof(failure), "%s", dlerror());
}

struct error *opencsd_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!failure[0])
        return NULL;
    return error_advise(error_new(ERROR_SYSTEM, "its CoreSight trace cannot be decoded: %s", failure),
                        "install OpenCSD, which is the package libopencsd1 in Debian");
}
