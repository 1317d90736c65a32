/* The web page: one file with the data, the style and the script that shows it. */
#pragma once

#include "annotate/listing_view.h"
#include "base/output.h"

/*
 * Writes the page, with TITLE as its name, and returns how many functions have their code in it or lack it
 * only for want of room. The page repeats the lister's warnings, since its reader will not have seen them.
 */
size_t html_write(struct lister *lister, const struct tables *tables, const struct view_options *options,
                  const char *title, struct output *output);
