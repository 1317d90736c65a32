/* Growable arrays of any type. A zeroed one is empty. */
#pragma once

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    } /* NOLINT(bugprone-macro-parentheses) */

/* Makes room for EXTRA more items. */
#define vec_reserve(vec, extra)                                                                              \
    do {                                                                                                     \
        size_t needed_ = (vec)->count + (extra);                                                             \
        if (UNLIKELY(needed_ > (vec)->capacity || !(vec)->items)) {                                          \
            (vec)->capacity = MAX(needed_, (vec)->capacity * 2 + 8);                                         \
            (vec)->items = xreallocarray((vec)->items, (vec)->capacity, sizeof(*(vec)->items));              \
        }                                                                                                    \
    } while (0)

#define vec_push(vec, ...)                                                                                   \
    do {                                                                                                     \
        vec_reserve(vec, 1);                                                                                 \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                          \
        (vec)->count++;                                                                                      \
    } while (0)

/* Adds zeroed items until INDEX is that of one. */
#define vec_reach(vec, index)                                                                                \
    do {                                                                                                     \
        if (UNLIKELY((index) >= (vec)->count)) {                                                             \
            size_t extra_ = (index) + 1 - (vec)->count;                                                      \
            vec_reserve(vec, extra_);                                                                        \
            memset((vec)->items + (vec)->count, 0, extra_ * sizeof(*(vec)->items));                          \
            (vec)->count += extra_;                                                                          \
        }                                                                                                    \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Declares NAME as a pointer to each item in turn. */
#define vec_for_each(name, vec)                                                                              \
    for (__typeof__((vec)->items + 0)(name) = (vec)->items; (name) && (name) < (vec)->items + (vec)->count;  \
         (name)++)

#define vec_sort(vec, compare)                                                                               \
    do {                                                                                                     \
        if ((vec)->count > 1)                                                                                \
            qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare);                               \
    } while (0)

#define vec_free(vec)                                                                                        \
    do {                                                                                                     \
        free((vec)->items);                                                                                  \
        (vec)->items = NULL;                                                                                 \
        (vec)->count = (vec)->capacity = 0;                                                                  \
    } while (0)
