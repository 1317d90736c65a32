/* Decides from the options and the recording what the Intel PT decoders make. */
#pragma once

#include "decode/pt/trace.h"

/* Sets TRACE's plan, and what a source sets in its DECODING. */
void pt_make_plan(struct pt_trace *trace, struct decoding *decoding);
