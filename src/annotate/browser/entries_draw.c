/* Drawing the entries of a report. */
#include "annotate/browser/state.h"

#include <inttypes.h>

enum {
    MARK_WIDTH = 2,
    WIDEST_KEY = 24, /* but the last */
    NARROWEST_KEY = 12,
    ROOM_FOR_NAMES = 28,
    INDENT = 2,
};

/* How many columns the keys need, if the last is to show the start of most names. */
static int room_needed(const struct entry_view *view)
{
    size_t last = view->options.keys.count - 1;
    int sum = MIN(view->key_widths[last], ROOM_FOR_NAMES);
    for (size_t i = 0; i < last; i++)
        sum += view->shown_widths[i] ? view->shown_widths[i] + 2 : 0;
    return sum;
}

/* In a narrow terminal the names of threads and files are cut, and then left out. */
static void fit_keys(struct browser *browser, const struct figure_columns *figures)
{
    struct entry_view *view = &browser->entries;
    const sort_keys *keys = &view->options.keys;
    int room = terminal_width(browser->terminal) - MARK_WIDTH - 1;
    for (size_t i = 0; i < figures->count; i++)
        room -= figures->items[i].width * (int)browser->table->columns.count + 1;
    for (size_t i = 0; i < keys->count; i++)
        view->shown_widths[i] =
            browser->whole_names ? view->key_widths[i] : MIN(view->key_widths[i], WIDEST_KEY);
    view->hides_keys = false;
    for (const int *width = (const int[]){NARROWEST_KEY, 0, -1}; *width >= 0 && !browser->whole_names;
         width++) {
        for (size_t i = 0; i + 1 < keys->count && room_needed(view) > room; i++) {
            if (keys->items[i]->value == VALUE_COMM || keys->items[i]->value == VALUE_DSO) {
                view->shown_widths[i] = MIN(view->shown_widths[i], *width);
                view->hides_keys = !*width;
            }
        }
    }
}

/* The last key has the rest of the row. */
static void draw_key(struct browser *browser, struct pen *pen, size_t key, enum style style)
{
    struct text *text = &browser->scratch;
    size_t width = (size_t)browser->entries.shown_widths[key];
    if (key + 1 < browser->entries.options.keys.count) {
        text->size = MIN(text->size, width);
        text_fill(text, ' ', width ? (ptrdiff_t)(width + 2 - text->size) : 0);
    }
    pen_flush(pen, style, text);
}

static void draw_mark(struct pen *pen, bool can_unfold, bool is_unfolded)
{
    pen_write(pen, STYLE_DIM, !can_unfold ? "  " : is_unfolded ? "- " : "+ ");
}

static void draw_entry(struct browser *browser, struct pen *pen, const struct figure_columns *figures,
                       const struct entry *entry)
{
    const struct entry_view *view = &browser->entries;
    const struct ranking *ranking = &view->ranking;
    struct text *text = &browser->scratch;
    draw_mark(pen, ranking->paths->has_stacks, view->graphs[entry - ranking->entries.items]);
    for (const struct figure_column *column = figures->items; column < figures->items + figures->count;
         column++) {
        for (size_t event = 0; event < ranking->table->columns.count; event++) {
            figure_write(column, ranking, event, entry->self[event], entry->total[event], text);
            double share = ranking_percent(ranking, event, entry->self[event]) / 20;
            pen_flush(pen, column->figure == FIGURE_SELF ? heat_style(share) : STYLE_PLAIN, text);
        }
        pen_advance(pen, 0, 1);
    }
    pen_advance(pen, 0, 1);
    pen->skip = view->sideways;
    for (size_t i = 0; i < view->options.keys.count; i++) {
        const struct sort_key *key = view->options.keys.items[i];
        const struct location *location =
            sort_key_location(key, ranking->paths, entry->context, entry->location);
        if (key->value == VALUE_SYMBOL && location->symbol) {
            text_add_string(text, location->kernel ? "[k] " : "[.] ");
            browser_add_name(browser, location->inlined ? location->inlined : symbol_name(location->symbol),
                             text);
            text_add_string(text, location->inlined ? " (inlined)" : "");
        } else {
            sort_key_write(key, ranking->paths, entry->context, entry->location, text);
        }
        draw_key(browser, pen, i, key->value == VALUE_DSO ? STYLE_DIM : STYLE_PLAIN);
    }
}

