/* What the user is told about stretches of a trace that cannot be shown. */
#pragma once

#include "decode/coresight/element.h"
#include "flow/flow.h"

/* The event of a FLOW_GAP item for GAP. The advice differs for a SNAPSHOT directory. */
struct flow_event gap_event(const struct element *gap, bool snapshot);
