/* One line for each instruction: the head, then the block's cached text for that instruction. */
#include "script/trace/run_worker.h"

#include "flow/sampler.h"
#include "script/writers.h"

enum {
    HEAD_CHUNKS = 2,
    LINE_CHUNKS = 4,
    SLACK = LINE_CHUNKS * COPY_CHUNK,
    /* How many steps ahead the text is fetched into the processor's cache. */
    PREFETCH_DISTANCE = 6,
};

struct block_lines {
    const char *text; /* the lines, end to end, with slack after them */
    uint32_t size;
    uint32_t count; /* lines; those that the filters hide are empty */
    uint32_t sizes[];
};

static void render_line(struct run_worker *worker, const struct run *run, const struct block *block,
                        uint64_t address, struct bytes code, struct text *out)
{
    const struct plan *plan = worker->shared->plan;
    const struct layout *layout = worker->shared->layout;
    if (filter_looks_at_address(plan->filter) &&
        !filter_passes_address(plan->filter, block->mapping, address))
        return;
    if (layout->inline_lines) {
        struct sample sample = flow_sample(plan->machine, layout->event, run->item, address, 0);
        sample.instruction = code;
        sample.isa = block->isa;
        struct line line = printer_line(worker->printer, &sample, run->item->task);
        line_write(&line, layout->body, out);
        return;
    }
    if (layout->fields & FIELD(IP)) {
        struct place place = place_in(block->mapping, address);
        text_add_char(out, ' ');
        run_worker_add_place(worker, &place, out);
        if (layout->fields & FIELD(SRCLINE))
            place_add_srcline(out, plan, "\n  ", &place);
    }
    add_instruction_fields(out, layout->fields, worker->printer->disassembler, run->item->task,
                           block->mapping, block->isa, code, address);
    text_add_char(out, '\n');
}

static const struct block_lines *render_lines(struct run_worker *worker, const struct run *run,
                                              const struct block *block)
{
    struct text *scratch = &worker->scratch;
    uint32_t sizes[BLOCK_MAX_INSTRUCTIONS];
    size_t offset = 0, start = scratch->size = 0;
    for (unsigned i = 0; i < block->count; i++) {
        struct bytes code = {block_code(block) + offset, block_lengths(block)[i]};
        start = scratch->size;
        render_line(worker, run, block, block->address + offset, code, scratch);
        sizes[i] = (uint32_t)(scratch->size - start);
        offset += code.size;
    }
    size_t size = scratch->size, padded = MAX(start + SLACK, size + COPY_CHUNK),
           table = block->count * sizeof(sizes[0]);
    struct block_lines *lines = run_worker_alloc(worker, sizeof(*lines) + table + padded);
    *lines = (struct block_lines){(char *)lines->sizes + table, (uint32_t)size, block->count};
    memcpy(lines->sizes, sizes, table);
    memcpy((char *)lines->sizes + table, text_string(scratch), size);
    return lines;
}

static const struct block_lines *lines_of(struct run_worker *worker, const struct run *run,
                                          const struct block *block);

/* A block that was cut from another shares that one's text. */
static const struct block_lines *slice_lines(struct run_worker *worker, const struct run *run,
                                             const struct block *block)
{
    const struct block_lines *whole = lines_of(worker, run, block->whole);
    struct block_lines *lines =
        run_worker_alloc(worker, sizeof(*lines) + block->count * sizeof(lines->sizes[0]));
    *lines = (struct block_lines){.text = whole->text, .count = block->count};
    unsigned first = 0;
    for (uint64_t address = block->whole->address; address < block->address; first++) {
        address += block_lengths(block->whole)[first];
        lines->text += whole->sizes[first];
    }
    for (unsigned i = 0; i < block->count; i++)
        lines->size += lines->sizes[i] = whole->sizes[first + i];
    return lines;
}

static NOINLINE const struct block_lines *lines_of(struct run_worker *worker, const struct run *run,
                                                   const struct block *block)
{
    const struct block_lines *lines = block_cached(block);
    if (!lines) {
        lines = block->whole ? slice_lines(worker, run, block) : render_lines(worker, run, block);
        block_set_cached(block, lines);
    }
    return lines;
}

static ALWAYS_INLINE void print_lines(struct run_worker *worker, const struct run *run, struct text *out)
{
    const char *head = worker->head.data;
    const size_t head_size = worker->head.size;
    for (const step_t *step = run->steps, *end = step + run->count; step < end; step++) {
        if (end - step > PREFETCH_DISTANCE) {
            const char *coming = block_cached(step_block(step[PREFETCH_DISTANCE]));
            __builtin_prefetch(coming);
        }
        const struct block_lines *lines = block_cached(step_block(*step));
        if (UNLIKELY(!lines))
            lines = lines_of(worker, run, step_block(*step));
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
