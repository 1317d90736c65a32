#include "export/exporter.h"

void exporter_init(struct exporter *exporter, const struct plan *plan)
{
    *exporter = (struct exporter){plan, .gates = gates_make(&plan->gates)};
    resolver_init(&exporter->resolver, &plan->resolver);
}

void exporter_free(struct exporter *exporter)
{
    resolver_free(&exporter->resolver);
    gates_free(&exporter->gates);
    text_cache_free(&exporter->cache);
}

/* Returns true if --stop-bt ends the chain here. */
static bool render_frame(const struct exported *row, const struct frame *frame, function_renderer *render,
                         void *context, struct text *out)
{
    struct exporter *exporter = row->exporter;
    struct text_key key =
        text_key_in(row->task, frame->cpumode, frame->address,
                    export_style(row, frame->with_inlines ? EXPORT_INLINE_FRAMES : EXPORT_FRAME));
    const struct cached_text *cached = text_cache_copy(&exporter->cache, &key, out);
    if (cached)
        return cached->flag;
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    size_t start = out->size, count = frame_functions(&exporter->resolver, row->task, frame, functions);
    bool stop = false;
    for (size_t i = 0; i < count && !stop; i++) {
        render(context, row, &functions[i], out);
        stop = filter_ends_chain(exporter->plan->filter, &functions[i]);
    }
    text_cache_keep(&exporter->cache, &key, out, start)->flag = stop;
    return stop;
}

void export_frames(const struct exported *row, function_renderer *render, void *context, struct text *out)
{
    struct resolver *resolver = &row->exporter->resolver;
    resolver->frames.count = 0;
    if (row->layout->has_call_chains)
        resolver_collect_frames(resolver, row->sample, row->task);
    if (!resolver->frames.count)
        vec_push(&resolver->frames, (struct frame){row->sample->ip, row->sample->cpumode,
                                                   resolver->options.inlines == INLINES_IN_TRACES_TOO});
    vec_for_each (frame, &resolver->frames)
        if (render_frame(row, frame, render, context, out))
            break;
}
