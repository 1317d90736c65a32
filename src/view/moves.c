/* The keys that move and fold. */
#include "view/viewer.h"

#include "resolve/time_ranges.h"

#include <ctype.h>
#include <errno.h>

static struct tree_row instruction_row(const struct viewer *viewer, uint64_t number)
{
    return (struct tree_row){number, history_at(viewer_thread(viewer), number).level};
}

static void say(struct viewer *viewer, const char *message)
{
    if (!viewer->message.size)
        text_add_string(&viewer->message, message);
}

/* A row that is on the screen stays where it is, and another takes LINE. */
static void select_row(struct viewer *viewer, struct tree_row row, size_t line)
{
    viewer->at.row = row;
    viewer->line = line;
    vec_for_each (shown, &viewer->rows)
        if (rows_are_equal(*shown, row))
            viewer->line = (size_t)(shown - viewer->rows.items);
    outline_reveal(viewer_outline(viewer), row);
}

static void jump(struct viewer *viewer, struct tree_row row)
{
    vec_push(&viewer->trail, viewer->at);
    select_row(viewer, row, viewer_tree_height(viewer) / 2);
}

static void say_end(struct viewer *viewer, bool backwards)
{
    say(viewer, backwards                      ? "This is the start"
                : viewer->history.news.is_done ? "This is the end"
                                               : "This is as far as the trace has been read");
}

/* Selects the instruction after EDGE, or the one before it, or else the nearest. */
static bool step_across(struct viewer *viewer, uint64_t edge, bool backwards)
{
    const struct thread_history *thread = viewer_thread(viewer);
    bool is_end = edge == (backwards ? thread->first : thread->end);
    if (is_end)
        say_end(viewer, backwards);
    else if (history_section(thread, edge)->first == edge && (backwards || edge > viewer->at.row.number))
        say(viewer, "A gap or exec has ended all calls here");
    select_row(viewer, instruction_row(viewer, edge - (backwards != is_end)), viewer->line);
    return !is_end;
}

/* Goes past the selection and all beside it that lies at LEVEL or deeper. */
static bool step(struct viewer *viewer, int32_t level, bool backwards)
{
    const struct thread_history *thread = viewer_thread(viewer);
    const struct tree_row row = viewer->at.row;
    uint64_t edge = row.number + (!backwards && !row.is_call);
    bool is_within = edge < thread->end && history_section(thread, edge)->first != edge;
    if (backwards && is_within)
        edge = history_stretch_start(thread, edge - 1, level, INT32_MAX);
    else if (!backwards && (is_within || row.is_call))
        edge = history_stretch_end(thread, edge, level, INT32_MAX);
    return step_across(viewer, edge, backwards);
}

static bool step_over(struct viewer *viewer, bool backwards)
{
    return step(viewer, viewer->at.row.level + !viewer->at.row.is_call, backwards);
}

/* As in a debugger, it also stops in the caller. */
static void step_line(struct viewer *viewer, bool backwards)
{
    const int32_t level = viewer->at.row.level;
    while (step_over(viewer, backwards) && viewer->at.row.level == level &&
           !begins_line(viewer_thread(viewer), viewer->at.row.number) && !viewer->history.replayer.has_failed)
        continue;
}

static void scroll(struct viewer *viewer, size_t count, bool backwards)
{
    const struct call_outline *outline = viewer_outline(viewer);
    for (size_t i = 0; i < count; i++) {
        if (!(backwards ? outline_previous : outline_next)(outline, &viewer->at.row))
            return;
        if (count == 1)
            viewer->line = backwards ? viewer->line - (viewer->line > 0) : viewer->line + 1;
    }
}

static void select_caller(struct viewer *viewer)
{
    const struct tree_row row = viewer->at.row;
    int32_t level = row.level - row.is_call;
    if (level < history_section(viewer_thread(viewer), row.number)->lowest)
        return;
    struct chosen_fold revealed = viewer_outline(viewer)->revealed;
    select_row(viewer,
               (struct tree_row){history_call(viewer_thread(viewer), row.number, level).first, level, true},
               viewer->line);
    viewer_outline(viewer)->revealed = revealed;
}

static void fold(struct viewer *viewer, int key)
{
    struct call_outline *outline = viewer_outline(viewer);
    struct history_call call = row_call(outline, viewer->at.row);
    enum fold now = viewer->at.row.is_call ? outline_fold(outline, call) : FOLD_SHUT;
    if (key == PRESS_LEFT && !now) {
        select_caller(viewer);
        return;
    }
    if (!viewer->at.row.is_call)
        return;
    bool has_callees = history_stretch_end(outline->thread, call.first, call.level, call.level) < call.end;
    bool folds = key == PRESS_LEFT || (key == PRESS_ENTER && now == FOLD_ALL);
    outline_set_fold(outline, call, folds ? FOLD_SHUT : !now && has_callees ? FOLD_CALLEES : FOLD_ALL);
}

