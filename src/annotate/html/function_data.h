/* One function as the JSON that function.js reads. */
#pragma once

#include "annotate/listing_view.h"

/* Appends {"EVENT": [SAMPLES, PERIOD], ...}. */
void json_add_hits(struct text *out, const struct hits *hits);

/* Gives up and returns false if OUT grows beyond LIMIT bytes. */
bool json_add_listing(struct text *out, struct lister *lister, const struct listing *listing,
                      const struct view_options *options, size_t limit);
