/* A bump allocator for objects that die together. A zeroed one is empty. Not thread-safe. */
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_chunk *chunks; /* newest first */
    char *next, *end;           /* free space in the newest chunk */
    size_t reserved;            /* bytes in all chunks */
};

/* Returns SIZE uninitialised bytes, aligned to eight. */
ALLOCATOR void *arena_alloc(struct arena *arena, size_t size);
ALLOCATOR void *arena_zalloc(struct arena *arena, size_t size);
ALLOCATOR void *arena_copy(struct arena *arena, const void *data, size_t size);

/* Copies LENGTH bytes and adds a terminator. */
ALLOCATOR char *arena_strndup(struct arena *arena, const char *string, size_t length);
ALLOCATOR char *arena_strdup(struct arena *arena, const char *string);

/* Frees every object, but keeps the newest chunk for reuse. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
