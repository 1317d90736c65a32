#include "profile/paths.h"

#include <inttypes.h>

void paths_free(struct paths *paths)
{
    call_tree_free(&paths->tree);
    vec_free(&paths->costs);
    vec_free(&paths->contexts);
    vec_free(&paths->locations);
    hashmap_free(&paths->context_numbers);
    hashmap_free(&paths->location_numbers);
    strmap_free(&paths->inlined_names);
    hashmap_free(&paths->comms);
}

/* The index of the item of ITEMS that starts with the SIZE bytes of WANTED; or else COUNT, which it is to
 * get. */
static uint32_t find_equal(struct hashmap *numbers, const void *items, size_t stride, size_t count,
                           const void *wanted, size_t size)
{
    for (uint64_t key = hash_bytes(wanted, size);; key++) {
        uintptr_t number = (uintptr_t)hashmap_get(numbers, key);
        if (!number) {
            hashmap_put(numbers, key, (void *)(count + 1));
            return (uint32_t)count;
        }
        if (!memcmp((const char *)items + (number - 1) * stride, wanted, size))
            return (uint32_t)number - 1;
    }
}

/* Names and paths come from many places, and need not last, so each is copied once. */
static const char *intern(struct paths *paths, const char *text)
{
    if (!text)
        return NULL;
    uint32_t label = call_tree_label(&paths->tree, text);
    return paths->tree.labels.items[label];
}

uint32_t paths_root(struct paths *paths, const struct path_context *given)
{
    struct path_context context = *given;
    context.comm = intern(paths, context.comm);
    uint32_t number = find_equal(&paths->context_numbers, paths->contexts.items, sizeof(context),
                                 paths->contexts.count, &context, sizeof(context));
    if (number == paths->contexts.count) {
        vec_push(&paths->contexts, context);
        hashmap_put(&paths->comms, (uint32_t)context.tid, (void *)context.comm);
    }
    return call_tree_child(&paths->tree, 0, number);
}

static uint32_t kin_of(struct paths *paths, struct location location, uint32_t number)
{
    if (location.inlined) {
        if (!strmap_get(&paths->inlined_names, location.inlined))
            strmap_put(&paths->inlined_names, location.inlined, (void *)(uintptr_t)number);
        return (uint32_t)(uintptr_t)strmap_get(&paths->inlined_names, location.inlined);
    }
    if (!location.symbol || (!location.file && !location.address))
        return number;
    location.file = NULL;
    location.line = location.address = 0;
    return paths_location(paths, &location);
}

uint32_t paths_location(struct paths *paths, const struct location *given)
{
    struct location location = *given;
    location.inlined = intern(paths, location.inlined);
    location.file = intern(paths, location.file);
    vec_reach(&paths->locations, 0);
    uint32_t number = find_equal(&paths->location_numbers, paths->locations.items, sizeof(location),
                                 paths->locations.count, &location, offsetof(struct location, function));
    if (number == paths->locations.count) {
        vec_push(&paths->locations, location);
        uint32_t kin = kin_of(paths, location, number);
        paths->locations.items[number].kin = kin;
    }
    return number;
}

void location_write_name(const struct location *location, struct text *out)
{
    if (location->inlined)
        text_printf(out, "%s (inlined)", location->inlined);
    else if (location->symbol)
        text_add_string(out, symbol_name(location->symbol));
    else
        text_printf(out, "%#" PRIx64, location->address);
}
