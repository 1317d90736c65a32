#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_CHUNK = 4096,
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    char data[];
};

/* Large arenas take whole huge pages: page faults are most of the cost of filling a cache. */
static void *allocate_chunk(size_t size)
{
    return size == HUGE_PAGE ? xcalloc_huge(1) : xmalloc(size);
}

static void grow(struct arena *arena, size_t needed)
{
    size_t size = arena->reserved >= HUGE_PAGE / 4 ? HUGE_PAGE : MAX(arena->reserved, SMALLEST_CHUNK);
    size = MAX(size, needed + sizeof(struct arena_chunk));
    struct arena_chunk *chunk = allocate_chunk(size);
    chunk->older = arena->chunks;
    chunk->size = size;
    arena->chunks = chunk;
    arena->next = chunk->data;
    arena->end = (char *)chunk + size;
    arena->reserved += size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        out_of_memory();
    size = (size + 7) & ~(size_t)7;
    if (UNLIKELY(!arena->next || size > (size_t)(arena->end - arena->next)))
        grow(arena, size);
    void *object = arena->next;
    arena->next += size;
    return object;
}

void *arena_zalloc(struct arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *string, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, string, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
    return arena_strndup(arena, string, strlen(string));
}

static void free_chunks(struct arena_chunk *chunk)
{
    while (chunk) {
        struct arena_chunk *older = chunk->older;
        if (chunk->size == HUGE_PAGE)
            free_huge(chunk, 1);
        else
            free(chunk);
        chunk = older;
    }
}

void arena_reset(struct arena *arena)
{
    if (!arena->chunks)
        return;
    free_chunks(arena->chunks->older);
    arena->chunks->older = NULL;
    arena->next = arena->chunks->data;
    arena->reserved = (size_t)(arena->end - (char *)arena->chunks);
}

void arena_free(struct arena *arena)
{
    free_chunks(arena->chunks);
    *arena = (struct arena){0};
}
