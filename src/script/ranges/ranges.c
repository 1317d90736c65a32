#include "script/ranges/ranges.h"

#include "base/hashmap.h"
#include "script/ranges/listing.h"
#include "session/sampler.h"

#include <inttypes.h>

/* One CPU, or one thread if the CPU is not known. A range may span runs, with those of others in between. */
struct range_track {
    VEC(step_t) open;      /* the steps of a range that has not ended yet */
    struct flow_item item; /* of the last run */
    bool seen;
    bool awaits_sample; /* the open range has ended, and its sample will tell if it is within the limits */
    bool has_start;     /* a sample within the script's limits has told where the next range starts */
    bool shows_break;   /* the latest sample that no step stands for is within them, and was not the first */
};

struct range_view {
    const struct range_options *options;
    struct pipeline *pipeline;
    struct range_lister lister;
    struct step_text_store *store;
    struct step_texts *listings;
    struct event event; /* of the samples that filters judge */
    struct hashmap by_key;
    VEC(struct range_track *) tracks;
    struct text head;           /* the first columns of the line after a range */
    struct flow_item head_item; /* what they were made from */
    const struct image *last_image;
    struct source_line last_source;
    bool has_limits, has_stopped;
    uint64_t sample_count;
};

static struct range_track *track_of(struct range_view *view, int32_t cpu, int32_t tid)
{
    uint64_t key = cpu >= 0 ? (uint32_t)cpu : ~(uint64_t)(uint32_t)tid;
    struct range_track *track = hashmap_get(&view->by_key, key);
    if (!track) {
        track = xcalloc(1, sizeof(*track));
        hashmap_put(&view->by_key, key, track);
        vec_push(&view->tracks, track);
    }
    return track;
}

static void make_head(struct range_view *view, const struct flow_item *item)
{
    struct text *head = &view->head;
    head->size = 0;
    text_add_name(head, item->task->comm, 16);
    text_add_char(head, ' ');
    text_add_signed(head, item->task->pid, 5);
    text_add_char(head, '/');
    text_add_signed(head, item->task->tid, -5);
    text_add_string(head, item->cpu < 0 ? " [-" : " [");
    text_add_zero_padded(head, item->cpu < 0 ? 1 : (uint64_t)item->cpu, item->cpu < 0 ? 3 : 4);
    text_add_string(head, "] ");
    text_add_unsigned(head, item->time / NSEC_PER_SEC, 9);
    text_add_char(head, '.');
    text_add_zero_padded(head, item->time % NSEC_PER_SEC, 9);
    text_add_string(head, "  ");
    view->head_item = *item;
}

/* The script leaves out a source line, or a file without any, that is the same as for the range before. */
static bool repeats_source(struct range_view *view, const struct range_listing *listing,
                           const struct image *image)
{
    const struct source_line *now = &listing->source, *before = &view->last_source;
    bool same =
        now->path ? now->line == before->line && !strcmp(now->path, before->path) : image == view->last_image;
    view->last_image = now->path ? NULL : image;
    view->last_source = *now;
    return same;
}

/*
 * True if SAMPLE, the next that the script would get, is within the limits, and not the first there of its
 * track. It is only looked at, unless it COUNTS.
 */
static bool passes_limits(struct range_view *view, const struct sample *sample, bool counts)
{
    const struct range_limits times = view->options->times, samples = view->options->samples;
    uint64_t index = view->sample_count;
    view->sample_count += counts;
    if (sample->time < times.start)
        return false;
    view->has_stopped |= (times.end && sample->time > times.end) || (samples.end && index > samples.end);
    if (view->has_stopped || index < samples.start)
        return false;
    struct range_track *track = track_of(view, sample->cpu, sample->tid);
    bool had_start = track->has_start;
    track->has_start |= counts;
    return had_start;
}

