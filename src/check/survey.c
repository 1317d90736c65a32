#include "check/survey.h"

#include "resolve/resolver.h"

#include <limits.h>

enum block_naming {
    BLOCK_NOT_SEEN,
    BLOCK_NAMED,
    BLOCK_UNNAMED,
};

struct surveyor {
    const struct survey_options *options;
    struct survey *survey;
    const struct machine *machine;
    struct resolver resolver;
    const struct task *last_task;
    struct strmap causes; /* one more than the index of each, by its text */
    struct text scratch;
    VEC(uint8_t) namings; /* enum block_naming, by the ID of the block */
};

static struct image_use *use_of(struct survey *survey, struct image *image)
{
    vec_reach(&survey->images, image_index(image));
    struct image_use *use = &survey->images.items[image_index(image)];
    use->image = image;
    return use;
}

static const struct symbol *touch(struct surveyor *surveyor, const struct mapping *mapping, uint64_t address)
{
    if (!mapping)
        return NULL;
    struct image_use *use = use_of(surveyor->survey, mapping->image);
    if (surveyor->options->wants_positions)
        hashmap_put(&use->positions, mapping_position(mapping, address), use);
    return image_symbol_at(mapping->image, mapping_position(mapping, address));
}

static void touch_address(struct surveyor *surveyor, const struct task *task, uint8_t cpumode,
                          uint64_t address)
{
    if (address)
        touch(surveyor, mapping_anywhere(surveyor->machine, task, cpumode, address), address);
}

/* Tracepoints, text pokes and calls out of modules are printed with the kernel's names. */
static void touch_kernel(struct surveyor *surveyor)
{
    struct image *kernel = image_store_find_kernel(surveyor->options->pipeline.session.images);
    if (kernel)
        image_symbol_at(use_of(surveyor->survey, kernel)->image, 0);
}

static void see_activity(struct surveyor *surveyor, const struct task *task, uint64_t time)
{
    struct survey *survey = surveyor->survey;
    if (time && time != UINT64_MAX) {
        survey->first_time = survey->first_time ? MIN(survey->first_time, time) : time;
        survey->last_time = MAX(survey->last_time, time);
    }
    if (task != surveyor->last_task) {
        surveyor->last_task = task;
        hashmap_put(&survey->threads, (uint32_t)task->tid, survey);
        hashmap_put(&survey->processes, (uint32_t)task->pid, survey);
    }
}

static void touch_stacks(struct surveyor *surveyor, const struct sample *sample, const struct task *task)
{
    resolver_collect_frames(&surveyor->resolver, sample, task);
    vec_for_each (frame, &surveyor->resolver.frames)
        touch(surveyor, task_mapping(task, frame->cpumode, frame->address), frame->address);
    for (size_t i = 0; i < sample->branch_count; i++) {
        /* What ran between the branches is read from the code. */
        uint64_t target = sample->branches[i].to;
        const struct mapping *mapping =
            target ? mapping_anywhere(surveyor->machine, task, sample->cpumode, target) : NULL;
        if (mapping)
            mapping_read(mapping, target, (uint8_t[1]){0}, 1);
        touch(surveyor, mapping, target);
        touch_address(surveyor, task, sample->cpumode, sample->branches[i].from);
    }
}

static void count_sample(struct survey *survey, const struct sample *sample, const struct mapping *mapping,
                         bool named)
{
    if (!(sample->event->attr.sample_type & PERF_SAMPLE_IP))
        return;
    survey->samples++;
    survey->unmapped_samples += !mapping;
    survey->unnamed_samples += mapping && !named;
    if (mapping) {
        struct image_use *use = use_of(survey, mapping->image);
        use->samples++;
        use->unnamed_samples += !named;
    }
}

static void see_sample(void *worker, const struct record *record, const struct sample *sample,
                       const struct task *task, struct text *out UNUSED)
{
    struct surveyor *surveyor = worker;
    const struct mapping *mapping = task_mapping(task, sample->cpumode, sample->ip);
    const struct symbol *symbol = touch(surveyor, mapping, sample->ip);
    surveyor->survey->instructions += !record && !surveyor->survey->trace_has_flow;
    if (record)
        surveyor->survey->event_samples.items[sample->event->index]++;
    if (record || !surveyor->survey->trace_has_flow)
        count_sample(surveyor->survey, sample, mapping, symbol != NULL);
    see_activity(surveyor, task, sample->time);
    touch_address(surveyor, task, sample->cpumode, sample->addr);
    touch_stacks(surveyor, sample, task);
    if (sample->event->attr.type == PERF_TYPE_TRACEPOINT || (mapping && mapping->kernel))
        touch_kernel(surveyor);
}

