#include "profile/count.h"

#include "decode/branch_stack/branch_stack.h"
#include "perfdata/records.h"
#include "profile/block_counts.h"
#include "resolve/place.h"

struct profile_counter {
    struct sample_counter samples;
    const struct filter *filter;
    struct block_counts blocks;
};

static struct function_offset locate_branch_end(const struct sample_counter *counter,
                                                const struct sample *sample, const struct task *task,
                                                uint64_t address)
{
    return profile_locate(counter->profile, task,
                          mapping_anywhere(counter->machine, task, sample->cpumode, address), address);
}

static void count_lbr_range(struct profile *profile, struct function_offset first,
                            struct function_offset last, const struct branch_entry *branch)
{
    /* Anything else means that an interrupt or a filter hid a branch between the two. */
    if (first.function != last.function || first.offset > last.offset)
        return;
    struct lbr_range *lbr_range = profile_lbr_range(profile, first, last.offset);
    lbr_range->count++;
    if (branch->flags & BRANCH_NOT_TAKEN)
        lbr_range->not_taken++;
    else
        lbr_range->predicted += !!(branch->flags & BRANCH_PREDICTED);
    if (branch_cycles(branch)) {
        lbr_range->timed++;
        lbr_range->cycles += branch_cycles(branch);
        profile->has_cycles = true;
    }
}

static void count_branch_stack(const struct sample_counter *counter, const struct sample *sample,
                               const struct task *task)
{
    uint64_t filter = sample->event->attr.branch_sample_type;
    if (filter & PERF_SAMPLE_BRANCH_CALL_STACK)
        return;
    bool complete = !filter || (filter & PERF_SAMPLE_BRANCH_ANY);
    struct profile *profile = counter->profile;
    profile->has_branch_stacks = true;
    struct function_offset entered = {0};
    for (size_t i = sample->branch_count; i--;) {
        const struct branch_entry *branch = &sample->branches[i];
        struct function_offset from = locate_branch_end(counter, sample, task, branch->from);
        if (from.function) {
            struct site *site = profile_site(profile, from);
            site->predicted += !!(branch->flags & BRANCH_PREDICTED);
            site->mispredicted += !!(branch->flags & BRANCH_MISPREDICTED);
            count_lbr_range(profile, entered, from, branch);
        }
        if (complete)
            entered = locate_branch_end(counter, sample, task, branch_sequel(counter->machine, task, branch));
    }
}

static bool admit_record(void *context, const struct record *record)
{
    const struct profile_counter *counter = context;
    if (record->type == PERF_RECORD_LOST_SAMPLES && counter->samples.paths)
        counter->samples.profile->paths->lost_samples += record_lost(record).count;
    return record->type == PERF_RECORD_SAMPLE;
}

static void count_gap(void *worker, const struct flow_item *item, UNUSED struct text *out)
{
    path_counter_gap(((struct profile_counter *)worker)->samples.paths, item);
}

void count_sample(const struct sample_counter *counter, const struct sample *sample, const struct task *task,
                  bool is_recorded)
{
    if (counter->paths)
        path_counter_sample(counter->paths, sample, task);
    if (counter->paths && !filter_passes_task(counter->narrowing, task))
        return;
    const struct mapping *mapping =
        counter->only_paths ? NULL : task_mapping(task, sample->cpumode, sample->ip);
    struct function_offset place = profile_locate(counter->profile, task, mapping, sample->ip);
    struct site *site = profile_add_hits(
        counter->profile, place,
        (struct hits){.samples = 1, .period = sample->period, .event = sample->event->index});
    if (site && sample->isa)
        site->isa = sample->isa;
    if (is_recorded && sample->branch_count && !counter->only_paths)
        count_branch_stack(counter, sample, task);
}

static void take_sample(void *worker, const struct record *record, const struct sample *sample,
                        const struct task *task, UNUSED struct text *out)
{
    const struct profile_counter *counter = worker;
    if (!counter->filter->selective || filter_selects(counter->filter, sample, task))
        count_sample(&counter->samples, sample, task, record);
}

static void count_run(void *worker, const struct run *run, UNUSED struct text *out)
{
    struct profile_counter *counter = worker;
    if (counter->samples.paths)
        path_counter_run(counter->samples.paths, run);
    if (counter->samples.only_paths ||
        (counter->filter->selective && !filter_passes_item(counter->filter, run->item)) ||
        (counter->samples.narrowing->selective &&
         !filter_passes_task(counter->samples.narrowing, run->item->task)))
        return;
    block_counts_add(&counter->blocks, run->item->task, run->steps, run->count);
}

void count_list_events(struct profile *profile, const struct pipeline *pipeline)
{
    const struct recording *recording = pipeline->session->setup.recording;
    for (size_t i = 0; i < recording_event_count(recording); i++)
        vec_push(&profile->events, recording_event(recording, i));
    for (size_t i = 0; i < pipeline->events->all.count; i++)
        vec_push(&profile->events, pipeline->events->all.items[i]);
}

bool count_is_exact(const struct itrace *itrace)
{
    return itrace_every_instruction(itrace) && !itrace->branches && !itrace->skip && !itrace->quick;
}

/* The tables list the events that have a total. */
static void sum_up_trace(struct profile *profile)
{
    const struct paths *paths = profile->paths;
    uint32_t event = profile->traced->index;
    uint64_t all = 0;
    vec_for_each (cost, &paths->costs)
        all += cost->samples;
    for (const struct hits *hits = profile->hits; hits; hits = hits->next)
        all -= MIN(all, hits->samples);
    if (all)
        profile_add_hits(profile, (struct function_offset){0}, (struct hits){all, all, event});
}

struct error *count_recording(struct pipeline *pipeline, const struct query *query,
                              const struct count_options *options, struct profile *profile)
{
    const struct machine *machine = pipeline->session->setup.machine;
    struct paths *paths = profile->paths;
    count_list_events(profile, pipeline);
    const struct itrace *itrace = &query->itrace;
    bool needs_samples = paths && (itrace->callchain || itrace->last_branches);
    profile->traced = count_is_exact(itrace) && !needs_samples ? pipeline_instruction_event(pipeline) : NULL;
    bool follows_calls = paths && profile->traced && query->wants_stacks;
    if (follows_calls) {
        paths->has_stacks = paths->has_calls = true;
        paths->has_times = pipeline->decoding->source->sample_type & PERF_SAMPLE_TIME;
    }

    /* Counting costs little beside decoding, so one worker does it all and nothing has to be merged. */
    struct profile_counter counter = {
        .samples = {profile, machine,
                    paths ? path_counter_create(profile, paths, machine, query->filter, &options->paths)
                          : NULL,
                    paths ? options->paths.narrowing : query->filter, options->only_paths},
        .filter = query->filter,
    };
    const struct consumer consumer = {.context = &counter,
                                      .ordered = true,
                                      .admit = admit_record,
                                      .sample = take_sample,
                                      .run = profile->traced ? count_run : NULL,
                                      .cuts_runs = follows_calls,
                                      .error = follows_calls ? count_gap : NULL};
    struct error *error = pipeline_run(pipeline, &consumer, NULL);
    if (profile->traced && options->only_paths)
        sum_up_trace(profile);
    else if (profile->traced)
        block_counts_spread(&counter.blocks, counter.filter, profile);
    if (paths)
        path_counter_destroy(counter.samples.paths);
    block_counts_free(&counter.blocks);
    return error;
}
