/* One line for each instruction: the head, then the block's cached text for that instruction. */
#include "lines/run_worker.h"

enum {
    HEAD_CHUNKS = 2,
    LINE_CHUNKS = 4,
    LONG_HEAD_CHUNKS = 4,
    LONG_LINE_CHUNKS = 5,
    /* How many steps ahead the text is fetched into the processor's cache. */
    PREFETCH_DISTANCE = 6,
};

struct block_lines {
    struct step_text key;
    uint32_t count;   /* lines; those that the filters hide are empty */
    uint32_t sizes[]; /* and then the lines, end to end, with slack after them */
};

static const char *first_line(const struct block_lines *lines)
{
    return (const char *)(lines->sizes + lines->count);
}

static struct block_lines *lines_in(struct text *out)
{
    return (struct block_lines *)out->data;
}

static void begin_lines(struct text *out, unsigned count)
{
    step_text_begin(out, offsetof(struct block_lines, sizes) + count * sizeof(uint32_t));
    lines_in(out)->count = count;
}

static void render_whole(const struct run_worker *worker, step_t step, struct text *out)
{
    const struct run_printer *shared = worker->shared;
    const struct filter *filter = shared->plan->filter;
    const struct block *block = step_block(step);
    const struct mapping *mapping = step_mapping(step);
    struct sample sample =
        flow_sample(shared->plan->machine, shared->layout->event, worker->item, step_address(step), 0);
    sample.isa = block->isa;
    sample.instruction.data = block_code(block);
    begin_lines(out, block->count);
    for (unsigned i = 0; i < block->count; i++) {
        size_t start = out->size;
        sample.instruction.size = block_lengths(block)[i];
        sample.flags = i + 1 == block->count ? block_branch_flags(block) : 0;
        if (!filter_looks_at_address(filter) || filter_passes_address(filter, mapping, sample.ip))
            shared->format->instruction(worker->state, &sample, worker->item->task, mapping, out);
        lines_in(out)->sizes[i] = (uint32_t)(out->size - start);
        sample.ip += sample.instruction.size;
        sample.instruction.data += sample.instruction.size;
    }
}

/* A block that was cut from another takes its lines from that one. */
static void render_part(const struct run_worker *worker, step_t step, struct text *out)
{
    const struct block *block = step_block(step);
    const struct block_lines *whole =
        (const struct block_lines *)step_texts_get(worker->texts, step_beside(step, block->whole));
    const char *text = first_line(whole);
    unsigned first = 0;
    for (uint64_t address = block->whole->start; address < block->start; first++) {
        address += block_lengths(block->whole)[first];
        text += whole->sizes[first];
    }
    begin_lines(out, block->count);
    size_t size = 0;
    for (unsigned i = 0; i < block->count; i++)
        size += lines_in(out)->sizes[i] = whole->sizes[first + i];
    text_add(out, text, size);
}

void render_instruction_lines(void *context, step_t step, struct text *out)
{
    const struct run_worker *worker = context;
    (step_block(step)->whole ? render_part : render_whole)(worker, step, out);
    ptrdiff_t copied = (worker->shared->format->has_long_lines ? LONG_LINE_CHUNKS : LINE_CHUNKS) * COPY_CHUNK;
    text_fill(out, 0, MAX(copied - lines_in(out)->sizes[step_block(step)->count - 1], COPY_CHUNK));
}

/* How much is copied of each line whatever its length. Both are constants. */
struct line_chunks {
    size_t head, rest;
};

/* Prints the LINES from number FIRST up to END, of which the first lies at TEXT. */
static ALWAYS_INLINE void copy_lines(const struct block_lines *lines, size_t first, size_t end,
                                     const char *text, struct bytes head, struct line_chunks chunks,
                                     struct text *out)
{
    char *next =
        text_reserve(out, lines->key.size + end * head.size + (chunks.head + chunks.rest) * COPY_CHUNK);
    for (const uint32_t *size = lines->sizes + first, *last = lines->sizes + end; size < last; size++) {
        size_t line_size = *size;
        if (UNLIKELY(!line_size))
            continue;
        next = copy_text(next, (const char *)head.data, head.size, chunks.head);
        next = copy_text(next, text, line_size, chunks.rest);
        text += line_size;
    }
    out->size = (size_t)(next - out->data);
}

static ALWAYS_INLINE void print_lines(struct run_worker *worker, const struct run *run,
                                      struct line_chunks chunks, struct text *out)
{
    /* Finding all the texts first lets their cache misses overlap. */
    const struct step_text *guesses[RUN_MOST_STEPS + PREFETCH_DISTANCE];
    const size_t count = run->count;
    const step_t *steps = run->steps;
    const struct step_texts texts = *worker->texts;
    for (size_t i = 0; i < count; i++)
        guesses[i] = step_texts_guess(&texts, steps[i]);
    for (size_t i = 0; i < PREFETCH_DISTANCE; i++) {
        guesses[count + i] = NULL;
        prefetch_text(guesses[i], CACHE_LINE);
    }
    const struct bytes head = run_worker_head(worker);
    size_t i = 0;
    if (run_shows_ipc(worker, run)) {
        const struct block_lines *lines =
            (const void *)step_texts_confirm(worker->texts, steps[i++], guesses[0]);
        copy_lines(lines, 0, 1, first_line(lines), head, chunks, out);
        if (lines->sizes[0])
            worker->shared->format->insert_ipc(out, out->size - lines->sizes[0], run->item->run.ipc);
        copy_lines(lines, 1, lines->count, first_line(lines) + lines->sizes[0], head, chunks, out);
    }
    for (; i < count; i++) {
        prefetch_text(guesses[i + PREFETCH_DISTANCE], CACHE_LINE);
        const struct block_lines *lines =
            (const void *)step_texts_confirm(worker->texts, steps[i], guesses[i]);
        copy_lines(lines, 0, lines->count, first_line(lines), head, chunks, out);
    }
}

static ALWAYS_INLINE void print_short_lines(struct run_worker *worker, const struct run *run,
                                            struct text *out)
{
    print_lines(worker, run, (struct line_chunks){HEAD_CHUNKS, LINE_CHUNKS}, out);
}

static ALWAYS_INLINE void print_long_lines(struct run_worker *worker, const struct run *run, struct text *out)
{
    print_lines(worker, run, (struct line_chunks){LONG_HEAD_CHUNKS, LONG_LINE_CHUNKS}, out);
}

DEFINE_LINES_PRINTER(instruction_lines_printer, print_short_lines)
DEFINE_LINES_PRINTER(long_instruction_lines_printer, print_long_lines)
