/* One line for each instruction: the head, then the block's cached text for that instruction. */
#include "script/trace/run_worker.h"

#include "script/writers.h"
#include "session/sampler.h"

enum {
    HEAD_CHUNKS = 2,
    LINE_CHUNKS = 4,
    SLACK = LINE_CHUNKS * COPY_CHUNK,
    /* How many steps ahead the text is fetched into the processor's cache. */
    PREFETCH_DISTANCE = 6,
};

struct block_lines {
    struct step_text key;
    const char *text; /* the lines, end to end, with slack after them */
    uint32_t size;
    uint32_t count; /* lines; those that the filters hide are empty */
    uint32_t sizes[];
};

static void render_line(struct run_worker *worker, const struct run *run, step_t step, uint64_t address,
                        struct bytes code, struct text *out)
{
    const struct block *block = step_block(step);
    const struct mapping *mapping = step_mapping(step);
    const struct plan *plan = worker->shared->plan;
    const struct layout *layout = worker->shared->layout;
    if (filter_looks_at_address(plan->filter) && !filter_passes_address(plan->filter, mapping, address))
        return;
    if (layout->inline_lines) {
        struct sample sample = flow_sample(plan->machine, layout->event, run->item, address, 0);
        sample.instruction = code;
        sample.isa = block->isa;
        struct line line = printer_line(worker->printer, &sample, run->item->task);
        line_write(&line, line.writers->body, out);
        return;
    }
    if (layout->fields & FIELD(IP)) {
        struct place place = place_in(mapping, address);
        text_add_char(out, ' ');
        run_worker_add_place(worker, &place, out);
        if (layout->fields & FIELD(SRCLINE))
            place_add_srcline(out, plan, "\n  ", &place);
    }
    add_instruction_fields(out, layout->fields, worker->printer->disassembler, run->item->task, mapping,
                           block->isa, code, address);
    text_add_char(out, '\n');
}

static const struct block_lines *render_lines(struct run_worker *worker, const struct run *run, step_t step)
{
    const struct block *block = step_block(step);
    struct text *scratch = &worker->scratch;
    uint32_t sizes[BLOCK_MAX_INSTRUCTIONS];
    size_t offset = 0, start = scratch->size = 0;
    for (unsigned i = 0; i < block->count; i++) {
        struct bytes code = {block_code(block) + offset, block_lengths(block)[i]};
        start = scratch->size;
        render_line(worker, run, step, step_address(step) + offset, code, scratch);
        sizes[i] = (uint32_t)(scratch->size - start);
        offset += code.size;
    }
    size_t size = scratch->size, padded = MAX(start + SLACK, size + COPY_CHUNK),
           table = block->count * sizeof(sizes[0]);
    struct block_lines *lines = run_worker_alloc(worker, sizeof(*lines) + table + padded);
    *lines =
        (struct block_lines){{step_plain(step)}, (char *)lines->sizes + table, (uint32_t)size, block->count};
    memcpy(lines->sizes, sizes, table);
    memcpy((char *)lines->sizes + table, text_string(scratch), size);
    return lines;
}

static const struct block_lines *lines_of(struct run_worker *worker, const struct run *run, step_t step);

/* A block that was cut from another shares that one's text. */
static const struct block_lines *slice_lines(struct run_worker *worker, const struct run *run, step_t step)
{
    const struct block *block = step_block(step);
    const struct block_lines *whole = lines_of(worker, run, step_beside(step, block->whole));
    struct block_lines *lines =
        run_worker_alloc(worker, sizeof(*lines) + block->count * sizeof(lines->sizes[0]));
    *lines = (struct block_lines){{step_plain(step)}, .text = whole->text, .count = block->count};
    unsigned first = 0;
    for (uint64_t address = block->whole->start; address < block->start; first++) {
        address += block_lengths(block->whole)[first];
        lines->text += whole->sizes[first];
    }
    for (unsigned i = 0; i < block->count; i++)
        lines->size += lines->sizes[i] = whole->sizes[first + i];
    return lines;
}

static NOINLINE const struct block_lines *lines_of(struct run_worker *worker, const struct run *run,
                                                   step_t step)
{
    const struct block_lines *lines = (const struct block_lines *)step_texts_find(&worker->texts, step);
    if (!lines) {
        lines = step_block(step)->whole ? slice_lines(worker, run, step) : render_lines(worker, run, step);
        step_texts_keep(&worker->texts, &lines->key);
    }
    return lines;
}

static ALWAYS_INLINE void print_lines(struct run_worker *worker, const struct run *run, struct text *out)
{
    const char *head = worker->head.data;
    const size_t head_size = worker->head.size;
    /* Finding all the texts first lets their cache misses overlap. */
    const struct step_text *guesses[RUN_MOST_STEPS + PREFETCH_DISTANCE];
    const size_t count = run->count;
    const step_t *steps = run->steps;
    const struct step_texts texts = {worker->texts.shared};
    for (size_t i = 0; i < count; i++)
        guesses[i] = step_texts_guess(&texts, steps[i]);
    for (size_t i = 0; i < PREFETCH_DISTANCE; i++) {
        guesses[count + i] = NULL;
        prefetch_text(guesses[i], CACHE_LINE);
    }
    for (size_t i = 0; i < count; i++) {
        prefetch_text(guesses[i + PREFETCH_DISTANCE], CACHE_LINE);
        const struct block_lines *lines = (const struct block_lines *)guesses[i];
        if (UNLIKELY(!step_text_suits(guesses[i], steps[i])))
            lines = lines_of(worker, run, steps[i]);
        const char *text = lines->text;
        char *next = text_reserve(out, lines->size + lines->count * head_size + SLACK);
        for (const uint32_t *size = lines->sizes, *last = size + lines->count; size < last; size++) {
            size_t line_size = *size;
            if (UNLIKELY(!line_size))
                continue;
            next = copy_text(next, head, head_size, HEAD_CHUNKS);
            next = copy_text(next, text, line_size, LINE_CHUNKS);
            text += line_size;
        }
        out->size = (size_t)(next - out->data);
    }
}

DEFINE_LINES_PRINTER(instruction_lines_printer, print_lines)
