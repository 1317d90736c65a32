#include "annotate/branch_columns.h"

#include "profile/table.h"

void lbr_counts_add(struct listing *listing)
{
    const struct hashmap *lbr_ranges = &listing->function->lbr_ranges;
    if (!lbr_ranges->count)
        return;
    struct instruction *instructions = listing->instructions.items;
    struct lbr_counts *lbr_counts =
        arena_zalloc(&listing->arena, listing->instructions.count * sizeof(*lbr_counts));
    map_for_each (slot, lbr_ranges) {
        const struct lbr_range *lbr_range = slot->value;
        size_t first = (size_t)(listing_find(listing, lbr_range->first) - instructions);
        size_t last = (size_t)(listing_find(listing, lbr_range->last) - instructions);
        lbr_counts[first].entries += lbr_range->count;
        lbr_counts[last].exits += lbr_range->count;
        lbr_counts[last].taken += lbr_range->count - lbr_range->not_taken;
        lbr_counts[last].predicted += lbr_range->predicted;
        lbr_counts[last].timed += lbr_range->timed;
        lbr_counts[last].cycles += lbr_range->cycles;
        lbr_counts[last].retired += lbr_range->timed * (last - first + 1);
    }
    uint64_t inside = 0;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        lbr_counts[i].count = inside + lbr_counts[i].entries;
        inside = lbr_counts[i].count - lbr_counts[i].exits;
        instructions[i].counts = &lbr_counts[i];
    }
}

struct branch_columns branch_columns(const struct profile *profile, const struct listing *listing)
{
    struct branch_columns columns = {0};
    if (profile->traced) {
        uint64_t most = 0;
        vec_for_each (instruction, &listing->instructions)
            most = MAX(most, instruction->site->executed);
        int digits = decimal_digits(most);
        columns.items[columns.count++] = (struct branch_column){FIGURE_EXECUTED, "Count", MAX(digits, 6)};
        columns.items[columns.count++] = (struct branch_column){FIGURE_TAKEN, "Taken", MAX(digits, 6)};
        columns.items[columns.count++] =
            (struct branch_column){FIGURE_NOT_TAKEN, "Not taken", MAX(digits, 10)};
    }
    if (profile->has_cycles) {
        columns.items[columns.count++] = (struct branch_column){FIGURE_IPC, "IPC", 5};
        columns.items[columns.count++] = (struct branch_column){FIGURE_CYCLES, "Cycle", 5};
    }
    if (profile->has_branch_stacks) {
        columns.items[columns.count++] = (struct branch_column){FIGURE_TAKEN_RATE, "Taken%", 7};
        columns.items[columns.count++] = (struct branch_column){FIGURE_MISPREDICTED, "Mispred%", 8};
    }
    return columns;
}

bool branch_columns_have(const struct instruction *instruction, enum branch_column_figure figure)
{
    const struct site *site = instruction->site;
    switch (figure) {
    case FIGURE_EXECUTED:
        return site->executed;
    case FIGURE_TAKEN:
    case FIGURE_NOT_TAKEN:
        return site->executed && instruction->conditional;
    case FIGURE_IPC:
    case FIGURE_CYCLES:
        return instruction->counts->timed;
    case FIGURE_TAKEN_RATE:
        return instruction->counts->count && instruction->conditional;
    default:
        return site->predicted || site->mispredicted;
    }
}

void branch_column_write(const struct instruction *instruction, enum branch_column_figure figure, int width,
                         struct text *out)
{
    const struct site *site = instruction->site;
    const struct lbr_counts *counts = instruction->counts;
    if (!branch_columns_have(instruction, figure)) {
        text_fill(out, ' ', width);
        return;
    }
    switch (figure) {
    case FIGURE_EXECUTED:
        text_add_unsigned(out, site->executed, width);
        break;
    case FIGURE_TAKEN:
        text_add_unsigned(out, site->taken, width);
        break;
    case FIGURE_NOT_TAKEN:
        text_add_unsigned(out, site->executed - site->taken, width);
        break;
    case FIGURE_IPC:
        text_add_hundredths(out, (double)counts->retired / (double)counts->cycles, width);
        break;
    case FIGURE_CYCLES:
        text_add_unsigned(out, counts->cycles / counts->timed, width);
        break;
    case FIGURE_TAKEN_RATE:
        text_add_hundredths(out, 100.0 * (double)counts->taken / (double)counts->count, width);
        break;
    default:
        text_add_hundredths(
            out, 100.0 * (double)site->mispredicted / (double)(site->predicted + site->mispredicted), width);
    }
}
