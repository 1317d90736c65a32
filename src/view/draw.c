/* The screen: the tree, the source and the stack below it, the timeline, and the status. */
#include "view/viewer.h"

#include "annotate/source.h"
#include "answers/clock_step.h"
#include "answers/phrases.h"
#include "check/words.h"
#include "image/function_name.h"
#include "resolve/resolver.h"

enum {
    TITLE_ROWS = 1,
    FOOTING_ROWS = 2,
    LOWEST_SCREEN_WITH_PANES = 14,
    MOST_PANE_ROWS = 15,
    COUNT_WIDTH = 15,
    TIME_WIDTH = 10,
    NARROWEST_NAME = 24,
    LONGEST_WHOLE_NAME = 40,
    MARGIN = 2, /* rows that stay in view beyond the selected one */
};

/* With their heading. */
static int pane_rows(const struct viewer *viewer)
{
    int height = terminal_height(viewer->terminal);
    return height < LOWEST_SCREEN_WITH_PANES ? 0 : 1 + MIN((height / 4 - 1) | 1, MOST_PANE_ROWS);
}

size_t viewer_tree_height(const struct viewer *viewer)
{
    int below = pane_rows(viewer) ? pane_rows(viewer) + timeline_rows(viewer) : 0;
    return (size_t)MAX(terminal_height(viewer->terminal) - TITLE_ROWS - FOOTING_ROWS - below, 1);
}

static void add_rows_before(struct viewer *viewer, size_t count)
{
    for (struct tree_row row = viewer->rows.items[0];
         count-- && outline_previous(viewer_outline(viewer), &row); viewer->line++) {
        vec_reserve(&viewer->rows, 1);
        memmove(viewer->rows.items + 1, viewer->rows.items, viewer->rows.count++ * sizeof(row));
        viewer->rows.items[0] = row;
    }
}

static void find_rows(struct viewer *viewer)
{
    const size_t height = viewer_tree_height(viewer), margin = MIN(MARGIN, (height - 1) / 2);
    const size_t line = MAX(MIN(viewer->line, height - 1 - margin), margin);
    viewer->rows.count = viewer->line = 0;
    vec_push(&viewer->rows, viewer->at.row);
    add_rows_before(viewer, line);
    for (struct tree_row row = viewer->at.row;
         viewer->rows.count < height && outline_next(viewer_outline(viewer), &row);)
        vec_push(&viewer->rows, row);
    add_rows_before(viewer, height - viewer->rows.count);
}

static void add_function(struct text *out, struct place place)
{
    if (place.symbol)
        function_name_add_brief(out, symbol_name(place.symbol), LONGEST_WHOLE_NAME);
    else
        say_function(out, place);
}

/* Writes TEXT and empties it, or only empties it if it would be cut, as half a number misleads. */
static void write_whole(struct pen *pen, enum style style, struct text *text)
{
    if (pen->column + (int)text->size > terminal_width(pen->terminal))
        text->size = 0;
    pen_flush(pen, style, text);
}

static void write_at_right(struct pen *pen, enum style style, struct text *text)
{
    pen_advance(pen, terminal_width(pen->terminal) - 1 - (int)text->size, 2);
    write_whole(pen, style, text);
}

static void write_gap(struct pen *pen, struct text *text, const struct gap_reason *gap)
{
    if (gap)
        text_printf(text, "  after a gap: %s", gap->cause);
    pen_flush(pen, STYLE_HOTTEST, text);
}

static void draw_call(struct viewer *viewer, struct pen *pen, struct tree_row row)
{
    const struct thread_history *thread = viewer_thread(viewer);
    const struct history_call call = row_call(viewer_outline(viewer), row);
    const bool is_shut = !outline_fold(viewer_outline(viewer), call);
    const uint64_t tick = viewer->history.news.tick;
    struct text *text = &viewer->scratch;
    uint64_t time, entry;
    const bool is_whole = history_measure(thread, call, &time);
    const int figures = terminal_width(viewer->terminal) - 1 - COUNT_WIDTH - (tick ? TIME_WIDTH : 0);
    pen->end = MAX(figures, NARROWEST_NAME);
    pen_glyph(pen, STYLE_LINK, is_shut ? "▸ " : "▾ ", is_shut ? "+ " : "- ");
    struct place place = history_callee(thread, call, &entry);
    add_function(text, place);
    pen_flush(pen, STYLE_STRONG, text);
    if (!is_whole)
        pen_write(pen, STYLE_WARM,
                  call.end == thread->end && !viewer->history.news.is_done ? " (so far)" : " (cut)");
    if (rows_are_equal(row, section_row(thread, row.number)))
        write_gap(pen, text, history_at(thread, row.number).gap);
    say_file(text, place);
    pen_flush(pen, STYLE_DIM, text);

    text_add_with_commas(text, call.end - call.first);
    pen->column = pen->end + COUNT_WIDTH - (int)MIN(text->size, COUNT_WIDTH);
    pen->end = 0;
    pen_flush(pen, STYLE_DIM, text);
    if (tick)
        say_time(text, tick, time, TIME_WIDTH);
    pen_flush(pen, STYLE_PLAIN, text);
}

