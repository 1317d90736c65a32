#include "library/interface.h"

#include "decode/coresight/opencsd.h"

#include <inttypes.h>

/* A client may have been built with the sanitizer. */
OPENCSD_LOAD_EARLY();

struct wrapped_error {
    retread_error shown;
    struct error *own;
};

retread_error *public_error(struct error *error)
{
    static const int kinds[] = {
        [ERROR_USAGE] = RETREAD_ERROR_USAGE,
        [ERROR_SYSTEM] = RETREAD_ERROR_SYSTEM,
        [ERROR_DAMAGED] = RETREAD_ERROR_DAMAGED,
        [ERROR_UNSUPPORTED] = RETREAD_ERROR_UNSUPPORTED,
    };
    if (!error)
        return NULL;
    struct wrapped_error *wrapped = xmalloc(sizeof(*wrapped));
    *wrapped = (struct wrapped_error){{kinds[error->kind], error->cause, error->remedy}, error};
    return &wrapped->shown;
}

void retread_error_free(retread_error *error)
{
    if (error)
        error_free(CONTAINER_OF(error, struct wrapped_error, shown)->own);
    free(error);
}

void retread_on_out_of_memory(void (*handler)(void))
{
    on_out_of_memory(handler);
}

static struct error *too_new(struct error *error)
{
    return error_advise(error, "zero what is not used, or use a newer libretread than " RETREAD_VERSION);
}

struct error *take_sized(void *own, size_t own_size, const void *given, const char *name)
{
    if (!given)
        return NULL;
    size_t size = *(const size_t *)given;
    if (size < sizeof(size))
        return error_advise(error_new(ERROR_USAGE, "the size in a %s is %zu", name, size),
                            "set it to sizeof(%s)", name);
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i])
            return too_new(error_new(ERROR_UNSUPPORTED, "a %s has members that are not known", name));
    memcpy(own, given, MIN(size, own_size));
    return NULL;
}

void give_sized(void *given, const void *own, size_t own_size)
{
    size_t size = *(size_t *)given;
    if (size > own_size)
        memset((char *)given + own_size, 0, size - own_size);
    memcpy(given, own, MIN(size, own_size));
    *(size_t *)given = size;
}

struct error *check_bits(uint64_t value, uint64_t known, const char *name)
{
    if (value & ~known)
        return too_new(
            error_new(ERROR_UNSUPPORTED, "the %s %#" PRIx64 " are not known", name, value & ~known));
    return NULL;
}
