/* The value of --time: spans in seconds, or in percent of the recording. */
#pragma once

#include "flow/source.h"

typedef VEC(struct time_range) time_ranges;

/* False unless TEXT is SECONDS[.FRACTION]. */
bool time_parse_seconds(const char *text, uint64_t *time);

/*
 * Appends the spans in TEXT to RANGES. WHOLE runs from the first sample to the last, and is zero if the
 * recording does not say. If RELATIVE, seconds count from the first sample.
 */
MUST_USE struct error *time_ranges_parse(const char *text, struct time_range whole, bool relative,
                                         time_ranges *ranges);
