/* The terminal browser: a list of functions or the entries of a report, and the code of one function. */
#pragma once

#include "annotate/listing_view.h"
#include "profile/figures.h"

/* What keeps a profile growing while it is shown. */
struct browser_feed {
    void *context;
    /* Takes in samples for a moment, or until KEYBOARD has something. True if the screen is due to show them.
     */
    bool (*update)(void *context, int keyboard);
    void (*clear)(void *context);
    void (*describe)(void *context, struct text *out); /* for the title */
    bool (*wants_end)(void *context);
};

struct browser_setup {
    struct lister *lister;
    struct table_options tables;
    const struct view_options *look;
    const struct function *first; /* it starts in the code of this one, unless that is NULL */

    /* If the profile has paths, these make the entries that it starts with. */
    const struct ranking_options *ranking;
    struct figure_options figures;
    const struct browser_feed *feed; /* or NULL */
};

/* True if the browser can run on standard output. */
bool browser_is_usable(void);

/* Runs until the user quits. Without a feed, the options must give a table. */
MUST_USE struct error *browse(const struct browser_setup *setup);