static void add_offset(struct text *out, struct place place)
{
    add_function(out, place);
    if (place.symbol && place.offset)
        text_printf(out, "+0x%" PRIx64, place.offset);
}

/* Makes "call f" of "call 4011a0 <f>", and "jne +1c" of a jump within the function at PLACE. */
static void shorten_target(struct text *text, struct place place)
{
    char *name = strstr(text_string(text), " <"), *end = NULL;
    char *start = name ? memrchr(text->data, ' ', (size_t)(name - text->data)) : NULL;
    uint64_t address = start ? strtoull(start, &end, 16) : 0;
    if (!start || end != name || address < place.mapping->start || address >= place.mapping->end)
        return;
    text->size = (size_t)(start + 1 - text->data);
    struct place target = place_in(place.mapping, address);
    if (target.symbol == place.symbol && target.offset)
        text_printf(text, "+%" PRIx64, target.offset);
    else
        add_offset(text, target);
}

static void draw_instruction(struct viewer *viewer, struct pen *pen, struct tree_row row)
{
    const struct moment moment = history_at(viewer_thread(viewer), row.number);
    const struct place place = moment_place(moment);
    struct text *text = &viewer->scratch;
    if (place.symbol)
        text_printf(text, "+%-4" PRIx64 " ", place.offset);
    else
        text_printf(text, "%" PRIx64 " ", place.address);
    pen_flush(pen, STYLE_ADDRESS, text);
    add_disassembly(text, viewer->disassembler, moment.task, place.mapping, step_block(moment.step)->isa,
                    moment_code(moment), place.address);
    shorten_target(text, place);
    pen_flush(pen, STYLE_PLAIN, text);
    write_gap(pen, text, moment.gap);
    struct source_line source;
    if (place_source(&place, &source) && source.line) {
        source_write_location(source.path, source.line, false, text);
        write_at_right(pen, STYLE_SOURCE, text);
    }
}

static int64_t depth_of(const struct viewer *viewer, struct tree_row row)
{
    return (int64_t)row.level + !row.is_call - history_section(viewer_thread(viewer), row.number)->lowest;
}

static void draw_tree(struct viewer *viewer)
{
    int64_t least = INT64_MAX, most = 0;
    vec_for_each (row, &viewer->rows) {
        least = MIN(least, depth_of(viewer, *row));
        most = MAX(most, depth_of(viewer, *row));
    }
    const int room = terminal_width(viewer->terminal) / 3, indent = 2 * (most - least) > room ? 1 : 2;
    for (size_t i = 0; i < viewer->rows.count; i++) {
        struct pen pen = pen_start(viewer->terminal, TITLE_ROWS + (int)i,
                                   i == viewer->line ? STYLE_SELECTED : STYLE_PLAIN);
        pen.column = 1 + (int)MIN(indent * (depth_of(viewer, viewer->rows.items[i]) - least), room);
        (viewer->rows.items[i].is_call ? draw_call : draw_instruction)(viewer, &pen, viewer->rows.items[i]);
    }
}

static void draw_source(struct viewer *viewer, struct place place, int top, int width)
{
    struct text *text = &viewer->scratch;
    struct pen pen = {viewer->terminal, top, 1, .end = width};
    struct source_line source;
    if (!place_source(&place, &source) || !source.line) {
        pen_write(&pen, STYLE_BAR, "No source line");
        return;
    }
    const struct source_file *file = source_open(&viewer->setup->listing, place.mapping->image, source.path);
    source_write_location(source.path, source.line, false, text);
    text_add_string(text, file ? "" : " is not on this machine");
    pen_flush(&pen, STYLE_BAR, text);
    const uint32_t count = (uint32_t)pane_rows(viewer) - 1,
                   first = source.line - MIN(count / 2, source.line - 1);
    struct bytes line;
    for (uint32_t i = 0; i < count && source_file_line(file, first + i, &line); i++) {
        bool is_own = first + i == source.line;
        pen = (struct pen){viewer->terminal, top + 1 + (int)i, .end = width};
        text_printf(text, "%c%4" PRIu32 " ", is_own ? '>' : ' ', first + i);
        pen_flush(&pen, is_own ? STYLE_ARROW : STYLE_DIM, text);
        source_write_line(line, text);
        pen_flush(&pen, is_own ? STYLE_STRONG : STYLE_SOURCE, text);
    }
}

