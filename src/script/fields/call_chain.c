/* Call chains: one line for each frame. */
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
    size_t start = out->size, count = frame_functions(&line->printer->resolver, line->task, frame, functions);
    if (plan->fields & FIELD(BRSTACKOFF))
        line_visit(line, frame->cpumode, frame->address);
    bool stop = false;
    for (size_t i = 0; i < count && !stop; i++) {
        add_function(out, line, &functions[i]);
        stop = filter_ends_chain(plan->filter, &functions[i]);
    }
    struct text_key key = frame_key(line, frame);
    text_cache_keep(&line->printer->cache, &key, out, start)->flag = stop;
    return stop;
}

/* Returns true if --stop-bt ends the chain here. */
static ALWAYS_INLINE bool add_frame(const struct line *line, const struct frame *frame, struct text *out)
{
    struct text_key key = frame_key(line, frame);
    const struct cached_text *text = text_cache_copy(&line->printer->cache, &key, out);
    return LIKELY(text) ? text->flag : render_frame(line, frame, out);
}

/* How many of the outermost of the COUNT FRAMES are also those of CHAIN. */
static size_t count_shared_frames(const struct remembered_chain *chain, const struct frame *frames,
                                  size_t count)
{
    size_t shared = 0;
    for (size_t most = MIN(count, chain->frames.count); shared < most; shared++) {
        const struct frame *old = &chain->frames.items[shared].frame, *new = &frames[count - 1 - shared];
        if (old->address != new->address || old->cpumode != new->cpumode ||
            old->with_inlines != new->with_inlines)
            break;
    }
    return shared;
}

/* Keeps the text of a whole chain, of which CHAIN already has all but the first NEW_SIZE bytes. */
static void remember_text(struct remembered_chain *chain, const char *text, size_t size, size_t new_size)
{
    if (UNLIKELY(size > chain->capacity)) {
        free(chain->text);
        chain->text = xmalloc(chain->capacity = size * 2);
        new_size = size;
    }
    if (new_size)
        memcpy(chain->text + chain->capacity - size, text, new_size);
}

void line_expect_call_chain(const struct line *line)
{
    struct text_key key = frame_key(line, &(struct frame){line->sample->ip, line->sample->cpumode});
    text_cache_prefetch_slot(&line->printer->cache, &key);
}

void write_call_chain(const struct line *line, struct text *out)
{
    struct printer *printer = line->printer;
    resolver_collect_frames(&printer->resolver, line->sample, line->task);
    text_add_char(out, '\n');
    const struct frame *frames = printer->resolver.frames.items;
    size_t count = printer->resolver.frames.count;
    struct remembered_chain *chain = &printer->chains[(uint32_t)line->sample->tid % REMEMBERED_CHAINS];
    bool same_thread = chain->task == line->task && chain->layout == line->layout;
    size_t shared = same_thread ? count_shared_frames(chain, frames, count) : 0;
    for (size_t i = 0; i < count - shared; i++) {
        struct text_key key = frame_key(line, &frames[i]);
        text_cache_prefetch(&printer->cache, &key);
    }

    chain->task = line->task;
    chain->layout = line->layout;
    chain->frames.count = shared;
    vec_reserve(&chain->frames, count - shared);
    struct remembered_frame *kept = chain->frames.items;
    size_t start = out->size;
    for (size_t i = 0; i < count - shared; i++) {
        kept[count - 1 - i] = (struct remembered_frame){frames[i], out->size};
        if (UNLIKELY(add_frame(line, &frames[i], out)))
            return;
    }
    size_t new_size = out->size - start;
    if (shared)
        text_add(out, chain->text + chain->capacity - kept[shared - 1].size, kept[shared - 1].size);
    /* So far each new frame has had its place in OUT for a size. */
    for (size_t i = shared; i < count; i++)
        kept[i].size = out->size - kept[i].size;
    chain->frames.count = count;
    remember_text(chain, out->data + start, out->size - start, new_size);
}

void write_inline_lines(const struct line *line, struct text *out)
{
    struct frame frame = {line->sample->ip, line->sample->cpumode, .with_inlines = true};
    struct text_key key = line_key(line, TEXT_INLINE_LINES, frame.cpumode, frame.address);
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t start = out->size,
           count = frame_functions(&line->printer->resolver, line->task, &frame, functions);
    for (size_t i = 0; count > 1 && i < count; i++)
        add_function(out, line, &functions[i]);
    text_cache_keep(&line->printer->cache, &key, out, start);
}
