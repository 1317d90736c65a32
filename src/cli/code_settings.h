/* How code is shown, as far as perf's settings for annotate decide that. All views of code follow them. */
#pragma once

#include "annotate/listing_view.h"

/* Takes those that an option overrides by coming later. */
void take_code_settings(struct view_options *look, struct listing_options *listing,
                        struct image_options *images);
