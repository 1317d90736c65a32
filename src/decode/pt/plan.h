/* Decides from the options and the recording what the Intel PT decoders make. */
#pragma once

#include "decode/pt/trace.h"

/* Sets TRACE's plan and its synthetic events. The machine must have seen every record. */
void pt_make_plan(struct pt_trace *trace);
