#include "library/table/arrow.h"

#include "base/alloc.h"

#include <stdlib.h>

enum {
    NULLABLE = 2,
};

/* A consumer may have moved a child away, which leaves it marked as released. */
#define RELEASE_PART(part)                                                                                   \
    do {                                                                                                     \
        if ((part) && (part)->release)                                                                       \
            (part)->release(part);                                                                           \
        free(part);                                                                                          \
    } while (0)

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        RELEASE_PART(schema->children[i]);
    RELEASE_PART(schema->dictionary);
    free(schema->children);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        RELEASE_PART(array->children[i]);
    RELEASE_PART(array->dictionary);
    for (int64_t i = 0; i < array->n_buffers; i++)
        free((void *)array->buffers[i]);
    free(array->children);
    free(array->buffers);
    array->release = NULL;
}

void arrow_schema_init(struct ArrowSchema *schema, const char *format, const char *name, size_t child_count)
{
    *schema = (struct ArrowSchema){format,
                                   name,
                                   .flags = NULLABLE,
                                   .n_children = (int64_t)child_count,
                                   .children = xcalloc(child_count + 1, sizeof(void *)),
                                   .release = release_schema};
    for (size_t i = 0; i < child_count; i++)
        schema->children[i] = xcalloc(1, sizeof(*schema));
}

void arrow_array_init(struct ArrowArray *array, size_t length, size_t buffer_count, size_t child_count)
{
    *array = (struct ArrowArray){
        .length = (int64_t)length,
        .n_buffers = (int64_t)buffer_count,
        .n_children = (int64_t)child_count,
        .buffers = xcalloc(buffer_count, sizeof(void *)),
        .children = xcalloc(child_count + 1, sizeof(void *)),
        .release = release_array,
    };
    for (size_t i = 0; i < child_count; i++)
        array->children[i] = xcalloc(1, sizeof(*array));
}
