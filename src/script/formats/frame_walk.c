#include "script/formats/frame_walk.h"

/* Returns true if --stop-bt ends the chain here. */
static bool render_frame(const struct line *line, const struct frame *frame, function_renderer *render,
                         void *context, struct text *out)
{
    struct printer *printer = line->printer;
    struct text_key key =
        line_key(line, frame->with_inlines ? TEXT_INLINE_FRAMES : TEXT_FRAME, frame->cpumode, frame->address);
    const struct cached_text *cached = text_cache_copy(&printer->cache, &key, out);
    if (cached)
        return cached->flag;
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t start = out->size, count = frame_functions(printer->plan, line->task, frame, functions);
    bool stop = false;
    for (size_t i = 0; i < count && !stop; i++) {
        render(context, line, &functions[i], out);
        stop = functions[i].name && strmap_get(&printer->plan->filter->stop_symbols, functions[i].name);
    }
    text_cache_keep(&printer->cache, &key, out, start)->flag = stop;
    return stop;
}

void walk_frames(const struct line *line, function_renderer *render, void *context, struct text *out)
{
    struct printer *printer = line->printer;
    printer->frames.count = 0;
    if (line->layout->has_call_chains)
        frames_collect(line);
    if (!printer->frames.count)
        vec_push(&printer->frames, (struct frame){line->sample->ip, line->sample->cpumode,
                                                  printer->plan->settings->inlines == INLINES_IN_TRACES_TOO});
    vec_for_each (frame, &printer->frames)
        if (render_frame(line, frame, render, context, out))
            break;
}
