/* Arm CoreSight (ETMv3, PTM, ETMv4 and ETE) as a trace source. */
#pragma once

#include "flow/source.h"

/* Creates the source for INFO, an AUXTRACE_INFO record of type CS_ETM. */
MUST_USE struct error *coresight_source_create(const struct trace_setup *setup, const struct record *info,
                                               struct trace_source **source);
