/* How code is shown, as far as perf's settings for annotate decide that. All views of code follow them. */
#pragma once

#include "annotate/listing_view.h"
#include "cli/options.h"

/* Takes those that an option overrides by coming later. */
void take_code_settings(struct view_options *look, struct listing_options *listing,
                        struct image_options *images);

/* -M and --prefix-strip; and once all options are read, whether the latter makes sense. */
MUST_USE struct error *take_syntax_option(struct listing_options *listing, const struct option_use *use);
MUST_USE struct error *take_prefix_strip_option(struct listing_options *listing,
                                                const struct option_use *use);
MUST_USE struct error *check_prefix_options(const struct listing_options *listing);
