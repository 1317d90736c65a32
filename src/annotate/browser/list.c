/* The list of functions. */
#include "annotate/browser/state.h"

enum {
    BAR_WIDTH = 8,
    MAX_IMAGE_WIDTH = 28,
};

/* Where the columns start. */
struct list_layout {
    struct measure measure;
    int measure_width;
    int image, function;
    double peak; /* the share of the hottest function */
};

static struct list_layout make_layout(const struct browser *browser)
{
    const struct table *table = browser->table;
    struct list_layout layout = {.measure = browser->measure};
    layout.measure.global = true;
    layout.measure_width = measure_width(layout.measure, table);
    size_t image_width = strlen("Program");
    vec_for_each (function, &table->functions) {
        double share = measure_peak(layout.measure, table, *function, (*function)->hits);
        size_t length = strlen(image_short_name(function_image(*function)));
        layout.peak = MAX(layout.peak, share);
        image_width = MAX(image_width, length);
    }
    layout.image = (layout.measure_width + 1) * (int)table->columns.count + BAR_WIDTH + 3;
    layout.function = layout.image + (int)MIN(image_width, MAX_IMAGE_WIDTH) + 2;
    return layout;
}

static void draw_function(struct browser *browser, const struct list_layout *layout, size_t index)
{
    const struct function *function = browser->table->functions.items[index];
    struct text *text = &browser->scratch;
    struct pen pen = pen_start(browser->terminal, HEADING_ROWS + (int)(index - browser->list.top),
                               index == browser->list.index ? STYLE_SELECTED : STYLE_PLAIN);
    double heat = measure_peak(layout->measure, browser->table, function, function->hits) / layout->peak;
    vec_for_each (column, &browser->table->columns)
        measure_write(layout->measure, column, function, function->hits, layout->measure_width + 1, text);
    pen_flush(&pen, heat_style(heat), text);
    pen_advance(&pen, 0, 1);
    pen_bar(&pen, heat, BAR_WIDTH);
    pen_advance(&pen, layout->image, 0);
    text_add_name(text, image_short_name(function_image(function)), 0);
    text->size = MIN(text->size, MAX_IMAGE_WIDTH);
    pen_flush(&pen, STYLE_DIM, text);
    pen_advance(&pen, layout->function, 1);
    browser_add_name(browser, function_name(function), text);
    pen_flush(&pen, STYLE_PLAIN, text);
}

void list_draw(struct browser *browser)
{
    const struct table *table = browser->table;
    struct terminal *terminal = browser->terminal;
    struct text *text = &browser->scratch;
    struct list_layout layout = make_layout(browser);
    size_t height = browser_body_height(browser), count = table->functions.count;
    cursor_reveal(&browser->list, count, height);

    struct pen pen = pen_start(terminal, 0, STYLE_BAR);
    browser_add_title(browser, text);
    pen_flush(&pen, STYLE_BAR, text);

    pen = pen_start(terminal, 1, STYLE_PLAIN);
    text_add_name(text, measure_title(layout.measure), layout.measure_width + 1);
    text_fill(text, ' ', layout.image - (ptrdiff_t)text->size);
    text_printf(text, "%-*sFunction", layout.function - layout.image, "Program");
    pen_flush(&pen, STYLE_STRONG, text);

    pen = pen_start(terminal, HEADING_ROWS + (int)height, STYLE_BAR);
    text_printf(text, " %zu of %zu  ", browser->list.index + 1, count);
    const char *path = image_long_name(function_image(table->functions.items[browser->list.index]));
    text_add_name(text, browser->full_paths ? path : basename(path), 0);
    pen_flush(&pen, STYLE_BAR, text);

    for (size_t i = browser->list.top; i < MIN(browser->list.top + height, count); i++)
        draw_function(browser, &layout, i);
}

static bool function_matches(const struct browser *browser, size_t index, const char *pattern)
{
    const struct function *function = browser->table->functions.items[index];
    return strcasestr(function_name(function), pattern) ||
           strcasestr(image_short_name(function_image(function)), pattern);
}

void list_handle_key(struct browser *browser, int key)
{
    size_t count = browser->table->functions.count;
    if (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'a')
        code_open(browser, browser->table->functions.items[browser->list.index]);
    else if (key == 'n')
        browser_search(browser, &browser->list, count, function_matches);
    else if (key == 'l')
        browser->full_paths = !browser->full_paths;
    else
        cursor_move(&browser->list, key, count, browser_body_height(browser));
}