static void draw_branch(struct browser *browser, struct pen *pen, const struct entry_row *row)
{
    const struct entry_view *view = &browser->entries;
    const struct graph_branch *branch = row->branch;
    struct text *text = &browser->scratch;
    pen->skip = view->sideways;
    text_fill(text, ' ', (ptrdiff_t)row->depth * INDENT + MARK_WIDTH);
    pen_flush(pen, STYLE_PLAIN, text);
    draw_mark(pen, branch->child_count, branch->is_unfolded);
    if (!branch->location) {
        bool has_callers = row->graph == view->graphs[row->entry - view->ranking.entries.items]->sides;
        pen_write(pen, STYLE_STRONG, has_callers ? "Called by" : "Calls");
        return;
    }
    text_add_hundredths(text, ranking_percent(&view->ranking, 0, branch->cost), 0);
    text_add_string(text, "% ");
    pen_flush(pen, STYLE_DIM, text);
    const struct location *location = branch->location;
    if (location->symbol)
        browser_add_name(browser, location->inlined ? location->inlined : symbol_name(location->symbol),
                         text);
    else
        location_write_name(location, text);
    pen_flush(pen, STYLE_LINK, text);
    pen_write(pen, STYLE_INLINED, location->inlined ? " (inlined)" : "");
}

static void draw_titles(struct browser *browser, const struct figure_columns *figures)
{
    const struct entry_view *view = &browser->entries;
    struct text *text = &browser->scratch;
    struct pen pen = pen_start(browser->terminal, 1, STYLE_PLAIN);
    pen_advance(&pen, MARK_WIDTH, 0);
    for (size_t i = 0; i < figures->count; i++) {
        text_add_name(text, figures->items[i].title,
                      figures->items[i].width * (int)browser->table->columns.count);
        text_add_char(text, ' ');
    }
    text_add_char(text, ' ');
    pen_flush(&pen, STYLE_STRONG, text);
    pen.skip = view->sideways;
    for (size_t i = 0; i < view->options.keys.count; i++) {
        text_add_string(text, view->options.keys.items[i]->title);
        draw_key(browser, &pen, i, STYLE_STRONG);
    }
}

/* It says all that keeps entries from being shown. */
static void draw_status(struct browser *browser, int row)
{
    struct entry_view *view = &browser->entries;
    const struct ranking *ranking = &view->ranking;
    struct text *text = &browser->scratch;
    text_printf(text, " %zu entr%s", view->passed, view->passed == 1 ? "y" : "ies");
    if (view->options.one_thread)
        text_printf(text, " of thread %d", view->options.tid);
    if (view->image || view->only_kernel) {
        text_add_string(text, " in ");
        text_add_name(text, view->image ? image_short_name(view->image) : "the kernel", 0);
    }
    if (view->filter.size) {
        text_add_string(text, " with '");
        text_add_name(text, text_string(&view->filter), 0);
        text_add_char(text, '\'');
    }
    if (view->options.one_thread || view->image || view->only_kernel || view->filter.size)
        text_add_string(text, " (Escape shows all)");
    if (ranking->shown < ranking->entries.count)
        text_printf(text, "; %zu are under %g%%", ranking->entries.count - ranking->shown,
                    view->options.percent_limit);
    if (view->hides_keys)
        text_add_string(text, "; V shows all columns");
    if (view->options.relative)
        text_add_string(text, "; relative shares");
    if (ranking->paths && ranking->paths->lost_samples && !browser->setup->feed)
        text_printf(text, "; %" PRIu64 " samples were lost", ranking->paths->lost_samples);
    struct pen pen = pen_start(browser->terminal, row, STYLE_BAR);
    pen_flush(&pen, STYLE_BAR, text);
}

void entries_draw(struct browser *browser)
{
    struct entry_view *view = &browser->entries;
    size_t height = browser_body_height(browser);
    cursor_reveal(&view->cursor, view->rows.count, height);
    struct pen pen = pen_start(browser->terminal, 0, STYLE_BAR);
    browser_add_title(browser, &browser->scratch);
    pen_flush(&pen, STYLE_BAR, &browser->scratch);
    struct figure_columns figures = {0};
    if (browser->table) {
        figures = figures_choose(&view->ranking, browser->lister->profile, browser->setup->figures);
        fit_keys(browser, &figures);
    }
    draw_status(browser, HEADING_ROWS + (int)height);
    if (!browser->table)
        return;
    draw_titles(browser, &figures);
    for (size_t i = view->cursor.top; i < MIN(view->cursor.top + height, view->rows.count); i++) {
        const struct entry_row *row = &view->rows.items[i];
        pen = pen_start(browser->terminal, HEADING_ROWS + (int)(i - view->cursor.top),
                        i == view->cursor.index ? STYLE_SELECTED : STYLE_PLAIN);
        if (row->branch)
            draw_branch(browser, &pen, row);
        else
            draw_entry(browser, &pen, &figures, row->entry);
    }
}