/* Applies the filters to the range that ends with LAST and goes on at TARGET, and prints what -v adds. */
static bool announce(struct range_view *view, const struct flow_item *item, step_t last, uint64_t target,
                     struct text *out)
{
    const struct range_options *options = view->options;
    struct sample sample = flow_sample(view->pipeline->session->setup.machine, &view->event, item,
                                       step_last_address(last), target);
    if ((options->keep && !options->keep(options->context, &sample, item->task)) ||
        (view->has_limits && !passes_limits(view, &sample, step_is_branch(last))))
        return false;
    if (options->verbose)
        text_printf(out,
                    "Event type: branches\nSample = { cpu: %04d addr: 0x%016" PRIx64
                    " phys_addr: 0x%016x ip: 0x%016" PRIx64 " pid: %d tid: %d period: 1 time: %" PRIu64 " ",
                    sample.cpu, sample.addr, 0, sample.ip, sample.pid, sample.tid, sample.time);
    if (options->verbose && options->has_limits)
        text_printf(out, "index: %" PRIu64, view->sample_count - step_is_branch(last));
    text_add_string(out, options->verbose ? "}\n" : "");
    return true;
}

static void print_range(struct range_view *view, const struct flow_item *item, const step_t *steps,
                        size_t count, uint64_t target, struct text *out)
{
    step_t last = steps[count - 1];
    if ((view->options->keep || view->options->verbose || view->has_limits) &&
        !announce(view, item, last, target, out))
        return;
    const struct range_listing *listing = NULL;
    for (size_t i = 0; i < count; i++) {
        listing = (const void *)step_texts_confirm(view->listings, steps[i],
                                                   step_texts_guess(view->listings, steps[i]));
        size_t start = i && !listing->starts_symbol ? listing->code_start : 0;
        text_add(out, listing->text + start, listing->place_start - start);
    }
    const struct flow_item *known = &view->head_item;
    if (item->task != known->task || item->cpu != known->cpu || item->time != known->time)
        make_head(view, item);
    text_add(out, view->head.data, view->head.size);
    bool brief = view->options->as_script && repeats_source(view, listing, step_block(last)->segment->image);
    text_add(out, listing->text + listing->place_start,
             (brief ? listing->source_start : listing->size) - listing->place_start);
    text_add_char(out, '\n');
}

static void close_track(struct range_view *view, struct range_track *track, uint64_t target, struct text *out)
{
    if (track->open.count)
        print_range(view, &track->item, track->open.items, track->open.count, target, out);
    track->open.count = 0;
    track->awaits_sample = false;
}

static void keep_open(struct range_track *track, const step_t *steps, size_t count)
{
    vec_reserve(&track->open, count);
    memcpy(track->open.items + track->open.count, steps, count * sizeof(*steps));
    track->open.count += count;
}

/* Ends TRACK's range unless RUN continues it, and marks a break in the trace as the script does. */
static void enter_run(struct range_view *view, struct range_track *track, const struct run *run,
                      struct text *out)
{
    const struct flow_item *item = run->item;
    uint64_t start = step_address(run->steps[0]);
    bool continues = track->seen && track->item.run.next_address == start;
    if (!continues || track->awaits_sample || track->item.task->tid != item->task->tid)
        close_track(view, track, 0, out);
    const struct range_options *options = view->options;
    if (options->as_script && !continues) {
        struct sample sample =
            flow_sample(view->pipeline->session->setup.machine, &view->event, item, start, 0);
        if ((!options->keep || options->keep(options->context, &sample, item->task)) &&
            (!view->has_limits || track->shows_break) && track->seen)
            text_printf(out, "CPU%d: CS_ETM_TRACE_ON packet is inserted\n", item->cpu);
    }
    track->item = *item;
    track->seen = true;
}

