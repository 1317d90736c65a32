/* Call chains: one line for each frame. */
#include "script/frames.h"
#include "script/writers.h"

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

/* Returns true if --stop-bt ends the chain here. */
static NOINLINE bool render_frame(const struct line *line, const struct frame *frame,
                                  const struct text_key *key, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t start = out->size, count = frame_functions(plan, line->task, frame, functions);
    bool stop = false;
    for (size_t i = 0; i < count && !stop; i++) {
        add_function(out, line, &functions[i]);
        stop = plan->filter->stop_symbols.count && functions[i].name &&
               strmap_get(&plan->filter->stop_symbols, functions[i].name);
    }
    text_cache_keep(&line->printer->cache, key, out, start)->flag = stop;
    return stop;
}

static struct text_key frame_key(const struct line *line, const struct frame *frame)
{
    return line_key(line, frame->with_inlines ? TEXT_INLINE_FRAMES : TEXT_FRAME, frame->cpumode,
                    frame->address);
}

void write_call_chain(const struct line *line, struct text *out)
{
    const struct text_cache *cache = &line->printer->cache;
    frames_collect(line);
    text_add_char(out, '\n');
    const struct frame *frames = line->printer->frames.items;
    for (size_t left = line->printer->frames.count, count; left; left -= count, frames += count) {
        struct text_key keys[TEXT_BATCH];
        count = MIN(left, TEXT_BATCH);
        for (size_t i = 0; i < count; i++)
            keys[i] = frame_key(line, &frames[i]);
        text_cache_prefetch(cache, keys, count);
        for (size_t i = 0; i < count; i++) {
            const struct cached_text *text = text_cache_copy(cache, &keys[i], out);
            if (text ? text->flag : render_frame(line, &frames[i], &keys[i], out))
                return;
        }
    }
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
