/* One line for each branch, put together from the cached text of the block it leaves and the one it enters.
 */
#include "lines/run_worker.h"
#include "script/trace/run_format.h"
#include "script/writers.h"
#include "session/sampler.h"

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
    struct step_text key;
    uint32_t starts[PART_COUNT + 1];
    uint16_t flags; /* of the branch */
    bool shown;     /* it passes the filters */
    char text[];
};

static void add_function(const struct plan *plan, struct place place, struct text *out)
{
    place = plan_function(plan, place);
    if (place.symbol)
        text_add_symbol(out, place.symbol);
    else
        text_add_hex(out, place.address, 16);
}

/* Runs the writers of the layout's body that come after the target. */
static void add_line_end(const struct run_worker *worker, step_t step, struct text *out)
{
    const struct layout *layout = worker->shared->layout;
    struct sample sample =
        flow_branch_sample(worker->shared->plan->machine, layout->event, worker->item, step, 0);
    struct line line = printer_line(worker->state, &sample, worker->item->task);
    field_writer *const *writer = line.writers->body;
    while (*writer == write_flags || *writer == write_callindent || *writer == write_branch_source ||
           *writer == write_branch_target)
        writer++;
    line_write(&line, writer, out);
}

static struct branch_text *text_in(struct text *out)
{
    return (struct branch_text *)out->data;
}

static void begin_part(struct text *out, enum branch_part part)
{
    text_in(out)->starts[part] = (uint32_t)(out->size - offsetof(struct branch_text, text));
}

static void render_exit(const struct run_worker *worker, step_t step, struct text *out)
{
    const struct block *block = step_block(step);
    field_set fields = worker->shared->layout->fields;
    bool indents = fields & FIELD(CALLINDENT);
    bool names_function = indents && (block_branch_flags(block) & BRANCH_FLAG_RETURN);
    struct place place = {0};
    if ((fields & FIELD(IP)) || names_function)
        place = place_in(step_mapping(step), step_last_address(step));
    if (fields & FIELD(FLAGS))
        add_branch_flags(out, block_branch_flags(block));
    if (indents)
        add_callindent_dso(out, worker->shared->plan, fields, step_mapping(step));
    begin_part(out, PART_SOURCE);
    if (fields & FIELD(IP)) {
        text_add_char(out, ' ');
        printer_add_place(worker->state, fields, &place, out);
    }
    if (!indents)
        begin_part(out, PART_SOURCE);
    begin_part(out, PART_END);
    add_line_end(worker, step, out);
    begin_part(out, PART_LEFT_FUNCTION);
    if (names_function)
        add_function(worker->shared->plan, place, out);
}

void render_branch_text(void *context, step_t step, struct text *out)
{
    const struct run_worker *worker = context;
    const struct run_printer *shared = worker->shared;
    field_set fields = shared->layout->fields;
    step_text_begin(out, offsetof(struct branch_text, text));
    text_in(out)->flags = (uint16_t)block_branch_flags(step_block(step));
    text_in(out)->shown =
        branch_passes(shared->branch_filter, text_in(out)->flags) &&
        filter_passes_address(shared->plan->filter, step_mapping(step), step_last_address(step));
    if (text_in(out)->shown)
        render_exit(worker, step, out);

    struct place entry = place_in(step_mapping(step), step_address(step));
    begin_part(out, PART_TARGET);
    if (fields & FIELD(ADDR)) {
        text_add_string(out, " => ");
        printer_add_place(worker->state, fields, &entry, out);
    }
    begin_part(out, PART_ENTERED_FUNCTION);
    if (fields & FIELD(CALLINDENT))
        add_function(shared->plan, entry, out);
    begin_part(out, PART_COUNT);
    text_fill(out, 0, SLACK);
}

/* The depth after RUN's last step, if that is a call or a return. */
static uint32_t last_depth(const struct run *run)
{
    return run->call_count ? run->depths[run->call_count - 1] : 0;
}

