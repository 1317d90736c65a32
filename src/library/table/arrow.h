/*
 * Apache Arrow's C data and stream interfaces, whose specification lays down these structures:
 * https://arrow.apache.org/docs/format/CDataInterface.html
 */
#pragma once

#include "base/util.h"

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

/*
 * These make a node whose children are still to be made in their turn. It owns them, and any dictionary and
 * buffers that it is then given, which must come from malloc(). FORMAT and NAME are constants.
 */
void arrow_schema_init(struct ArrowSchema *schema, const char *format, const char *name, size_t child_count);
void arrow_array_init(struct ArrowArray *array, size_t length, size_t buffer_count, size_t child_count);
