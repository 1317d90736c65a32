#include "profile/block_counts.h"

#include "perfdata/events.h"

void block_counts_add(struct block_counts *counts, const struct task *task, const step_t *steps, size_t count)
{
    for (const step_t *step = steps, *end = step + count; step < end; step++) {
        uint32_t id = step_block_id(*step);
        vec_reach(&counts->blocks, id);
        struct block_count *runs = &counts->blocks.items[id];
        if (UNLIKELY(!runs->steps[*step & STEP_TAKEN]++ && !runs->steps[~*step & STEP_TAKEN])) {
            const struct mapping *mapping = step_mapping(*step);
            vec_push(&counts->first_runs, (struct first_run){*step, task, image_index(mapping->image),
                                                             mapping_position(mapping, step_address(*step))});
        }
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct first_run *a = left, *b = right;
    if (a->image != b->image)
        return a->image < b->image ? -1 : 1;
    return COMPARE(a->position, b->position);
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

void block_counts_spread(struct block_counts *counts, const struct filter *filter, struct profile *profile)
{
    /* Functions are numbered as they come, and which block came first depends on the number of threads. */
    vec_sort(&counts->first_runs, compare_places);
    vec_for_each (first, &counts->first_runs)
        if (!filter || filter_passes_address(filter, step_mapping(first->step), step_address(first->step)))
            spread_block(profile, first, &counts->blocks.items[step_block_id(first->step)],
                         profile->traced->index);
}

void block_counts_free(struct block_counts *counts)
{
    vec_free(&counts->first_runs);
    vec_free(&counts->blocks);
}