/* For the branch that ends RUN, if the block at its target is not known. */
static NOINLINE void print_as_sample(struct run_worker *worker, const struct run *run, struct text *out)
{
    const struct run_printer *shared = worker->shared;
    size_t index = run->count - 1;
    step_t step = run->steps[index];
    if (!branch_passes(shared->branch_filter, block_branch_flags(step_block(step))))
        return;
    struct sample sample = flow_branch_sample(shared->plan->machine, shared->layout->event, run->item, step,
                                              run_target(run, index));
    sample.call_depth = last_depth(run);
    if (!index)
        sample_set_ipc(&sample, run->item->run.ipc);
    if (!filter_passes_address(shared->plan->filter, step_mapping(step), sample.ip))
        return;
    struct line line = printer_line(worker->state, &sample, run->item->task);
    struct bytes head = run_worker_head(worker);
    text_add(out, head.data, head.size);
    line_write(&line, line.writers->body, out);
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
static ALWAYS_INLINE char *add_indented(struct printer *printer, const struct branch_text *from,
                                        const struct branch_text *to, uint32_t depth, size_t room,
                                        struct text *out)
{
    bool calls = from->flags & BRANCH_FLAG_CALL, returns = from->flags & BRANCH_FLAG_RETURN;
    const struct branch_text *named = calls ? to : from;
    enum branch_part name = calls ? PART_ENTERED_FUNCTION : PART_LEFT_FUNCTION;
    /* A return has left the stack already, but lines up with its call. */
    size_t indent = calls || returns ? INDENT_PER_CALL * ((size_t)depth + returns) : 0,
           length = indent + part_size(named, name);
    size_t width = printer->indent_width = callindent_width(printer->indent_width, length);
    char *next = fill_spaces(text_reserve(out, width + room), indent);
    next = copy_part(next, named, name, 2);
    next = fill_spaces(next, width - length);
    return copy_part(next, from, PART_SOURCE, 0);
}

/* A line to print. */
struct shown_branch {
    const struct step_text *from, *to; /* guesses */
    step_t target;
    uint32_t index, depth;
};

/* Where RUN's last step went, if its link tells; or 0. */
static step_t step_after(const struct run *run)
{
    step_t linked = step_link(run->steps[run->count - 1], LINK_TAKEN);
    return linked && step_address(linked) == run->item->run.next_address ? linked : 0;
}

static ALWAYS_INLINE void print_lines(struct run_worker *worker, const struct run *run, bool indents,
                                      struct text *out)
{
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
    if (!count)
        return;
    bool ends_with_branch = indexes[count - 1] == run->count - 1;

    struct shown_branch branches[RUN_MOST_STEPS], *end = branches;
    const step_t *steps = run->steps;
    const size_t call_count = run->calls ? run->call_count : 0;
    bool skips_returns = !(worker->shared->branch_filter & BRANCH_FLAG_RETURN);
    for (size_t i = 0, call = 0; i < count - ends_with_branch; i++) {
        end->index = indexes[i];
        /* Only calls and returns are indented, so other branches need no depth. */
        if (indents)
            end->depth = call < call_count && run->calls[call] == indexes[i] ? run->depths[call++] : 0;
        end->target = steps[indexes[i] + 1];
        end += !skips_returns || step_block(steps[indexes[i]])->kind != INSN_RETURN;
    }
    step_t after = ends_with_branch ? step_after(run) : 0;
    if (after)
        *end++ = (struct shown_branch){
            .target = after, .index = (uint32_t)run->count - 1, .depth = last_depth(run)};

    /* Asking for all the texts first lets their cache misses overlap. */
    const struct step_texts texts = *worker->texts;
    for (struct shown_branch *branch = branches; branch < end; branch++) {
        prefetch_text(branch->from = step_texts_guess(&texts, steps[branch->index]), CACHE_LINE);
        prefetch_text(branch->to = step_texts_guess(&texts, branch->target), 2 * CACHE_LINE);
    }

    const struct bytes head = end > branches ? run_worker_head(worker) : (struct bytes){0};
    const size_t index_with_ipc = run_shows_ipc(worker, run) ? 0 : SIZE_MAX;
    for (const struct shown_branch *branch = branches; branch < end; branch++) {
        const struct branch_text *from =
            (const void *)step_texts_confirm(worker->texts, steps[branch->index], branch->from);
        if (UNLIKELY(!from->shown))
            continue;
        const struct branch_text *to =
            (const void *)step_texts_confirm(worker->texts, branch->target, branch->to);
        size_t room = head.size + from->starts[PART_COUNT] + to->starts[PART_COUNT] + SLACK;
        char *next = copy_text(text_reserve(out, room), (const char *)head.data, head.size, HEAD_CHUNKS);
        next = copy_part(next, from, PART_START, PART_CHUNKS);
        if (indents) {
            out->size = (size_t)(next - out->data);
            next = add_indented(worker->state, from, to, branch->depth, room, out);
        }
        next = copy_part(next, to, PART_TARGET, indents ? 0 : PART_CHUNKS);
        if (UNLIKELY(branch->index == index_with_ipc)) {
            out->size = (size_t)(next - out->data);
            add_ipc(out, run->item->run.ipc);
            next = text_reserve(out, room);
        }
        next = copy_part(next, from, PART_END, 1);
        out->size = (size_t)(next - out->data);
    }
    if (ends_with_branch && !after)
        print_as_sample(worker, run, out);
}

static ALWAYS_INLINE void print_branches(struct run_worker *worker, const struct run *run, struct text *out)
{
    print_lines(worker, run, false, out);
}

static ALWAYS_INLINE void print_calls(struct run_worker *worker, const struct run *run, struct text *out)
{
    print_lines(worker, run, true, out);
}

static lines_printer *branch_lines_printer(void), *call_lines_printer(void);
DEFINE_LINES_PRINTER(branch_lines_printer, print_branches)
DEFINE_LINES_PRINTER(call_lines_printer, print_calls)

lines_printer *choose_branch_printer(const struct layout *layout)
{
    return layout->fields & FIELD(CALLINDENT) ? call_lines_printer() : branch_lines_printer();
}
