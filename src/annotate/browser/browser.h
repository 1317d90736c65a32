/* The terminal browser: a list of functions, and the code of one. */
#pragma once

#include "annotate/listing_view.h"

/* True if the browser can run on standard output. */
bool browser_is_usable(void);

/* Runs until the user quits. It starts in the code of FIRST, which is in one of TABLES, unless that is NULL.
 */
MUST_USE struct error *browse(struct lister *lister, const struct tables *tables,
                              const struct view_options *options, const struct function *first);
