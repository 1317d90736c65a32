/* The web page: one file with the data, the style and the script that shows it. */
#pragma once

#include "annotate/listing_view.h"
#include "base/output.h"

/*
 * Writes the page, with TITLE as its name. If the profile has call paths, it has flame graphs and callers
 * too. It repeats the lister's warnings, since its reader will not have seen them. Returns 0 if it is of no
 * use: it has no call paths, and the code of no function could be read.
 */
size_t html_write(struct lister *lister, const struct tables *tables, const struct view_options *options,
                  const char *title, struct output *output);
