#include "annotate/browser/browser.h"

#include "annotate/browser/state.h"
#include "image/function_name.h"

enum {
    LONGEST_WHOLE_NAME = 48,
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
    {"V", "Show long names whole, or shortened"},
    {"w", "Show the warnings"},
    {"h F1", "Show this help"},
    {0},
};

static const struct key_help all_entry_keys[] = {
    {"Up Down PgUp PgDn", "Move; also Space, Home and End"},
    {"Enter a", "Show the code of the function"},
    {"+ Right Left", "Unfold or fold its callers and callees"},
    {"e c", "Unfold or fold all that is under it"},
    {"E C", "Unfold or fold all entries"},
    {"t", "Zoom to its thread, or out"},
    {"d", "Zoom to its file, or out"},
    {"k", "Zoom to the kernel, or out"},
    {"/", "Show only the entries with this text"},
    {"Escape", "Zoom out, and show all"},
    {"Tab", "Show the next event"},
    {"F", "Shares of all, or of the thread and the filters"},
    {"V", "Show long names whole, or shortened"},
    {"[ ]", "Scroll sideways"},
    {"z", "Drop the samples so far, in top"},
    {"w", "Show the warnings"},
    {"h ? F1", "Show this help"},
    {"q Ctrl-C", "Quit"},
    {0},
};

static const struct key_help list_keys[] = {
    {"Enter", "open"}, {"/", "search"}, {"h", "help"}, {"q", "quit"}, {0}};
static const struct key_help entry_keys[] = {
    {"Enter", "code"}, {"+", "calls"}, {"t", "thread"}, {"d", "file"},
    {"/", "filter"},   {"h", "help"},  {"q", "quit"},   {0}};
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
    draw_key_hints(browser->terminal, keys);
}

static bool shows_entries(const struct browser *browser)
{
    return browser->setup->ranking && !browser->code.listing;
}

void browser_add_name(const struct browser *browser, const char *name, struct text *out)
{
    function_name_add_brief(out, name, browser->whole_names ? SIZE_MAX : LONGEST_WHOLE_NAME);
}

void browser_add_title(const struct browser *browser, struct text *out)
{
    const struct browser_feed *feed = browser->setup->feed;
    text_add_char(out, ' ');
    if (feed)
        feed->describe(feed->context, out);
    if (!browser->table)
        return;
    if (feed)
        text_add_name(out, browser->table->name, 0);
    else
        write_table_summary(browser->lister->profile, browser->table, out);
    if (browser->tables.list.count > 1)
        text_printf(out, "  (event %td of %zu: press %s)", browser->table - browser->tables.list.items + 1,
                    browser->tables.list.count, shows_entries(browser) ? "Tab" : "e");
}

static void draw(void *context)
{
    struct browser *browser = context;
    terminal_clear(browser->terminal);
    if (browser->code.listing)
        code_draw(browser);
    else if (shows_entries(browser))
        entries_draw(browser);
    else
        list_draw(browser);
    draw_footing(browser, browser->code.listing    ? code_keys
                          : shows_entries(browser) ? entry_keys
                                                   : list_keys);
    if (!browser->message.size)
        draw_warning_count(browser->terminal, terminal_height(browser->terminal) - FOOTING_ROWS,
                           browser->lister->warnings);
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

bool browser_select_function(struct browser *browser, const struct function *function)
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
    if (!browser->table)
        return;
    const struct table *first = browser->tables.list.items, *old = browser->table;
    browser->table = first + (size_t)(old + 1 - first) % browser->tables.list.count;
    if (browser->setup->ranking)
        entries_rank(browser);
    else
        browser_select_function(browser, old->functions.items[browser->list.index]);
}

/* Makes the tables anew, and stays with the same event. */
static void take_profile(struct browser *browser)
{
    const struct event *event = browser->table ? browser->table->columns.items[0].event : NULL;
    struct tables old = browser->tables;
    browser->tables = (struct tables){0};
    tables_build(&browser->tables, browser->lister->profile, &browser->setup->tables);
    browser->table = browser->tables.list.items;
    vec_for_each (table, &browser->tables.list)
        if (table->columns.items[0].event == event)
            browser->table = table;
    if (browser->setup->ranking)
        entries_rank(browser);
    if (browser->code.listing)
        code_renew(browser);
    tables_free(&old);
}