static enum block_naming touch_block(struct surveyor *surveyor, step_t step)
{
    const struct mapping *mapping = step_mapping(step);
    if (mapping->kernel)
        touch_kernel(surveyor);
    touch(surveyor, mapping, step_last_address(step));
    return touch(surveyor, mapping, step_address(step)) ? BLOCK_NAMED : BLOCK_UNNAMED;
}

static void see_run(void *worker, const struct run *run, struct text *out UNUSED)
{
    struct surveyor *surveyor = worker;
    if (run->count)
        see_activity(surveyor, run->item->task, run->item->time);
    for (size_t i = 0; i < run->count; i++) {
        const struct block *block = step_block(run->steps[i]);
        vec_reach(&surveyor->namings, step_block_id(run->steps[i]));
        uint8_t *naming = &surveyor->namings.items[step_block_id(run->steps[i])];
        if (UNLIKELY(*naming == BLOCK_NOT_SEEN))
            *naming = (uint8_t)touch_block(surveyor, run->steps[i]);
        struct image_use *use = &surveyor->survey->images.items[image_index(block->segment->image)];
        use->instructions += block->count;
        use->unnamed_instructions += *naming == BLOCK_UNNAMED ? block->count : 0;
        surveyor->survey->instructions += block->count;
    }
}

/* The decoder knows only that it found no code; the image knows why. */
static struct warning explain_gap(struct surveyor *surveyor, const struct flow_item *item)
{
    const struct flow_event *event = item->event;
    const struct mapping *mapping =
        event->from && item->task ? machine_mapping(surveyor->machine, item->task, event->from) : NULL;
    touch(surveyor, mapping, event->from);
    if (mapping)
        use_of(surveyor->survey, mapping->image)->gaps++;
    if (mapping && event->reason->kind == GAP_NO_CODE && image_code_problem(mapping->image))
        return *image_code_problem(mapping->image);
    text_printf(&surveyor->scratch, "%s: %s", gap_perf_message(event->reason), event->reason->cause);
    return (struct warning){WARNING_TRACE_GAPS, text_string(&surveyor->scratch), event->reason->remedy};
}

static void see_gap(void *worker, const struct flow_item *item, struct text *out UNUSED)
{
    struct surveyor *surveyor = worker;
    struct survey *survey = surveyor->survey;
    surveyor->scratch.size = 0;
    struct warning problem = explain_gap(surveyor, item);
    uintptr_t number = (uintptr_t)strmap_get(&surveyor->causes, problem.cause);
    if (!number) {
        problem.cause = arena_strdup(&survey->arena, problem.cause);
        vec_push(&survey->gap_causes, (struct gap_cause){problem});
        number = survey->gap_causes.count;
        strmap_put(&surveyor->causes, problem.cause, (void *)number);
    }
    struct gap_cause *cause = &survey->gap_causes.items[number - 1];
    cause->count++;
    survey->gap_count++;
    survey->lost_gaps += item->event->reason->kind == GAP_LOST;
    if (item->task && item->task->tid != -1)
        see_activity(surveyor, item->task, item->time);
    if (cause->listed.count < surveyor->options->gaps_listed)
        vec_push(&cause->listed,
                 (struct gap){item->time, item->event->from, item->cpu, item->task ? item->task->tid : -1,
                              arena_strdup(&survey->arena, item->task ? item->task->comm : "")});
}

