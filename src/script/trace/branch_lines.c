/* One line for each branch, put together from the cached text of the block it leaves and the one it enters.
 */
#include "script/trace/run_worker.h"

#include "flow/sampler.h"
#include "script/writers.h"

enum {
    HEAD_CHUNKS = 2,
    PART_CHUNKS = 3,
    SLACK = PART_CHUNKS * COPY_CHUNK,
    INDENT_PER_CALL = 4,
};

enum branch_part {
    /* For the branch that ends the block. */
    PART_START,  /* up to the indentation, or without that up to the target */
    PART_SOURCE, /* between the indentation and the target */
    PART_END,    /* after the target */
    PART_LEFT_FUNCTION,
    /* For a branch to the block. */
    PART_TARGET,
    PART_ENTERED_FUNCTION,
    PART_COUNT,
};

struct branch_text {
    uint32_t starts[PART_COUNT + 1];
    uint16_t flags; /* of the branch */
    bool shown;     /* it passes the filters */
    char text[];
};

static void add_function(const struct place *place, struct text *out)
{
    if (place->symbol)
        text_add_symbol(out, place->symbol);
    else
        text_add_hex(out, place->address, 16);
}

/* Runs the writers of the layout's body that come after the target. */
static void add_line_end(struct run_worker *worker, const struct run *run, const struct block *block,
                         struct text *out)
{
    const struct layout *layout = worker->shared->layout;
    struct sample sample =
        flow_branch_sample(worker->shared->plan->machine, layout->event, run->item, block, 0);
    struct line line = printer_line(worker->printer, &sample, run->item->task);
    field_writer *const *writer = layout->body;
    while (*writer == write_flags || *writer == write_callindent || *writer == write_branch_source ||
           *writer == write_branch_target)
        writer++;
    line_write(&line, writer, out);
}

static void render_exit(struct run_worker *worker, const struct run *run, const struct block *block,
                        uint32_t *starts)
{
    field_set fields = worker->shared->layout->fields;
    bool indents = fields & FIELD(CALLINDENT);
    struct text *out = &worker->scratch;
    struct place place = place_in(block->mapping, block_last_address(block));
    if (fields & FIELD(FLAGS))
        add_branch_flags(out, block_branch_flags(block));
    if (indents)
        add_callindent_dso(out, worker->shared->plan, fields, block->mapping);
    starts[PART_SOURCE] = (uint32_t)out->size;
    if (fields & FIELD(IP)) {
        text_add_char(out, ' ');
        run_worker_add_place(worker, &place, out);
    }
    starts[PART_END] = (uint32_t)out->size;
    if (!indents)
        starts[PART_SOURCE] = starts[PART_END];
    add_line_end(worker, run, block, out);
    starts[PART_LEFT_FUNCTION] = (uint32_t)out->size;
    if (indents && (block_branch_flags(block) & BRANCH_FLAG_RETURN))
        add_function(&place, out);
}

static NOINLINE const struct branch_text *render_text(struct run_worker *worker, const struct run *run,
                                                      const struct block *block)
{
    const struct run_printer *shared = worker->shared;
    field_set fields = shared->layout->fields;
    struct text *out = &worker->scratch;
    struct branch_text header = {.flags = (uint16_t)block_branch_flags(block)};
    header.shown = branch_passes(shared->branch_filter, header.flags) &&
                   filter_passes_address(shared->plan->filter, block->mapping, block_last_address(block));
    out->size = 0;
    if (header.shown)
        render_exit(worker, run, block, header.starts);

    struct place entry = place_in(block->mapping, block->address);
    header.starts[PART_TARGET] = (uint32_t)out->size;
    if (fields & FIELD(ADDR)) {
        text_add_string(out, " => ");
        run_worker_add_place(worker, &entry, out);
    }
    header.starts[PART_ENTERED_FUNCTION] = (uint32_t)out->size;
    if (fields & FIELD(CALLINDENT))
        add_function(&entry, out);
    header.starts[PART_COUNT] = (uint32_t)out->size;

    struct branch_text *text = run_worker_alloc(worker, sizeof(*text) + out->size + SLACK);
    *text = header;
    memcpy(text->text, text_string(out), out->size);
    block_set_cached(block, text);
    return text;
}

static ALWAYS_INLINE const struct branch_text *text_of(struct run_worker *worker, const struct run *run,
                                                       const struct block *block)
{
    const struct branch_text *text = block_cached(block);
    return LIKELY(text) ? text : render_text(worker, run, block);
}

/* For a branch with flags of the moment, or whose target is in no block of this run. */
static NOINLINE void print_as_sample(struct run_worker *worker, const struct run *run, size_t index,
                                     struct text *out)
{
    const struct run_printer *shared = worker->shared;
    const struct block *block = step_block(run->steps[index]);
    if (!step_is_branch(run->steps[index]) ||
        !branch_passes(shared->branch_filter, block_branch_flags(block) | run->item->flags))
        return;
    struct sample sample = flow_branch_sample(shared->plan->machine, shared->layout->event, run->item, block,
                                              run_target(run, index));
    sample.call_depth = run->depths ? run->depths[index] : 0;
    if (!filter_passes_address(shared->plan->filter, block->mapping, sample.ip))
        return;
    struct line line = printer_line(worker->printer, &sample, run->item->task);
    text_add(out, worker->head.data, worker->head.size);
    line_write(&line, line.layout->body, out);
}

