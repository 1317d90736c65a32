/* Intel's Branch Trace Store, recorded as AUX data, as a trace source. */
#pragma once

#include "flow/source.h"

MUST_USE struct error *bts_source_create(const struct trace_setup *setup, const struct record *info,
                                         struct trace_source **source);
