/* Small macros that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* -1, 0 or 1, as qsort() wants it. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define MUST_USE __attribute__((warn_unused_result))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Calls FUNCTION with the variable's address when the variable goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

#define CACHE_LINE ((size_t)64)
#define MEBIBYTE (UINT64_C(1) << 20)
#define SWAP(a, b)                                                                                           \
    do {                                                                                                     \
        __auto_type first_ = (a);                                                                            \
        (a) = (b);                                                                                           \
        (b) = first_;                                                                                        \
    } while (0)

#define NSEC_PER_SEC UINT64_C(1000000000)

/* A range of bytes that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* What follows the first OFFSET bytes of WHOLE, up to LIMIT bytes. */
static inline struct bytes bytes_from(struct bytes whole, uint64_t offset, uint64_t limit)
{
    if (offset >= whole.size)
        return (struct bytes){0};
    return (struct bytes){whole.data + offset, (size_t)MIN(whole.size - offset, limit)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}
