/* Chooses the decoder for a trace. */
#pragma once

#include "flow/source.h"

/* Creates the source that INFO, an AUXTRACE_INFO record, calls for. */
MUST_USE struct error *trace_source_create(const struct trace_setup *setup, const struct record *info,
                                           struct trace_source **source);