/* False if the feed wants the browser to end. */
static bool keep_feed_going(struct browser *browser)
{
    const struct browser_feed *feed = browser->setup->feed;
    if (feed && feed->update(feed->context, terminal_descriptor(browser->terminal)))
        take_profile(browser);
    return !feed || !feed->wants_end(feed->context);
}

/* A key is meant for what is on the screen, so the feed has its turn only when none has come. */
static int read_key(void *context)
{
    struct browser *browser = context;
    int key = terminal_read_key(browser->terminal);
    return key != PRESS_REDRAW || keep_feed_going(browser) ? key : PRESS_QUIT;
}

static int draw_and_read_key(void *context, const char *question, const char *answer)
{
    struct browser *browser = context;
    draw(browser);
    terminal_draw_prompt(browser->terminal, question, answer);
    return read_key(browser);
}

static bool handle_common_key(struct browser *browser, int key)
{
    const struct browser_feed *feed = browser->setup->feed;
    const struct page_host host = {browser->terminal, read_key, browser};
    if (key == 'h' || key == PRESS_HELP || (key == '?' && shows_entries(browser))) {
        show_keys(host, shows_entries(browser) ? all_entry_keys : all_keys);
    } else if (key == 'w') {
        show_warnings(host, browser->lister->warnings);
    } else if (key == 'V') {
        browser->whole_names = !browser->whole_names;
    } else if (key == (shows_entries(browser) ? '\t' : 'e')) {
        next_table(browser);
    } else if (key == 'z' && feed) {
        feed->clear(feed->context);
        take_profile(browser);
    } else {
        return false;
    }
    return true;
}

bool browser_ask(struct browser *browser, const char *question, struct text *answer)
{
    return terminal_ask(question, answer, draw_and_read_key, browser);
}

static void handle_key(struct browser *browser, int key)
{
    struct measure *measure = &browser->measure;
    if (handle_common_key(browser, key))
        return;
    if (shows_entries(browser)) {
        entries_handle_key(browser, key);
        return;
    }
    if (key == '/' || key == '?') {
        if (!browser_ask(browser, key == '/' ? "/" : "?", &browser->pattern))
            return;
        browser->backwards = key == '?';
        key = 'n';
    }
    if (key == 't')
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

struct error *browse(const struct browser_setup *setup)
{
    const struct view_options *look = setup->look;
    struct browser browser = {.setup = setup,
                              .lister = setup->lister,
                              .measure = look->measure,
                              .raw_code = look->raw_code,
                              .full_paths = look->full_paths,
                              .hide_source = look->hide_source,
                              .hide_arrows = look->hide_arrows,
                              .labels = look->labels};
    if (setup->ranking)
        browser.entries.options = *setup->ranking;
    struct error *error = terminal_open(&browser.terminal);
    if (error)
        return error;
    if (setup->feed)
        terminal_wait_at_most(browser.terminal, 0);
    take_profile(&browser);
    if (setup->first) {
        while (!browser_select_function(&browser, setup->first))
            browser.table++;
        code_open(&browser, setup->first);
    }
    for (;;) {
        draw(&browser);
        int key = read_key(&browser);
        if (key == 'q' || key == PRESS_QUIT ||
            (key == PRESS_ESCAPE && !browser.code.listing && !setup->ranking))
            break;
        if (key != PRESS_REDRAW) {
            browser.message.size = 0;
            handle_key(&browser, key);
        }
    }
    terminal_close(browser.terminal);
    code_close(&browser);
    entries_free(&browser.entries);
    tables_free(&browser.tables);
    vec_free(&browser.trail);
    text_free(&browser.pattern);
    text_free(&browser.message);
    text_free(&browser.scratch);
    return NULL;
}
