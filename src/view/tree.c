#include "view/tree.h"

static bool holds(struct history_call call, uint64_t number)
{
    return number >= call.first && number < call.end;
}

/* The user's choice for the call at LEVEL that holds NUMBER, or NULL. */
static struct chosen_fold *find_choice(const struct call_outline *outline, uint64_t number, int32_t level)
{
    vec_for_each (choice, &outline->folds)
        if (choice->call.level == level && holds(choice->call, number))
            return choice;
    return NULL;
}

static bool shows_instructions(const struct call_outline *outline, uint64_t number, int32_t level)
{
    const struct chosen_fold *choice = find_choice(outline, number, level), *revealed = &outline->revealed;
    if (choice)
        return choice->fold == FOLD_ALL;
    return revealed->fold == FOLD_ALL && revealed->call.level == level && holds(revealed->call, number);
}

enum fold outline_fold(const struct call_outline *outline, struct history_call call)
{
    const struct chosen_fold *choice = find_choice(outline, call.first, call.level),
                             *revealed = &outline->revealed;
    if (choice)
        return choice->fold;
    if (!revealed->fold || call.level > revealed->call.level || !holds(call, revealed->call.first))
        return FOLD_SHUT;
    return call.level == revealed->call.level ? revealed->fold : FOLD_CALLEES;
}

void outline_set_fold(struct call_outline *outline, struct history_call call, enum fold fold)
{
    const struct chosen_fold choice = {call, fold, call.end == outline->thread->end};
    struct chosen_fold *earlier = find_choice(outline, call.first, call.level);
    if (earlier)
        *earlier = choice;
    else
        vec_push(&outline->folds, choice);
}

void outline_reveal(struct call_outline *outline, struct tree_row row)
{
    const int32_t level = row.level - row.is_call;
    const enum fold needed = row.is_call ? FOLD_CALLEES : FOLD_ALL;
    outline->revealed = (struct chosen_fold){0};
    if (level < history_section(outline->thread, row.number)->lowest)
        return;
    struct history_call call = history_call(outline->thread, row.number, level);
    outline->revealed = (struct chosen_fold){call, needed, call.end == outline->thread->end};
    size_t kept = 0;
    vec_for_each (choice, &outline->folds)
        if (choice->call.level > level || !holds(choice->call, row.number) ||
            choice->fold >= (choice->call.level == level ? needed : FOLD_CALLEES))
            outline->folds.items[kept++] = *choice;
    outline->folds.count = kept;
}

static void grow(const struct thread_history *thread, struct chosen_fold *choice)
{
    if (!choice->is_growing)
        return;
    choice->call.end = history_stretch_end(thread, choice->call.end - 1, choice->call.level, INT32_MAX);
    choice->is_growing = choice->call.end == thread->end;
}

void outline_update(struct call_outline *outline)
{
    grow(outline->thread, &outline->revealed);
    vec_for_each (choice, &outline->folds)
        grow(outline->thread, choice);
}

bool outline_next(const struct call_outline *outline, struct tree_row *row)
{
    const struct thread_history *thread = outline->thread;
    const struct trace_section *section = history_section(thread, row->number);
    uint64_t number = row->number + !row->is_call;
    int32_t level = row->level; /* of the unfolded call in which the search goes on */
    if (row->is_call && !outline_fold(outline, row_call(outline, *row)))
        number = history_stretch_end(thread, number, level--, INT32_MAX);
    for (; number < thread->end; number = history_stretch_end(thread, number, level, level)) {
        if (history_section(thread, number) != section) {
            *row = section_row(thread, number);
            return true;
        }
        int32_t found = history_at(thread, number).level;
        level = MIN(level, found);
        if (found > level || shows_instructions(outline, number, level)) {
            *row = (struct tree_row){number, level + (found > level), found > level};
            return true;
        }
    }
    return false;
}

bool outline_previous(const struct call_outline *outline, struct tree_row *row)
{
    const struct thread_history *thread = outline->thread;
    uint64_t number = row->number;
    int32_t level = row->level - row->is_call; /* of the unfolded call in which the search goes on */
    const struct trace_section *section = history_section(thread, number);
    if (level < section->lowest) {
        if (number == thread->first)
            return false;
        level = (--section)->lowest - 1;
    }
    for (;;) {
        int32_t found = number > section->first ? history_at(thread, number - 1).level : INT32_MIN;
        if (found < level) {
            *row = (struct tree_row){number, level, true};
            return true;
        }
        if (found > level) {
            const struct history_call call = history_call(thread, number - 1, ++level);
            if (!outline_fold(outline, call)) {
                *row = (struct tree_row){call.first, level, true};
                return true;
            }
        } else if (shows_instructions(outline, number - 1, level)) {
            *row = (struct tree_row){number - 1, level};
            return true;
        } else {
            number = history_stretch_start(thread, number - 1, level, level);
        }
    }
}