static void print_run(void *context, const struct run *run, struct text *out)
{
    struct range_view *view = context;
    struct range_track *track = track_of(view, run->item->cpu, run->item->task->tid);
    step_texts_trim(view->listings);
    enter_run(view, track, run, out);
    size_t first = 0;
    for (size_t i = 0; i < run->count; i++) {
        if (!(run->steps[i] & STEP_TAKEN) ||
            (view->has_limits && i + 1 == run->count && !step_is_branch(run->steps[i])))
            continue;
        if (UNLIKELY(track->open.count)) {
            keep_open(track, run->steps, i + 1);
            close_track(view, track, run_target(run, i), out);
        } else {
            print_range(view, run->item, run->steps + first, i + 1 - first, run_target(run, i), out);
        }
        first = i + 1;
    }
    keep_open(track, run->steps + first, run->count - first);
    step_t last = run->steps[run->count - 1];
    bool has_ended = (last & STEP_TAKEN) || run->item->run.next_address != step_end(last);
    track->awaits_sample = has_ended && view->has_limits && track->open.count;
    if (has_ended && !view->has_limits)
        close_track(view, track, run->item->run.next_address, out);
}

/* Takes in a sample that no step stands for, as where tracing starts or the time moves on. */
static void count_event(void *context, const struct record *record, const struct sample *sample,
                        const struct task *task, struct text *out)
{
    struct range_view *view = context;
    struct range_track *track = track_of(view, sample->cpu, sample->tid);
    if (track->awaits_sample && !record) {
        track->item.time = sample->time;
        close_track(view, track, sample->addr, out);
    }
    if (!view->options->keep || view->options->keep(view->options->context, sample, task))
        track->shows_break = passes_limits(view, sample, true);
}

static bool has_stopped(void *context)
{
    const struct range_view *view = context;
    return view->has_stopped;
}

static bool is_crowded(void *context)
{
    const struct range_view *view = context;
    return step_text_store_crowded(view->store);
}

static void forget_listings(void *context)
{
    struct range_view *view = context;
    step_text_store_tidy(view->store);
}

static void free_view(struct range_view *view)
{
    step_text_store_destroy(view->store);
    vec_for_each (track, &view->tracks) {
        vec_free(&(*track)->open);
        free(*track);
    }
    vec_free(&view->tracks);
    hashmap_free(&view->by_key);
    text_free(&view->head);
    disassembler_destroy(view->lister.disassembler);
}

void ranges_configure(const struct range_options *options, struct query *query)
{
    query->itrace = (struct itrace){.given = true, .branches = options->has_limits};
    query->wants_runs = true;
    query->wants_stacks = false;
    /* The numbers and times are those of perf's samples. */
    query->perf_habits |= options->has_limits;
}

struct error *ranges_print(const struct range_options *options, struct pipeline *pipeline,
                           struct warnings *warnings, struct output *output)
{
    if (!pipeline->decoding)
        return error_advise(
            error_new(ERROR_USAGE, "the recording holds no trace, so it has no ranges to show"),
            "record with perf record -e cs_etm// or -e intel_pt//, or with retread capture");
    struct range_view view = {
        .options = options,
        .pipeline = pipeline,
        .lister = {options, disassembler_create(options->syntax, warnings)},
        .store = step_text_store_create(true),
        .has_limits = options->has_limits,
        .event = {.name = "branches",
                  .attr.sample_type =
                      PERF_SAMPLE_IP | PERF_SAMPLE_TID | pipeline->decoding->source->sample_type},
    };
    view.listings = step_text_store_add_thread(view.store, render_listing, &view.lister);
    struct text text = {0};
    if (options->as_script)
        text_add_string(&text, "ARM CoreSight Trace Data Assembler Dump\n");
    output_flush(output, &text);
    struct consumer consumer = {.context = &view,
                                .ordered = true,
                                .sample = view.has_limits ? count_event : NULL,
                                .run = print_run,
                                .crowded = is_crowded,
                                .tidy = forget_listings,
                                .stopped = has_stopped};
    struct error *error = pipeline_run(pipeline, &consumer, output);
    vec_for_each (track, &view.tracks)
        close_track(&view, *track, 0, &text);
    if (options->as_script && !view.has_stopped)
        text_add_string(&text, "End\n");
    output_flush(output, &text);
    text_free(&text);
    free_view(&view);
    return error_first(error, output_error(output));
}
