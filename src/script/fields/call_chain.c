/* Call chains: one line for each frame. */
#include "script/frames.h"
#include "script/writers.h"

enum {
    INNER_FRAMES = 4 /* those further out were mostly in the sample before, so their text is at hand */
};

static void add_function(struct text *out, const struct line *line, const struct function_frame *function)
{
    const struct plan *plan = line->printer->plan;
    field_set fields = line->layout->fields;
    text_add_char(out, '\t');
    if (!function->inlined) {
        place_add(out, plan, fields, &function->place);
    } else {
        text_add_hex(out, function->place.address, 16);
        if (fields & FIELD(SYM)) {
            text_add_char(out, ' ');
            text_add_name(out, function->name, 0);
        }
        if (fields & FIELD(SYMOFF)) {
            text_add_string(out, "+0x");
            text_add_hex(out, function->place.offset, 0);
        }
    }
    if ((fields & FIELD(SRCLINE)) && function->source.path) {
        text_add_string(out, "\n  ");
        source_line_add(out, plan, &function->source);
    } else if (fields & FIELD(SRCLINE)) {
        place_add_srcline(out, plan, "\n  ", &function->place);
    }
    text_add_string(out, function->inlined ? " (inlined)\n" : "\n");
}

static ALWAYS_INLINE struct text_key frame_key(const struct line *line, const struct frame *frame)
{
    return line_key(line, frame->with_inlines ? TEXT_INLINE_FRAMES : TEXT_FRAME, frame->cpumode,
                    frame->address);
}

/* Returns true if --stop-bt ends the chain here. */
static NOINLINE bool render_frame(const struct line *line, const struct frame *frame, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t start = out->size, count = frame_functions(plan, line->task, frame, functions);
    if (plan->fields & FIELD(BRSTACKOFF))
        line_visit(line, frame->cpumode, frame->address);
    bool stop = false;
    for (size_t i = 0; i < count && !stop; i++) {
        add_function(out, line, &functions[i]);
        stop = plan->filter->stop_symbols.count && functions[i].name &&
               strmap_get(&plan->filter->stop_symbols, functions[i].name);
    }
    struct text_key key = frame_key(line, frame);
    text_cache_keep(&line->printer->cache, &key, out, start)->flag = stop;
    return stop;
}

/* Copies frames until one is not in the cache, and returns that one; NULL if the chain is complete. */
static const struct frame *copy_frames(const struct line *shared_line, const struct frame *frame,
                                       const struct frame *end, struct text *out)
{
    /* Copies of all that the loop reads, which the compiler would otherwise load again after each store. */
    const struct text_cache cache = shared_line->printer->cache;
    const struct task task = *shared_line->task;
    const struct layout layout = {.kind = shared_line->layout->kind};
    const struct line line = {.layout = &layout, .task = &task};
    for (; frame < end; frame++) {
        struct text_key key = frame_key(&line, frame);
        const struct cached_text *text = text_cache_copy(&cache, &key, out);
        if (UNLIKELY(!text || text->flag))
            return text ? NULL : frame;
    }
    return NULL;
}

void write_call_chain(const struct line *line, struct text *out)
{
    frames_collect(line);
    text_add_char(out, '\n');
    const struct frame *frame = line->printer->frames.items, *end = frame + line->printer->frames.count;
    for (const struct frame *inner = frame; inner < end && inner - frame < INNER_FRAMES; inner++) {
        struct text_key key = frame_key(line, inner);
        text_cache_prefetch(&line->printer->cache, &key);
    }
    while ((frame = copy_frames(line, frame, end, out)) && !render_frame(line, frame, out))
        frame++;
}

void write_inline_lines(const struct line *line, struct text *out)
{
    struct frame frame = {line->sample->ip, line->sample->cpumode, .with_inlines = true};
    struct text_key key = line_key(line, TEXT_INLINE_LINES, frame.cpumode, frame.address);
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t start = out->size, count = frame_functions(line->printer->plan, line->task, &frame, functions);
    for (size_t i = 0; count > 1 && i < count; i++)
        add_function(out, line, &functions[i]);
    text_cache_keep(&line->printer->cache, &key, out, start);
}
