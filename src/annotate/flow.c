#include "annotate/flow.h"

#include "annotate/table.h"

void flow_add_passages(struct listing *listing)
{
    const struct hashmap *stretches = &listing->function->stretches;
    if (!stretches->count)
        return;
    struct instruction *instructions = listing->instructions.items;
    struct passage *passages = arena_zalloc(&listing->arena, listing->instructions.count * sizeof(*passages));
    for (size_t i = 0; i < stretches->capacity; i++) {
        const struct stretch *stretch = stretches->slots[i].value;
        if (!stretch)
            continue;
        size_t first = (size_t)(listing_find(listing, stretch->first) - instructions);
        size_t last = (size_t)(listing_find(listing, stretch->last) - instructions);
        passages[first].entries += stretch->count;
        passages[last].exits += stretch->count;
        passages[last].predicted += stretch->predicted;
        passages[last].timed += stretch->timed;
        passages[last].cycles += stretch->cycles;
        passages[last].retired += stretch->timed * (last - first + 1);
    }
    uint64_t inside = 0;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        passages[i].count = inside + passages[i].entries;
        inside = passages[i].count - passages[i].exits;
        instructions[i].passage = &passages[i];
    }
}

struct flow_columns flow_columns(const struct profile *profile, const struct listing *listing)
{
    struct flow_columns columns = {0};
    if (profile->traced) {
        uint64_t most = 0;
        vec_for_each (instruction, &listing->instructions)
            most = MAX(most, instruction->site->executed);
        int digits = decimal_digits(most);
        columns.items[columns.count++] = (struct flow_column){FIGURE_EXECUTED, "Count", MAX(digits, 6)};
        columns.items[columns.count++] = (struct flow_column){FIGURE_TAKEN, "Taken", MAX(digits, 6)};
        columns.items[columns.count++] = (struct flow_column){FIGURE_NOT_TAKEN, "Not taken", MAX(digits, 10)};
    }
    if (profile->has_cycles) {
        columns.items[columns.count++] = (struct flow_column){FIGURE_IPC, "IPC", 5};
        columns.items[columns.count++] = (struct flow_column){FIGURE_CYCLES, "Cycle", 5};
    }
    if (profile->has_branch_stacks) {
        columns.items[columns.count++] = (struct flow_column){FIGURE_TAKEN_RATE, "Taken%", 7};
        columns.items[columns.count++] = (struct flow_column){FIGURE_MISPREDICTED, "Mispred%", 8};
    }
    return columns;
}

bool flow_has(const struct instruction *instruction, enum flow_figure figure)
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
        return instruction->passage->timed;
    case FIGURE_TAKEN_RATE:
        return instruction->passage->count && instruction->conditional;
    default:
        return site->predicted || site->mispredicted;
    }
}

void flow_write(const struct instruction *instruction, enum flow_figure figure, int width, struct text *out)
{
    const struct site *site = instruction->site;
    const struct passage *passage = instruction->passage;
    if (!flow_has(instruction, figure)) {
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
        text_add_hundredths(out, (double)passage->retired / (double)passage->cycles, width);
        break;
    case FIGURE_CYCLES:
        text_add_unsigned(out, passage->cycles / passage->timed, width);
        break;
    case FIGURE_TAKEN_RATE:
        text_add_hundredths(out, 100.0 * (double)passage->exits / (double)passage->count, width);
        break;
    default:
        text_add_hundredths(
            out, 100.0 * (double)site->mispredicted / (double)(site->predicted + site->mispredicted), width);
    }
}
