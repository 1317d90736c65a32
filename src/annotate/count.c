#include "annotate/count.h"

#include "decode/branch_stack/branch_stack.h"
#include "resolve/place.h"

/* How often one block ran. */
struct block_count {
    uint64_t steps[2]; /* by whether its branch was taken */
};

/* Where it first did. */
struct first_run {
    step_t step;
    const struct task *task;
    size_t image;
    uint64_t position;
};

struct profile_counter {
    struct profile *profile;
    const struct filter *filter;
    const struct machine *machine;
    VEC(struct block_count) blocks; /* by the block's ID */
    VEC(struct first_run) first_runs;
};

static struct function_offset locate_branch_end(struct profile_counter *counter, const struct sample *sample,
                                                const struct task *task, uint64_t address)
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

static void count_branch_stack(struct profile_counter *counter, const struct sample *sample,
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

static void count_sample(void *worker, const struct record *record, const struct sample *sample,
                         const struct task *task, UNUSED struct text *out)
{
    struct profile_counter *counter = worker;
    const struct mapping *mapping = task_mapping(task, sample->cpumode, sample->ip);
    if (!filter_passes_cpu(counter->filter, sample->cpu) ||
        !filter_passes_address(counter->filter, mapping, sample->ip))
        return;
    struct function_offset place = profile_locate(counter->profile, task, mapping, sample->ip);
    struct site *site = profile_add_hits(
        counter->profile, place,
        (struct hits){.samples = 1, .period = sample->period, .event = sample->event->index});
    if (site && sample->isa)
        site->isa = sample->isa;
    if (record && sample->branch_count)
        count_branch_stack(counter, sample, task);
}

static void count_run(void *worker, const struct run *run, UNUSED struct text *out)
{
    struct profile_counter *counter = worker;
    if (!filter_passes_cpu(counter->filter, run->item->cpu))
        return;
    for (const step_t *step = run->steps, *end = step + run->count; step < end; step++) {
        uint32_t id = step_block_id(*step);
        vec_reach(&counter->blocks, id);
        struct block_count *count = &counter->blocks.items[id];
        if (UNLIKELY(!count->steps[*step & STEP_TAKEN]++ && !count->steps[~*step & STEP_TAKEN])) {
            const struct mapping *mapping = step_mapping(*step);
            vec_push(&counter->first_runs,
                     (struct first_run){*step, run->item->task, image_index(mapping->image),
                                        mapping_position(mapping, step_address(*step))});
        }
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct first_run *a = left, *b = right;
    if (a->image != b->image)
        return a->image < b->image ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Gives each instruction of a block the block's count, as samples of EVENT too. */
static void spread_block(struct profile *profile, const struct first_run *first,
                         const struct block_count *count, uint32_t event)
{
    const struct block *block = step_block(first->step);
    uint64_t executed = count->steps[0] + count->steps[1], address = step_address(first->step);
    struct function_offset place = {0};
    for (unsigned i = 0; i < block->count; i++) {
        if (!place.function || place.offset >= place.function->symbol->size)
            place = profile_locate(profile, first->task, step_mapping(first->step), address);
        struct site *site = profile_add_hits(
            profile, place, (struct hits){.samples = executed, .period = executed, .event = event});
        if (site) {
            site->executed += executed;
            site->taken += i + 1 == block->count ? count->steps[STEP_TAKEN] : 0;
            site->isa = block->isa;
        }
        address += block_lengths(block)[i];
        place.offset += block_lengths(block)[i];
    }
}

static void list_events(struct profile *profile, const struct pipeline *pipeline,
                        const struct recording *recording)
{
    for (size_t i = 0; i < recording_event_count(recording); i++)
        vec_push(&profile->events, recording_event(recording, i));
    for (size_t i = 0; i < pipeline->events->all.count; i++)
        vec_push(&profile->events, pipeline->events->all.items[i]);
}

bool count_is_exact(const struct itrace *itrace)
{
    return itrace_every_instruction(itrace) && !itrace->branches && !itrace->skip && !itrace->quick;
}

struct error *count_recording(struct pipeline *pipeline, const struct query *query, struct profile *profile)
{
    const struct filter *filter = query->filter;
    list_events(profile, pipeline, pipeline->session->setup.recording);
    profile->traced = count_is_exact(&query->itrace) ? pipeline_instruction_event(pipeline) : NULL;

    /* Counting costs little beside decoding, so one worker does it all and nothing has to be merged. */
    struct profile_counter counter = {
        .profile = profile, .filter = filter, .machine = pipeline->session->setup.machine};
    const struct consumer consumer = {.context = &counter,
                                      .ordered = true,

                                      .sample = count_sample,
                                      .run = profile->traced ? count_run : NULL};
    struct error *error = pipeline_run(pipeline, &consumer, NULL);

    /* Functions are numbered as they come, and which block came first depends on the number of threads. */
    vec_sort(&counter.first_runs, compare_places);
    if (profile->traced)
        vec_for_each (first, &counter.first_runs)
            if (filter_passes_address(filter, step_mapping(first->step), step_address(first->step)))
                spread_block(profile, first, &counter.blocks.items[step_block_id(first->step)],
                             profile->traced->index);
    vec_free(&counter.first_runs);
    vec_free(&counter.blocks);
    return error;
}
