/* One function as the JSON that page.js reads. */
#pragma once

#include "annotate/listing_view.h"

/* Appends {"EVENT": [SAMPLES, PERIOD], ...}. */
void json_add_hits(struct text *out, const struct hits *hits);

void json_add_listing(struct text *out, struct lister *lister, const struct listing *listing,
                      const struct view_options *options);
