/* What the user is told about stretches of a trace that cannot be shown. */
#pragma once

#include "trace/coresight/element.h"
#include "trace/flow.h"

/* The event of a FLOW_ERROR item for GAP. The advice differs for a SNAPSHOT directory. */
struct flow_event gap_event(const struct element *gap, bool snapshot);
