#include "view/search.h"

#include "base/file.h"

struct history_search {
    const struct thread_history *thread;
    const struct search_target *target;
    bool backwards;
    block_bits judged, matching;
    uint64_t low, high; /* the instructions that are searched, of which the last is not included */
};

static bool matches(const struct search_target *target, const struct mapping *mapping, uint64_t address)
{
    const struct place *wanted = &target->place;
    if (wanted->mapping) {
        if (mapping->image != wanted->mapping->image)
            return false;
        uint64_t position = mapping_position(mapping, address);
        if (target->kind == SEARCH_INSTRUCTION)
            return position == mapping_position(wanted->mapping, wanted->address);
        if (wanted->symbol && position - wanted->symbol->start >= wanted->symbol->size)
            return false;
    }
    struct source_line source;
    return place_source(&(struct place){address, mapping}, &source) && source.line == target->line &&
           path_ends_with(source.path, target->text);
}

/* A bit for each instruction of STEP that matches. */
static uint64_t matches_in(const struct search_target *target, step_t step)
{
    const struct block *block = step_block(step);
    const struct mapping *mapping = step_mapping(step);
    uint64_t found = 0, address = step_address(step);
    if (target->kind == SEARCH_FUNCTIONS)
        return 1; /* only its functions' first blocks are asked about */
    for (unsigned i = 0; i < block->count; address += block_lengths(block)[i++])
        found |= (uint64_t)matches(target, mapping, address) << i;
    return found;
}

/* Those of the blocks in WORD that hold a match. Each is judged once. */
static uint64_t matching_blocks(struct history_search *search, struct block_word word)
{
    const block_bits *functions = search->target->functions;
    if (functions)
        return word.index < functions->count ? word.bits & functions->items[word.index] : 0;
    vec_reach(&search->judged, word.index);
    vec_reach(&search->matching, word.index);
    const step_t *steps = search->thread->history->blocks.items + (size_t)word.index * 64;
    for (uint64_t left = word.bits & ~search->judged.items[word.index]; left; left &= left - 1)
        if (matches_in(search->target, steps[__builtin_ctzll(left)]))
            search->matching.items[word.index] |= left & -left;
    search->judged.items[word.index] |= word.bits;
    return word.bits & search->matching.items[word.index];
}

/* Adds the functions that NAMES has, or without it those that have TEXT in their names. */
static void choose_functions(const struct history *history, const char *text, struct name_filter *names,
                             block_bits *chosen)
{
    vec_for_each (step, &history->entries) {
        const struct place place = function_place(step_mapping(*step), step_address(*step));
        if (names ? function_has_name(place.mapping->image, place.symbol, names)
                  : strstr(symbol_name(place.symbol), text) != NULL)
            block_bits_add(chosen, step_block_id(*step));
    }
}

void search_find_functions(const struct history *history, const char *text, block_bits *chosen)
{
    struct name_filter *names = NULL;
    chosen->count = 0;
    error_free(name_filter_create("/", text, NAMES_OF_FUNCTIONS, &names));
    if (names) {
        name_filter_add_whole(names, text);
        choose_functions(history, text, names, chosen);
    }
    name_filter_destroy(names);
    if (!chosen->count)
        choose_functions(history, text, NULL, chosen);
}

bool begins_line(const struct thread_history *thread, uint64_t number)
{
    struct moment now = history_at(thread, number);
    uint64_t section = history_section(thread, number)->first;
    uint64_t after =
        number > section ? history_stretch_start(thread, number - 1, now.level + 1, INT32_MAX) : section;
    if (after == section)
        return true;
    struct moment before = history_at(thread, after - 1);
    struct place places[] = {moment_place(now), moment_place(before)};
    struct source_line lines[2];
    return before.level < now.level || before.address >= now.address ||
           !place_source(&places[0], &lines[0]) || !place_source(&places[1], &lines[1]) ||
           lines[0].line != lines[1].line || strcmp(lines[0].path, lines[1].path) != 0;
}

/* False where a loop goes back to a function's first instruction. */
static bool enters_function(const struct thread_history *thread, uint64_t number)
{
    if (number == history_section(thread, number)->first)
        return true;
    const struct moment now = history_at(thread, number), before = history_at(thread, number - 1);
    return before.level != now.level || moment_place(before).symbol != moment_place(now).symbol;
}

/* Looks at the instructions of STEP, of which the first has the number FIRST. */
static bool search_step(const struct history_search *search, step_t step, uint64_t first, uint64_t *number)
{
    for (uint64_t left = matches_in(search->target, step); left;) {
        int index = search->backwards ? 63 - __builtin_clzll(left) : __builtin_ctzll(left);
        left ^= UINT64_C(1) << index;
        *number = first + (uint64_t)index;
        if (*number >= search->low && *number < search->high &&
            (search->target->kind != SEARCH_LINE || begins_line(search->thread, *number)) &&
            (!search->target->wants_entry || enters_function(search->thread, *number)))
            return true;
    }
    return false;
}

static bool search_piece(struct history_search *search, const struct trace_piece *piece, uint64_t *number)
{
    struct replayer *replayer = &search->thread->history->replayer;
    const struct replayed_piece *replayed = replay(replayer, piece);
    const size_t low = replayed_step_at(replayed, MAX(search->low, piece->first) - piece->first),
                 high = replayed_step_at(replayed, search->high - 1 - piece->first);
    for (size_t done = 0; done <= high - low && !replayer->has_failed; done++) {
        size_t index = search->backwards ? high - done : low + done;
        step_t step = replayed->steps.items[index];
        uint32_t id = step_block_id(step);
        if (!matching_blocks(search, (struct block_word){UINT64_C(1) << id % 64, id / 64}))
            continue;
        if (search_step(search, step, piece->first + replayed->offsets.items[index], number))
            return true;
        replayed = replay(replayer, piece);
    }
    return false;
}

/* False if the set of blocks that covers the piece at INDEX has no match. END is set to the piece that has
 * it. */
static bool may_match(struct history_search *search, size_t index, size_t *end)
{
    const struct trace_piece *const *pieces = search->thread->pieces.items;
    for (*end = index; *end + 1 < search->thread->pieces.count && !pieces[*end]->word_count;)
        ++*end;
    for (size_t i = 0; i < pieces[*end]->word_count; i++)
        if (matching_blocks(search, pieces[*end]->words[i]))
            return true;
    return !pieces[*end]->word_count;
}

bool search_history(const struct thread_history *thread, const struct search_target *target, bool backwards,
                    struct patience patience, uint64_t *number)
{
    struct history_search search = {thread, target, backwards, .low = backwards ? thread->first : *number + 1,
                                    .high = backwards ? *number : thread->end};
    if (search.low >= search.high)
        return false;
    const size_t low = history_piece_of(thread, search.low), high = history_piece_of(thread, search.high - 1);
    bool found = false, is_likely = false;
    uint64_t match = 0;
    for (size_t done = 0, set = 0; done <= high - low && !found; done++) {
        size_t index = backwards ? high - done : low + done;
        if (patience.has_run_out(patience.context, (double)done / (double)(high - low + 1)))
            break;
        if (!done || (backwards ? thread->pieces.items[index]->word_count : index > set))
            is_likely = may_match(&search, index, &set);
        found = is_likely && search_piece(&search, thread->pieces.items[index], &match);
    }
    vec_free(&search.judged);
    vec_free(&search.matching);
    *number = found ? match : *number;
    return found;
}