static void go_to_longest_callee(struct viewer *viewer)
{
    struct history_call call = row_call(viewer_outline(viewer), viewer->at.row);
    uint64_t first = history_longest_callee(viewer_thread(viewer), call);
    if (first == call.end)
        say(viewer, "This call made no other");
    else
        jump(viewer, (struct tree_row){first, call.level + 1, true});
}

/* The row of the call whose function starts at NUMBER, or that of the instruction if it is no call's start.
 */
static struct tree_row entry_row(const struct viewer *viewer, uint64_t number)
{
    struct tree_row row = instruction_row(viewer, number);
    struct history_call call = row_call(viewer_outline(viewer), row);
    uint64_t entry;
    history_callee(viewer_thread(viewer), call, &entry);
    return entry == number ? (struct tree_row){call.first, call.level, true} : row;
}

uint64_t viewer_instruction(const struct viewer *viewer)
{
    uint64_t number = viewer->at.row.number;
    if (viewer->at.row.is_call)
        history_callee(viewer_thread(viewer), row_call(viewer_outline(viewer), viewer->at.row), &number);
    return number;
}

/* Searches beyond NUMBER. */
static void find(struct viewer *viewer, const struct search_target *target, uint64_t number, bool backwards)
{
    if (search_history(viewer_thread(viewer), target, backwards, viewer_patience(viewer, "Searching"),
                       &number))
        jump(viewer, target->wants_entry ? entry_row(viewer, number) : instruction_row(viewer, number));
    else
        say(viewer, backwards ? "This thread did not run that before"
                    : viewer->history.news.is_done
                        ? "This thread did not run that later"
                        : "This thread did not run that later, as far as the trace has been read");
}

static void find_execution(struct viewer *viewer, int letter, bool backwards)
{
    const struct thread_history *thread = viewer_thread(viewer);
    uint64_t number = viewer_instruction(viewer);
    struct search_target target = {SEARCH_INSTRUCTION, moment_place(history_at(thread, number))};
    struct source_line source;
    if (letter == 'l' && !(place_source(&target.place, &source) && source.line)) {
        say(viewer, "This instruction has no source line");
        return;
    }
    if (letter == 'f' && !target.place.symbol) {
        say(viewer, "This instruction is in no known function");
        return;
    }
    if (letter == 'l') {
        target = (struct search_target){SEARCH_LINE, target.place, source.path, source.line};
        while (backwards && !begins_line(thread, number))
            number =
                history_stretch_start(thread, number - 1, history_at(thread, number).level + 1, INT32_MAX) -
                1;
    }
    if (letter == 'f') {
        target.wants_entry = true;
        target.place.address -= target.place.offset;
        if (backwards)
            number = row_call(viewer_outline(viewer), viewer->at.row).first;
    }
    find(viewer, &target, number, backwards);
}

