/* When each thread ran. Without times, a thread's row stands for its instructions. */
#include "view/viewer.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 9,
    ROWS_OF_SCREEN_PER_THREAD = 8,
};

/* Each hides those before it. */
enum timeline_cell {
    CELL_IDLE,
    CELL_RUNS,
    CELL_GAP,
    CELL_SELECTED,
};

struct timeline_row {
    struct time_range whole;
    size_t width;
    uint8_t *cells;
};

int timeline_rows(const struct viewer *viewer)
{
    return (int)MIN(viewer->history.thread_count,
                    (size_t)(terminal_height(viewer->terminal) / ROWS_OF_SCREEN_PER_THREAD));
}

static size_t cell_of(const struct timeline_row *row, uint64_t time)
{
    double fraction = (double)(MAX(time, row->whole.start) - row->whole.start) /
                      ((double)(row->whole.end - row->whole.start) + 1);
    return MIN((size_t)(MIN(fraction, 1) * (double)row->width), row->width - 1);
}

static void mark(const struct timeline_row *row, struct time_range range, enum timeline_cell cell)
{
    for (size_t i = cell_of(row, range.start), last = cell_of(row, range.end); i <= last; i++)
        row->cells[i] = MAX(row->cells[i], (uint8_t)cell);
}

static void draw_thread(struct viewer *viewer, const struct thread_history *thread, int line)
{
    static const struct {
        enum style style;
        const char *unicode, *ascii;
    } looks[] = {[CELL_IDLE] = {STYLE_DIM, "·", "."},
                 [CELL_RUNS] = {STYLE_LINK, "━", "="},
                 [CELL_GAP] = {STYLE_HOTTEST, "!", "!"},
                 [CELL_SELECTED] = {STYLE_HOT, "█", "#"}};
    const bool has_times = viewer->history.time.end, is_own = thread == viewer_thread(viewer);
    struct timeline_row row = {has_times ? viewer->history.time
                                         : (struct time_range){thread->first, thread->end - 1},
                               (size_t)MAX(terminal_width(viewer->terminal) - LABEL_WIDTH - 1, 1)};
    row.cells = xcalloc(row.width, 1);
    vec_for_each (each, &thread->pieces) {
        const struct trace_piece *piece = *each;
        const uint64_t start = has_times ? piece->time.start : piece->first;
        for (size_t i = 0; i < piece->spell_count; i++)
            mark(&row, has_times ? piece->spells[i] : (struct time_range){start, start + piece->count - 1},
                 CELL_RUNS);
        if (piece->has_gap) {
            uint64_t gap = has_times ? piece->first_gap.time : piece->first_gap.number;
            mark(&row, (struct time_range){gap, gap}, CELL_GAP);
        }
    }
    if (is_own) {
        uint64_t place = has_times ? history_at(thread, viewer->at.row.number).time : viewer->at.row.number;
        mark(&row, (struct time_range){place, place}, CELL_SELECTED);
    }
    struct pen pen = pen_start(viewer->terminal, line, STYLE_PLAIN);
    text_printf(&viewer->scratch, "%*" PRId32 " ", LABEL_WIDTH - 1, thread->pieces.items[0]->task->tid);
    pen_flush(&pen, is_own ? STYLE_STRONG : STYLE_DIM, &viewer->scratch);
    for (size_t i = 0; i < row.width; i++)
        pen_glyph(&pen, looks[row.cells[i]].style, looks[row.cells[i]].unicode, looks[row.cells[i]].ascii);
    free(row.cells);
}

void timeline_draw(struct viewer *viewer, int line)
{
    const struct history *history = &viewer->history;
    size_t count = (size_t)timeline_rows(viewer), before = 0;
    for (size_t i = 0; i < viewer->at.thread; i++)
        before += history->threads.items[i] != NULL;
    size_t skipped = MIN(before - MIN(before, count / 2), history->thread_count - count);
    vec_for_each (thread, &history->threads) {
        if (*thread && skipped) {
            skipped--;
        } else if (*thread && count) {
            count--;
            draw_thread(viewer, *thread, line++);
        }
    }
}
