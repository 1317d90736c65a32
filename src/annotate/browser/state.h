/* What the parts of the browser share. */
#pragma once

#include "annotate/arrows.h"
#include "annotate/listing_view.h"
#include "tui/terminal.h"

enum {
    HEADING_ROWS = 2, /* the title and the names of the columns */
    FOOTING_ROWS = 2, /* the status and the keys */
};

/* A place to come back to. */
struct bookmark {
    const struct function *function;
    uint32_t offset;
    size_t rows_above; /* how far down the screen it was */
};

/* The function whose code is shown. */
struct code_view {
    struct listing *listing; /* NULL while the list of functions is shown */
    struct arrows arrows;
    VEC(const struct row *) rows; /* those that are not hidden */
    struct list_cursor cursor;
    int sideways; /* columns that the code is scrolled by */
};

struct browser {
    struct terminal *terminal;
    struct lister *lister;
    const struct tables *tables;
    const struct table *table;
    struct list_cursor list; /* in the table's functions */
    struct code_view code;
    VEC(struct bookmark) trail;

    struct measure measure;
    struct label_options labels;
    bool raw_code, full_paths;
    bool hide_source, hide_arrows;

    struct text pattern; /* of the last search */
    bool backwards;
    struct text message; /* for the status row, until the next key */
    struct text scratch;
};

/* How many rows there are between heading and footing; at least one. */
static inline size_t browser_body_height(const struct browser *browser)
{
    return (size_t)MAX(terminal_height(browser->terminal) - HEADING_ROWS - FOOTING_ROWS, 1);
}

/*
 * Moves CURSOR to the next of COUNT rows that MATCHES the pattern, going round at the end. If there is none,
 * says so.
 */
void browser_search(struct browser *browser, struct list_cursor *cursor, size_t count,
                    bool (*matches)(const struct browser *browser, size_t index, const char *pattern));

/* The list of functions. The key handler gets only keys that are not common to both views. */
void list_draw(struct browser *browser);
void list_handle_key(struct browser *browser, int key);

/* Shows the code of FUNCTION at its hottest instruction. If it cannot be read, says so and returns false. */
bool code_open(struct browser *browser, const struct function *function);
void code_close(struct browser *browser);
void code_draw(struct browser *browser);
void code_handle_key(struct browser *browser, int key);

static inline const struct instruction *code_selected(const struct code_view *code)
{
    return code->rows.items[code->cursor.index]->instruction;
}

static inline struct listing_view code_listing_view(const struct browser *browser)
{
    return listing_view_make(browser->lister->profile, browser->table, browser->code.listing,
                             browser->measure);
}
