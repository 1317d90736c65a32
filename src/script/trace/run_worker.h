/* What the printers of instruction lines and of branch lines share. */
#pragma once

#include "script/place_text.h"
#include "script/step_texts.h"
#include "script/trace/run_printer.h"

struct run_worker;
typedef void lines_printer(struct run_worker *worker, const struct run *run, struct text *out);

struct run_printer {
    const struct plan *plan;
    const struct layout *layout;
    lines_printer *print;
    uint32_t branch_filter;
    VEC(struct run_worker *) workers;
    struct block_table *texts;
    atomic_size_t cached_bytes;
};

struct run_worker {
    struct run_printer *shared;
    struct printer *printer;
    struct step_texts texts;
    struct arena arena; /* holds the texts of the blocks that this thread was first to print */
    struct text scratch;

    /* How each line begins, with room for copy_text() after it, and what that was rendered for. */
    struct text head;
    const struct task *task;
    uint64_t time;
    int32_t cpu;
    bool shown; /* they pass the filters */

    /* The latest dso field, which the next address most likely has too. */
    const struct mapping *mapping;
    struct text dso;
};

enum {
    COPY_CHUNK = 32,
};

/* Fetches the head of GUESS, which may be NULL, and the line at which the wanted part most likely lies. */
static ALWAYS_INLINE void prefetch_text(const struct step_text *guess, size_t offset)
{
    __builtin_prefetch(guess);
    __builtin_prefetch((const void *)((uintptr_t)guess + offset));
}

static ALWAYS_INLINE void copy_chunk(char *to, const char *from)
{
    typedef char chunk __attribute__((vector_size(COPY_CHUNK), aligned(1), may_alias));
    *(chunk *)to = *(const chunk *)from;
}

/*
 * Copies SIZE bytes in whole chunks, and no fewer than CHUNKS, a constant; so both sides need room beyond the
 * end. Returns the end of the copy.
 */
static ALWAYS_INLINE char *copy_text(char *to, const char *from, size_t size, size_t chunks)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < chunks; i++)
        copy_chunk(to + i * COPY_CHUNK, from + i * COPY_CHUNK);
    for (size_t done = chunks * COPY_CHUNK; UNLIKELY(done < size); done += COPY_CHUNK) {
        copy_chunk(to + done, from + done);
        __asm__ volatile(""); /* keeps the compiler from making this loop a call to memcpy() */
    }
    return to + size;
}

/* Defines NAME(), which returns a lines_printer made from BODY for the widest vectors that the processor has.
 */
#ifdef __x86_64__
#define WIDE_VECTORS __attribute__((target("avx2")))
#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx2")
#else
#define WIDE_VECTORS
#define HAS_WIDE_VECTORS false
#endif
#define DEFINE_LINES_PRINTER(name, body)                                                                     \
    static void name##_portable(struct run_worker *worker, const struct run *run, struct text *out)          \
    {                                                                                                        \
        body(worker, run, out);                                                                              \
    }                                                                                                        \
    WIDE_VECTORS static void name##_wide(struct run_worker *worker, const struct run *run, struct text *out) \
    {                                                                                                        \
        body(worker, run, out);                                                                              \
    }                                                                                                        \
    lines_printer *name(void)                                                                                \
    {                                                                                                        \
        return HAS_WIDE_VECTORS ? name##_wide : name##_portable;                                             \
    }

lines_printer *instruction_lines_printer(void);
lines_printer *branch_lines_printer(void);
lines_printer *call_lines_printer(void);

/* Room for a block's text, which lasts until the cache is tidied. */
void *run_worker_alloc(struct run_worker *worker, size_t size);

/* Like place_add(), but quicker for an address in the same mapping as the last one. */
void run_worker_add_place(struct run_worker *worker, const struct place *place, struct text *out);
