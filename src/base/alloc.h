/* Allocation that cannot fail: running out of memory ends the process. */
#pragma once

#include "base/util.h"

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

/* Sets what is called before abort(). It may end the process in its own way. */
void on_out_of_memory(void (*handler)(void));

_Noreturn void out_of_memory(void);

ALLOCATOR void *xmalloc(size_t size);
ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATOR char *xstrdup(const char *string);
ALLOCATOR char *xstrndup(const char *string, size_t limit);
ALLOCATOR PRINTF_LIKE(1) char *xasprintf(const char *format, ...);

enum {
    HUGE_PAGE = 2 << 20,
};

/* PAGES times HUGE_PAGE zeros, aligned to that, and in huge pages where the kernel has them. */
ALLOCATOR void *xcalloc_huge(size_t pages);
void free_huge(void *memory, size_t pages);
