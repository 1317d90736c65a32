#include "annotate/browser/browser.h"

#include "annotate/browser/state.h"

struct key_help {
    const char *keys, *meaning;
};

static const struct key_help all_keys[] = {
    {"Up Down PgUp PgDn", "Move; also Space, Home and End"},
    {"Enter Right", "Open the function, or follow the call or jump"},
    {"Escape Left", "Go back"},
    {"q Ctrl-C", "Quit"},
    {"/ ?", "Search forwards or backwards"},
    {"n", "Search again"},
    {"e", "Show the next event"},
    {"t", "Show percent, period or samples"},
    {"p", "Percent of the function, or of the recording"},
    {"b", "Percent of the period, or of the samples"},
    {"H", "Go to the hottest instruction"},
    {"Tab Shift-Tab", "Go to the next or previous hottest"},
    {"< >", "Go to the previous or next function"},
    {"s", "Show or hide source"},
    {"k", "Show or hide line numbers"},
    {"l", "Show source files with or without directories"},
    {"j", "Show or hide jump arrows"},
    {"J", "Show or hide how many jumps lead to each target"},
    {"o", "Show addresses and full operands, or offsets"},
    {"O", "Show offsets of jump targets, of calls too, or of all"},
    {"[ ]", "Scroll the code sideways"},
    {"h F1", "Show this help"},
};

static const struct key_help list_keys[] = {
    {"Enter", "open"}, {"/", "search"}, {"h", "help"}, {"q", "quit"}, {0}};
static const struct key_help code_keys[] = {
    {"Enter", "follow"}, {"Esc", "back"}, {"Tab", "next hottest"}, {"/", "search"},
    {"s", "source"},     {"h", "help"},   {"q", "quit"},           {0}};

static void draw_footing(struct browser *browser, const struct key_help *keys)
{
    int bottom = terminal_height(browser->terminal) - 1;
    if (bottom < HEADING_ROWS + FOOTING_ROWS)
        return;
    if (browser->message.size) {
        struct pen pen = pen_start(browser->terminal, bottom - 1, STYLE_BAR);
        pen_advance(&pen, 1, 0);
        pen_write(&pen, STYLE_BAR, text_string(&browser->message));
    }
    struct pen pen = pen_start(browser->terminal, bottom, STYLE_PLAIN);
    for (pen.column = 1; keys->keys; keys++) {
        pen_write(&pen, STYLE_STRONG, keys->keys);
        pen_advance(&pen, 0, 1);
        pen_write(&pen, STYLE_DIM, keys->meaning);
        pen_advance(&pen, 0, 2);
    }
}

static void draw(void *context)
{
    struct browser *browser = context;
    terminal_clear(browser->terminal);
    if (browser->code.listing)
        code_draw(browser);
    else
        list_draw(browser);
    draw_footing(browser, browser->code.listing ? code_keys : list_keys);
}

static void show_help(struct browser *browser)
{
    struct terminal *terminal = browser->terminal;
    for (size_t top = 0;;) {
        size_t height = (size_t)MAX(terminal_height(terminal) - 2, 1);
        top = MIN(top, ARRAY_SIZE(all_keys) - MIN(height, ARRAY_SIZE(all_keys)));
        bool more = top + height < ARRAY_SIZE(all_keys);
        terminal_clear(terminal);
        struct pen pen = pen_start(terminal, 0, STYLE_BAR);
        pen_write(&pen, STYLE_BAR, more ? " Keys (Down shows more, any other closes)" : " Keys (any closes)");
        for (size_t i = top; i < MIN(top + height, ARRAY_SIZE(all_keys)); i++) {
            pen = pen_start(terminal, (int)(i - top) + 2, STYLE_PLAIN);
            pen_advance(&pen, 2, 0);
            pen_write(&pen, STYLE_STRONG, all_keys[i].keys);
            pen_advance(&pen, 22, 1);
            pen_write(&pen, STYLE_PLAIN, all_keys[i].meaning);
        }
        int key = terminal_read_key(terminal);
        if (key == PRESS_DOWN || key == PRESS_UP)
            top = key == PRESS_DOWN ? top + 1 : top - MIN(top, 1);
        else if (key != PRESS_REDRAW)
            return;
    }
}

void browser_search(struct browser *browser, struct list_cursor *cursor, size_t count,
                    bool (*matches)(const struct browser *browser, size_t index, const char *pattern))
{
    if (!browser->pattern.size) {
        text_add_string(&browser->message, "Press / to search");
        return;
    }
    const char *pattern = text_string(&browser->pattern);
    for (size_t step = 1; step <= count; step++) {
        size_t index = (cursor->index + (browser->backwards ? count - step : step)) % count;
        if (matches(browser, index, pattern)) {
            cursor_go_to(cursor, index, browser_body_height(browser));
            return;
        }
    }
    text_printf(&browser->message, "Not found: %s", pattern);
}

/* Puts the list's cursor on FUNCTION; or at the top, returning false, if the table does not have it. */
static bool select_function(struct browser *browser, const struct function *function)
{
    for (size_t i = 0; i < browser->table->functions.count; i++)
        if (browser->table->functions.items[i] == function) {
            browser->list.index = i;
            return true;
        }
    browser->list.index = 0;
    return false;
}

static void next_table(struct browser *browser)
{
    const struct table *first = browser->tables->list.items;
    const struct function *selected = browser->table->functions.items[browser->list.index];
    browser->table = first + (size_t)(browser->table + 1 - first) % browser->tables->list.count;
    select_function(browser, selected);
}

static void handle_key(struct browser *browser, int key)
{
    struct measure *measure = &browser->measure;
    if (key == '/' || key == '?') {
        browser->backwards = key == '?';
        if (!terminal_ask(browser->terminal, key == '/' ? "/" : "?", &browser->pattern, draw, browser))
            return;
        key = 'n';
    }
    if (key == 'h' || key == PRESS_HELP)
        show_help(browser);
    else if (key == 'e')
        next_table(browser);
    else if (key == 't')
        measure->shown = measure->shown == SHOW_SAMPLES ? SHOW_PERCENT : measure->shown + 1;
    else if (key == 'p')
        measure->global = !measure->global;
    else if (key == 'b')
        measure->by_hits = !measure->by_hits;
    else if (browser->code.listing)
        code_handle_key(browser, key);
    else
        list_handle_key(browser, key);
}

bool browser_is_usable(void)
{
    return terminal_is_usable();
}

struct error *browse(struct lister *lister, const struct tables *tables, const struct view_options *options,
                     const struct function *first)
{
    struct browser browser = {.lister = lister,
                              .tables = tables,
                              .table = tables->list.items,
                              .measure = options->measure,
                              .raw_code = options->raw_code,
                              .full_paths = options->full_paths,
                              .hide_source = options->hide_source,
                              .hide_arrows = options->hide_arrows,
                              .labels = options->labels};
    struct error *error = terminal_open(&browser.terminal);
    if (error)
        return error;
    if (first) {
        while (!select_function(&browser, first))
            browser.table++;
        code_open(&browser, first);
    }
    for (;;) {
        draw(&browser);
        int key = terminal_read_key(browser.terminal);
        if (key == 'q' || key == PRESS_QUIT || (key == PRESS_ESCAPE && !browser.code.listing))
            break;
        if (key != PRESS_REDRAW) {
            browser.message.size = 0;
            handle_key(&browser, key);
        }
    }
    terminal_close(browser.terminal);
    code_close(&browser);
    vec_free(&browser.trail);
    text_free(&browser.pattern);
    text_free(&browser.message);
    text_free(&browser.scratch);
    return NULL;
}