/* Counts on the caller's thread, in fields that the worker leaves alone. */
static bool admit(void *context, const struct record *record)
{
    struct survey *survey = ((struct surveyor *)context)->survey;
    survey->record_count += !record->counter.repeat;
    if (record->type == PERF_RECORD_THROTTLE)
        survey->throttles++;
    else if (record->type == PERF_RECORD_AUX)
        survey->truncated_buffers += (record_aux(record).flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    else if (record->type == PERF_RECORD_AUXTRACE_INFO)
        survey->trace_type = record_auxtrace_info(record).type;
    else if (record->type == PERF_RECORD_AUXTRACE)
        survey->trace_size += record->payload.size;
    return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_TEXT_POKE ||
           record->type == PERF_RECORD_READ;
}

static void see_note(struct surveyor *surveyor, struct capture_note note, const struct task *task)
{
    struct survey *survey = surveyor->survey;
    struct death death = {note.pid};
    if (note_fatal_signal(note, &death.signal)) {
        const struct mapping *mapping = task_mapping(task, PERF_RECORD_MISC_USER, death.signal.ip);
        touch(surveyor, mapping, death.signal.ip);
        const struct symbol *function =
            mapping ? mapping_function(mapping, death.signal.ip, &death.offset) : NULL;
        death.function = function ? arena_strdup(&survey->arena, symbol_name(function)) : NULL;
        death.comm = arena_strdup(&survey->arena, task->comm);
        vec_push(&survey->deaths, death);
    }
    while ((note.kind == NOTE_CALLERS || note.kind == NOTE_MORE_CALLERS) && reader_left(&note.words))
        touch_address(surveyor, task, PERF_RECORD_MISC_USER,
                      (read_u64(&note.words) & ~CALLER_WAS_INTERRUPTED) - 1);
}

static void see_record(void *worker, const struct record *record, const struct sample *identity UNUSED,
                       const struct task *task, struct text *out UNUSED)
{
    struct capture_note note;
    if (record_capture_note(record, &note))
        see_note(worker, note, task);
    else if (record->type == PERF_RECORD_TEXT_POKE &&
             (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        touch_address(worker, task, PERF_RECORD_MISC_KERNEL, record_text_poke(record).address);
}

static struct error *open_pipeline(const struct survey_options *given, struct survey *survey,
                                   struct pipeline *pipeline)
{
    struct pipeline_options options = given->pipeline;
    options.query.wants_runs = options.query.only_counts = options.query.keeps_branch_samples = true;
    /* Runs take the place of most branch samples; those that remain show where a trace begins and ends. */
    options.query.itrace =
        (struct itrace){.given = true, .branches = true, .pebs = true, .errors = true, .every_error = true};
    options.query.flowless_itrace =
        (struct itrace){ITRACE_EVERY_INSTRUCTION, .errors = true, .every_error = true};
    survey->trace_error = pipeline_init(pipeline, &options);
    if (!survey->trace_error)
        return NULL;
    pipeline_free(pipeline);
    options.query.itrace.disabled = true;
    return pipeline_init(pipeline, &options);
}

struct error *survey_run(const struct survey_options *options, struct survey *survey)
{
    const struct recording *recording = options->pipeline.session.recording;
    *survey = (struct survey){0};
    while (survey->event_samples.count < recording_event_count(recording))
        vec_push(&survey->event_samples, 0);
    CLEANUP(pipeline_free) struct pipeline pipeline = {0};
    struct error *error = open_pipeline(options, survey, &pipeline);
    if (error)
        return error;

    survey->trace_in_samples = pipeline.decoding && !recording_has_aux_trace(recording);
    survey->trace_has_flow = decoding_has_flow(pipeline.decoding);
    if (survey->trace_in_samples)
        survey->trace_type = AUXTRACE_INTEL_BTS;
    struct surveyor surveyor = {options, survey, pipeline.session->setup.machine};
    resolver_init(&surveyor.resolver, &(struct resolver_options){recording, .max_stack = UINT_MAX});
    struct consumer consumer = {
        .context = &surveyor,
        .ordered = true,
        .admit = admit,
        .record = see_record,
        .sample = see_sample,
        .run = see_run,
        .error = see_gap,
    };
    error = pipeline_run(&pipeline, &consumer, NULL);
    strmap_free(&surveyor.causes);
    text_free(&surveyor.scratch);
    vec_free(&surveyor.namings);
    resolver_free(&surveyor.resolver);
    return error;
}

void survey_free(struct survey *survey)
{
    vec_for_each (use, &survey->images)
        hashmap_free(&use->positions);
    vec_for_each (cause, &survey->gap_causes)
        vec_free(&cause->listed);
    vec_free(&survey->deaths);
    vec_free(&survey->images);
    vec_free(&survey->gap_causes);
    vec_free(&survey->event_samples);
    hashmap_free(&survey->threads);
    hashmap_free(&survey->processes);
    error_free(survey->trace_error);
    arena_free(&survey->arena);
}