/* Draws the functions at PLACE with PEN, a row each, and moves that on. */
static void draw_frame(struct viewer *viewer, struct pen *pen, struct place place, int end)
{
    struct text *text = &viewer->scratch;
    struct inline_frame frames[FRAME_MAX_FUNCTIONS];
    const size_t count =
        place.mapping ? debuginfo_frames(place.mapping->image, mapping_position(place.mapping, place.address),
                                         viewer->setup->listing.demangle, frames, ARRAY_SIZE(frames))
                      : 0;
    for (size_t i = 0; i < MAX(count, 1) && pen->row < end; i++, pen->row++) {
        struct pen own = *pen;
        if (i + 1 < count)
            function_name_add_brief(text, frames[i].name ? frames[i].name : "??", LONGEST_WHOLE_NAME);
        else
            add_function(text, place);
        pen_flush(&own, i + 1 < count ? STYLE_INLINED : STYLE_PLAIN, text);
        text_add_char(text, ' ');
        if (i < count && frames[i].source.path && frames[i].source.line)
            source_write_location(frames[i].source.path, frames[i].source.line, false, text);
        write_whole(&own, STYLE_DIM, text);
    }
}

static void draw_panes(struct viewer *viewer, int top)
{
    const struct thread_history *thread = viewer_thread(viewer);
    const uint64_t number = viewer_instruction(viewer);
    const struct moment moment = history_at(thread, number);
    const int middle = terminal_width(viewer->terminal) * 3 / 5, end = top + pane_rows(viewer);
    struct pen pen = pen_start(viewer->terminal, top, STYLE_BAR);
    draw_source(viewer, moment_place(moment), top, middle - 1);
    pen.column = middle + 2;
    pen_write(&pen, STYLE_BAR, "Call stack");
    for (int row = top + 1; row < end; row++)
        pen_glyph(&(struct pen){viewer->terminal, row, middle}, STYLE_DIM, "│", "|");
    uint64_t callers[MOST_PANE_ROWS];
    size_t count = history_callers(thread, number, callers, ARRAY_SIZE(callers));
    pen = (struct pen){viewer->terminal, top + 1, middle + 2};
    draw_frame(viewer, &pen, moment_place(moment), end);
    for (size_t i = 0; i < count && pen.row < end; i++) {
        const struct mapping *mapping =
            machine_mapping(viewer->history.session->setup.machine, moment.task, callers[i]);
        draw_frame(viewer, &pen, function_place(mapping, callers[i]), end);
    }
}

static void draw_title(struct viewer *viewer)
{
    const struct history *history = &viewer->history;
    const struct task *task = history_at(viewer_thread(viewer), viewer->at.row.number).task;
    struct text *text = &viewer->scratch;
    struct pen pen = pen_start(viewer->terminal, 0, STYLE_BAR);
    text_add_char(text, ' ');
    text_add_name(text, task->comm, 0);
    text_printf(text, ", thread %" PRId32, task->tid);
    if (history->threads.count > 1)
        text_printf(text, " (%zu of %zu)", viewer->at.thread + 1, history->threads.count);
    if (!history->news.is_done)
        text_printf(text, "  Reading: %.0f%%", 100 * history->news.progress);
    pen_flush(&pen, STYLE_BAR, text);
    text_printf(text, "Instructions%*s", history->news.tick ? TIME_WIDTH : 0,
                history->news.tick ? "Time" : "");
    write_at_right(&pen, STYLE_BAR, text);
}

void viewer_draw_status(struct viewer *viewer)
{
    struct text *text = &viewer->scratch;
    const int row = terminal_height(viewer->terminal) - FOOTING_ROWS;
    if (row <= TITLE_ROWS)
        return;
    const struct thread_history *thread = viewer_thread(viewer);
    const struct moment moment = history_at(thread, viewer->at.row.number);
    struct pen pen = pen_start(viewer->terminal, row, STYLE_BAR);
    text_add_char(text, ' ');
    text_add_with_commas(text, viewer->at.row.number + 1);
    text_add_string(text, " of ");
    text_add_with_commas(text, thread->end);
    if (viewer->history.time.end) {
        text_add_string(text, "  ");
        add_seconds(text, moment.time);
    }
    text_printf(text, "  %" PRIx64 " ", moment.address);
    if (moment_place(moment).symbol)
        add_offset(text, moment_place(moment));
    pen_flush(&pen, STYLE_BAR, text);

    static const struct key_help hints[] = {{"s", "into"},    {"n", "over"}, {"o", "out"},  {"S N O", "back"},
                                            {"c", "longest"}, {"?", "keys"}, {"q", "quit"}, {0}};
    if (viewer->message.size) {
        pen = pen_start(viewer->terminal, row + 1, STYLE_PLAIN);
        pen.column = 1;
        pen_write(&pen, STYLE_STRONG, text_string(&viewer->message));
    } else {
        draw_key_hints(viewer->terminal, hints);
    }
}

void viewer_draw(struct viewer *viewer)
{
    terminal_clear(viewer->terminal);
    find_rows(viewer);
    draw_title(viewer);
    draw_tree(viewer);
    if (pane_rows(viewer)) {
        const int top = TITLE_ROWS + (int)viewer_tree_height(viewer);
        draw_panes(viewer, top);
        timeline_draw(viewer, top + pane_rows(viewer));
    }
    viewer_draw_status(viewer);
    draw_warning_count(viewer->terminal, terminal_height(viewer->terminal) - FOOTING_ROWS,
                       viewer->history.session->setup.warnings);
}