/* False unless all of TEXT is a number in that BASE. */
static bool read_number(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

static void search(struct viewer *viewer, bool backwards)
{
    if (!viewer->pattern.size) {
        say(viewer, "Press / to search");
        return;
    }
    uint64_t number = viewer_instruction(viewer), value;
    char *text = xstrdup(text_string(&viewer->pattern)), *colon = strrchr(text, ':');
    struct search_target target = {SEARCH_FUNCTIONS, .functions = &viewer->functions, .wants_entry = true};
    if (!strncmp(text, "0x", 2) && read_number(text, 16, &value)) {
        const struct task *task = history_at(viewer_thread(viewer), number).task;
        target = (struct search_target){
            SEARCH_INSTRUCTION,
            {value, machine_mapping(viewer->history.session->setup.machine, task, value)}};
    } else if (colon && read_number(colon + 1, 10, &value) && value && value <= UINT32_MAX) {
        *colon = 0;
        target = (struct search_target){SEARCH_LINE, .text = text, .line = (uint32_t)value};
    } else if (viewer->functions_tried != viewer->history.entries.count) {
        viewer->functions_tried = viewer->history.entries.count;
        search_find_functions(&viewer->history, text, &viewer->functions);
    }
    if (target.kind == SEARCH_INSTRUCTION && !target.place.mapping)
        say(viewer, "Nothing is mapped at that address");
    else if (target.functions && !target.functions->count)
        say(viewer, "No function with such a name has been seen");
    else
        find(viewer, &target, number, backwards);
    free(text);
}

static void start_search(struct viewer *viewer)
{
    if (!viewer_ask(viewer, "/", &viewer->pattern))
        return;
    viewer->functions_tried = SIZE_MAX;
    search(viewer, false);
}

/* Returns what is wrong with TEXT, or NULL. */
static const char *read_place(const struct viewer *viewer, const char *text, uint64_t *number)
{
    const struct thread_history *thread = viewer_thread(viewer);
    char *end;
    double value = strtod(text, &end);
    if (end != text && !strcmp(end, "%") && value >= 0 && value <= 100) {
        *number = MIN(thread->first + (uint64_t)(value / 100 * (double)(thread->end - thread->first)),
                      thread->end - 1);
        return NULL;
    }
    if (read_number(text, 10, number)) {
        bool is_there = *number > thread->first && *number <= thread->end;
        --*number;
        return is_there                       ? NULL
               : viewer->history.news.is_done ? "There is no instruction with that number"
                                              : "No instruction with that number has been read";
    }
    uint64_t time;
    if (!strchr(text, '.') || !time_parse_seconds(text, &time))
        return "Give an instruction's number, a percentage such as 50%, or seconds such as 1000.25";
    if (!viewer->history.time.end)
        return "This trace has no times";
    *number = history_at_time(thread, time);
    return NULL;
}

static void go_to_place(struct viewer *viewer)
{
    CLEANUP(text_free) struct text answer = {0};
    if (!viewer_ask(viewer, "Go to: ", &answer))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < answer.size; i++)
        if (answer.data[i] != ',' && answer.data[i] != ' ' && answer.data[i] != 's')
            answer.data[kept++] = answer.data[i];
    answer.size = kept;
    uint64_t number;
    const char *fault = read_place(viewer, text_string(&answer), &number);
    if (fault)
        say(viewer, fault);
    else
        jump(viewer, instruction_row(viewer, number));
}

static void change_thread(struct viewer *viewer, bool backwards)
{
    if (viewer->history.thread_count == 1) {
        say(viewer, "There is no other thread");
        return;
    }
    const size_t count = viewer->outlines.count;
    const uint64_t time = history_at(viewer_thread(viewer), viewer->at.row.number).time;
    vec_push(&viewer->trail, viewer->at);
    do
        viewer->at.thread = (viewer->at.thread + (backwards ? count - 1 : 1)) % count;
    while (!viewer_thread(viewer));
    viewer->rows.count = 0;
    select_row(viewer, instruction_row(viewer, history_at_time(viewer_thread(viewer), time)),
               viewer_tree_height(viewer) / 2);
}

static void go_back(struct viewer *viewer)
{
    if (!viewer->trail.count) {
        say(viewer, "No jump led here");
        return;
    }
    viewer->at = viewer->trail.items[--viewer->trail.count];
    viewer->rows.count = 0;
    select_row(viewer, viewer->at.row, viewer_tree_height(viewer) / 2);
}

static void take_letter(struct viewer *viewer, int letter, bool backwards)
{
    const struct thread_history *thread = viewer_thread(viewer);
    switch (letter) {
    case 's':
        step(viewer, INT32_MAX, backwards);
        break;
    case 'n':
        step_over(viewer, backwards);
        break;
    case 'o':
        step(viewer, viewer->at.row.level, backwards);
        break;
    case 'i':
    case 'l':
    case 'f':
        find_execution(viewer, letter, backwards);
        break;
    case 'g':
        jump(viewer, instruction_row(viewer, backwards ? thread->end - 1 : thread->first));
        if (backwards && !viewer->history.news.is_done)
            say_end(viewer, false);
        break;
    case 't':
        change_thread(viewer, backwards);
        break;
    default:
        say(viewer, "Press ? for the keys");
    }
}

void viewer_move(struct viewer *viewer, int key)
{
    if (key == PRESS_UP || key == PRESS_DOWN || key == 'k' || key == 'j')
        scroll(viewer, 1, key == PRESS_UP || key == 'k');
    else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN || key == ' ')
        scroll(viewer, viewer_tree_height(viewer), key == PRESS_PAGE_UP);
    else if (key == PRESS_LEFT || key == PRESS_RIGHT || key == PRESS_ENTER)
        fold(viewer, key);
    else if (key == PRESS_HOME || key == PRESS_END)
        take_letter(viewer, 'g', key == PRESS_END);
    else if (key == ']' || key == '[')
        step_line(viewer, key == '[');
    else if (key == '/')
        start_search(viewer);
    else if (key == '.' || key == ',')
        search(viewer, key == ',');
    else if (key == ':')
        go_to_place(viewer);
    else if (key == 'c')
        go_to_longest_callee(viewer);
    else if (key == 'u')
        go_back(viewer);
    else if (key < 128)
        take_letter(viewer, tolower(key), isupper(key));
}
