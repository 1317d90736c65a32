/* What the parts of the browser share. */
#pragma once

#include "annotate/arrows.h"
#include "annotate/browser/browser.h"
#include "profile/call_graph.h"
#include "tui/pages.h"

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

/* The callers and callees of an entry that has been unfolded. */
struct entry_graphs {
    struct call_graph sides[2];
};

/* An entry; or under it the heading of one of its graphs, or a branch of that. */
struct entry_row {
    const struct entry *entry;
    struct call_graph *graph;    /* or NULL */
    struct graph_branch *branch; /* likewise */
    unsigned depth;
    bool is_heir; /* it is the only branch under that of the row above */
};

/* The entries of a report. */
struct entry_view {
    struct ranking_options options;
    struct ranking ranking;
    struct entry_graphs **graphs; /* for each entry; NULL while it is folded */
    VEC(struct entry_row) rows;
    struct list_cursor cursor;
    size_t passed;       /* how many entries the zoom and the filter leave */
    struct image *image; /* that is zoomed to, or NULL */
    bool only_kernel;
    struct text filter;
    int key_widths[MOST_SORT_KEYS], shown_widths[MOST_SORT_KEYS];
    bool hides_keys;
    int sideways;
};

/* The location that ROW is about, or NULL if the keys name none. VALUE is what they must name of it. */
const struct location *entry_row_location(const struct entry_view *view, const struct entry_row *row,
                                          enum key_value value);

struct browser {
    const struct browser_setup *setup;
    struct terminal *terminal;
    struct lister *lister;
    struct tables tables;
    const struct table *table; /* NULL only until a feed has brought samples */
    struct entry_view entries;
    struct list_cursor list; /* in the table's functions */
    struct code_view code;
    VEC(struct bookmark) trail;

    struct measure measure;
    struct label_options labels;
    bool raw_code, full_paths, whole_names;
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

/* Puts the list's cursor on FUNCTION; or at the top, returning false, if the table does not have it. */
bool browser_select_function(struct browser *browser, const struct function *function);

/* The list of functions. The key handler gets only keys that are not common to both views. */
void list_draw(struct browser *browser);
void list_handle_key(struct browser *browser, int key);

/* The entries of a report. */
void entries_draw(struct browser *browser);
void entries_handle_key(struct browser *browser, int key);

/* Ranks the entries of the table anew. What was selected or unfolded stays so. */
void entries_rank(struct browser *browser);
void entries_free(struct entry_view *view);

/* Appends NAME, escaped; without parameters and template arguments if it is long, unless all is asked for. */
void browser_add_name(const struct browser *browser, const char *name, struct text *out);

/* Appends what the first row says of the table. */
void browser_add_title(const struct browser *browser, struct text *out);

/* Like terminal_ask(). */
bool browser_ask(struct browser *browser, const char *question, struct text *answer);

/* Shows the code of FUNCTION at its hottest instruction. If it cannot be read, says so and returns false. */
bool code_open(struct browser *browser, const struct function *function);
void code_close(struct browser *browser);

/* Shows the same place with the present counts. */
void code_renew(struct browser *browser);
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