static ALWAYS_INLINE size_t part_size(const struct branch_text *text, enum branch_part part)
{
    return text->starts[part + 1] - text->starts[part];
}

static ALWAYS_INLINE char *copy_part(char *next, const struct branch_text *text, enum branch_part part,
                                     size_t chunks)
{
    return copy_text(next, text->text + text->starts[part], part_size(text, part), chunks);
}

static ALWAYS_INLINE char *fill_spaces(char *next, size_t count)
{
    static const char spaces[COPY_CHUNK + 1] = "                                ";
    size_t done = 0;
    do {
        copy_chunk(next + done, spaces);
        copy_chunk(next + done + COPY_CHUNK, spaces);
        done += 2 * COPY_CHUNK;
        __asm__ volatile("");
    } while (done < count);
    return next + count;
}

/* The callindent column and what follows it up to the target. ROOM is what the rest of the line may need. */
static ALWAYS_INLINE char *add_indented(struct run_worker *worker, const struct branch_text *from,
                                        const struct branch_text *to, uint32_t depth, size_t room,
                                        struct text *out)
{
    bool calls = from->flags & BRANCH_FLAG_CALL, returns = from->flags & BRANCH_FLAG_RETURN;
    const struct branch_text *named = calls ? to : from;
    enum branch_part name = calls ? PART_ENTERED_FUNCTION : PART_LEFT_FUNCTION;
    /* A return has left the stack already, but lines up with its call. */
    size_t indent = calls || returns ? INDENT_PER_CALL * ((size_t)depth + returns) : 0,
           length = indent + part_size(named, name);
    size_t width = worker->printer->indent_width = callindent_width(worker->printer->indent_width, length);
    char *next = fill_spaces(text_reserve(out, width + room), indent);
    next = copy_part(next, named, name, 2);
    next = fill_spaces(next, width - length);
    return copy_part(next, from, PART_SOURCE, 0);
}

/* A line to print. */
struct shown_branch {
    const struct branch_text *from, *to;
    size_t index;
};

/* The block that RUN's last step went to, if its link tells. */
static const struct block *block_after(const struct run *run)
{
    const struct block *linked = block_link(step_block(run->steps[run->count - 1]), LINK_TAKEN);
    return linked && linked->address == run->item->run.next_address ? linked : NULL;
}

static ALWAYS_INLINE void print_lines(struct run_worker *worker, const struct run *run, bool indents,
                                      struct text *out)
{
    if (UNLIKELY(run->item->flags)) {
        for (size_t i = 0; i < run->count; i++)
            print_as_sample(worker, run, i, out);
        return;
    }
    uint8_t found[RUN_MOST_STEPS];
    const uint8_t *indexes = found;
    size_t count;
    if (worker->shared->branch_filter == UINT32_MAX) {
        count = run_find_branches(run, false, found);
    } else if (!run->calls) {
        count = run_find_branches(run, true, found);
    } else {
        indexes = run->calls;
        count = run->call_count;
    }
    bool ends_with_branch = count && indexes[count - 1] == run->count - 1;

    /* Finding all the texts first lets their cache misses overlap. */
    struct shown_branch branches[RUN_MOST_STEPS], *end = branches;
    for (const uint8_t *index = indexes, *last = indexes + count - ends_with_branch; index < last; index++) {
        const struct branch_text *from = text_of(worker, run, step_block(run->steps[*index]));
        *end = (struct shown_branch){from, block_cached(step_block(run->steps[*index + 1])), *index};
        __builtin_prefetch(end->to);
        end += from->shown;
    }
    const struct block *after = ends_with_branch ? block_after(run) : NULL;
    if (after) {
        const struct branch_text *from = text_of(worker, run, step_block(run->steps[run->count - 1]));
        *end = (struct shown_branch){from, text_of(worker, run, after), run->count - 1};
        end += from->shown;
    }

    const char *head = worker->head.data;
    const size_t head_size = worker->head.size;
    for (const struct shown_branch *branch = branches; branch < end; branch++) {
        const struct branch_text *from = branch->from, *to = branch->to;
        if (UNLIKELY(!to))
            to = text_of(worker, run, step_block(run->steps[branch->index + 1]));
        size_t room = head_size + from->starts[PART_COUNT] + to->starts[PART_COUNT] + SLACK;
        char *next = copy_text(text_reserve(out, room), head, head_size, HEAD_CHUNKS);
        next = copy_part(next, from, PART_START, PART_CHUNKS);
        if (indents) {
            out->size = (size_t)(next - out->data);
            next = add_indented(worker, from, to, run->depths[branch->index], room, out);
        }
        next = copy_part(next, to, PART_TARGET, indents ? 0 : PART_CHUNKS);
        next = copy_part(next, from, PART_END, 1);
        out->size = (size_t)(next - out->data);
    }
    if (ends_with_branch && !after)
        print_as_sample(worker, run, run->count - 1, out);
}

static ALWAYS_INLINE void print_branches(struct run_worker *worker, const struct run *run, struct text *out)
{
    print_lines(worker, run, false, out);
}

static ALWAYS_INLINE void print_calls(struct run_worker *worker, const struct run *run, struct text *out)
{
    print_lines(worker, run, true, out);
}

DEFINE_LINES_PRINTER(branch_lines_printer, print_branches)
DEFINE_LINES_PRINTER(call_lines_printer, print_calls)
