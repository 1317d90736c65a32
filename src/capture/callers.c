#ifdef __x86_64__
#include "capture/callers.h"

#include "arch/idioms.h"
#include "base/search.h"

enum {
    MOST_STACK = 64 << 20,
    WORD = sizeof(uint64_t),
};

struct unwinding {
    struct unwinder *unwinder;
    struct process_images *images;
    const struct tracee *tracee;
    uint64_t *words; /* of the stack */
    size_t word_count;
    uint64_t ip, sp; /* to start from, at the first of those */
};

static struct image *locate(const void *context, uint64_t address, uint64_t *position)
{
    const struct unwinding *unwinding = context;
    return process_images_locate(unwinding->images, unwinding->tracee->tid,
                                 &unwinding->tracee->memory->maps.code, address, position);
}

/* As unwind_stack(), with only so many WORDS of the stack. */
static size_t unwind(const struct unwinding *unwinding, size_t words, uint64_t *addresses, size_t limit)
{
    const struct user_regs_struct *r = &unwinding->tracee->registers;
    /* In perf's order, without the flags and the segments. */
    const uint64_t values[] = {r->rax, r->rbx,        r->rcx,        r->rdx, r->rsi, r->rdi,
                               r->rbp, unwinding->sp, unwinding->ip, r->r8,  r->r9,  r->r10,
                               r->r11, r->r12,        r->r13,        r->r14, r->r15};
    struct sample sample = {.user_stack = {(const uint8_t *)unwinding->words, words * WORD},
                            .user_registers = {PERF_SAMPLE_REGS_ABI_64, 0xff01ff, values}};
    return unwind_stack(unwinding->unwinder, &sample, &(struct address_space){locate, unwinding}, addresses,
                        limit);
}

static bool ends_signal(const struct tracee *tracee, uint64_t address)
{
    uint8_t code[IDIOM_WINDOW];
    return idiom_ends_signal(
        (struct bytes){code, tracee_memory_read(tracee->memory, tracee->tid, address, code, sizeof(code))});
}

/* Moves *WORD on to the next one that holds VALUE, and returns its address; or else UINT64_MAX. */
static uint64_t find_slot(const struct unwinding *unwinding, size_t *word, uint64_t value)
{
    for (; *word < unwinding->word_count; ++*word)
        if (unwinding->words[*word] == value)
            return unwinding->sp + WORD * (*word)++;
    return UINT64_MAX;
}

/*
 * In an epilogue the tables still have registers on the stack that have been popped, and so are not in the
 * copy. Starts again at the caller, which is in the word SLOT, and takes the result if it continues the
 * first.
 */
static size_t unwind_from_caller(struct unwinding from, size_t slot, uint64_t *addresses, size_t count)
{
    from.ip = addresses[1];
    from.sp += WORD * (slot + 1);
    from.words += slot + 1;
    size_t words = from.word_count - slot - 1;
    uint64_t *others = xcalloc(words + 1, sizeof(*others));
    size_t other_count = unwind(&from, words, others, words + 1);
    bool goes_on = other_count >= count && memcmp(addresses + 1, others, (count - 1) * sizeof(*others)) == 0;
    if (goes_on)
        memcpy(addresses + 1, others, other_count * sizeof(*others));
    free(others);
    return goes_on ? other_count + 1 : count;
}

struct shadow_stack callers_find(struct unwinder *unwinder, struct process_images *images,
                                 const struct tracee *tracee, uint64_t *return_slot)
{
    uint64_t sp = tracee->registers.rsp, pair[2];
    const struct address_span *span = address_set_find(&tracee->memory->maps.all, sp);
    size_t size = span ? MIN(span->end - sp, MOST_STACK) : 0;
    struct unwinding unwinding = {unwinder, images, tracee, xmalloc(size + WORD), .ip = tracee->registers.rip,
                                  .sp = sp};
    size_t words = unwinding.word_count =
        tracee_memory_read(tracee->memory, tracee->tid, sp, unwinding.words, size) / WORD;
    uint64_t *addresses = xcalloc(words + 1, sizeof(*addresses));
    size_t count = unwind(&unwinding, words, addresses, words + 1);

    /* The return address is the last word that unwinding one frame needs. */
    size_t word = count < 2 ? 0 : partition_point(i, words, unwind(&unwinding, i + 1, pair, 2) < 2);
    *return_slot = sp + WORD * word;
    if (count >= 2 && word < words)
        count = unwind_from_caller(unwinding, word, addresses, count);
    struct shadow_stack stack = {0};
    for (size_t i = 1; i < count; i++) {
        if (i + 1 < count && ends_signal(tracee, addresses[i])) {
            uint64_t slot = find_slot(&unwinding, &word, addresses[i++]);
            vec_push(&stack.frames, (struct shadow_frame){addresses[i] | CALLER_WAS_INTERRUPTED, slot});
        } else {
            uint64_t slot = find_slot(&unwinding, &word, addresses[i] + 1);
            vec_push(&stack.frames, (struct shadow_frame){addresses[i] + 1, slot});
        }
    }
    for (size_t low = 0, high = stack.frames.count; low + 1 < high; low++, high--)
        SWAP(stack.frames.items[low], stack.frames.items[high - 1]);
    free(addresses);
    free(unwinding.words);
    return stack;
}
#endif
