/* Intel PT as a trace source. */
#pragma once

#include "flow/source.h"

MUST_USE struct error *pt_source_create(const struct trace_setup *setup, const struct record *info,
                                        struct trace_source **source);
