/* The text views, in the layouts of perf annotate --stdio and --stdio2. */
#pragma once

#include "annotate/listing_view.h"
#include "base/output.h"

enum print_layout {
    LAYOUT_STDIO,
    LAYOUT_STDIO2,
};

/* Appends one function. */
void print_listing_view(const struct listing_view *shown, enum print_layout layout,
                        const struct view_options *options, struct text *out);

/* Writes every function of every table whose code can be read, and returns how many that was. */
size_t print_tables(struct lister *lister, const struct tables *tables, enum print_layout layout,
                    const struct view_options *options, struct output *output);
