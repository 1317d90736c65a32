/* What the printers of instruction lines and of branch lines share. */
#pragma once

#include "fields/values.h"
#include "lines/run_printer.h"
#include "lines/step_texts.h"

enum {
    RUN_HEADS = 64,
};

struct run_printer {
    const struct plan *plan;
    const struct layout *layout;
    const struct run_format *format;
    lines_printer *print;
    step_renderer *render;
    uint32_t branch_filter;
    struct step_text_store *texts;
    VEC(struct run_worker *) workers;
};

/* How the lines of a thread on a CPU begin. Within a span of time only some digits change. */
struct run_head {
    const struct task *task;
    int32_t cpu;
    uint64_t start, span;
    size_t fraction, digits; /* where they are, and how many: 0, 6 or 9 */
    struct text text;        /* with room for copy_text() after it */
};

struct run_worker {
    struct run_printer *shared;
    void *state; /* the format's */
    struct step_texts *texts;
    const struct flow_item *item; /* that is being printed */
    struct text scratch;
    struct run_head heads[RUN_HEADS];
};

void run_worker_renew_head(struct run_worker *worker, struct run_head *head, const struct flow_item *item);

/* How each line of the present item begins. */
static ALWAYS_INLINE struct bytes run_worker_head(struct run_worker *worker)
{
    const struct flow_item *item = worker->item;
    struct run_head *head =
        &worker->heads[(uint32_t)(item->cpu >= 0 ? item->cpu : item->task->tid) % RUN_HEADS];
    if (UNLIKELY(item->task != head->task || item->cpu != head->cpu ||
                 item->time - head->start >= head->span))
        run_worker_renew_head(worker, head, item);
    if (head->digits)
        put_fraction(head->text.data + head->fraction, (uint32_t)(item->time - head->start),
                     head->digits == 9);
    return text_bytes(&head->text);
}

static inline bool run_shows_ipc(const struct run_worker *worker, const struct run *run)
{
    return run->item->run.ipc.cycles && (worker->shared->layout->fields & FIELD(IPC));
}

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

/* instruction_lines.c */
lines_printer *instruction_lines_printer(void);
lines_printer *long_instruction_lines_printer(void);
step_renderer render_instruction_lines;
