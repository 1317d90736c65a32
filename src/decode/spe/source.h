/* Arm's Statistical Profiling Extension, as a source of samples. */
#pragma once

#include "flow/source.h"

MUST_USE struct error *spe_source_create(const struct trace_setup *setup, const struct record *info,
                                         struct trace_source **result);
