/* The `synth` field: what Intel PT's own events say. */
#pragma once

#include "base/text.h"
#include "perfdata/sample.h"

/* Appends nothing if the sample is of an unknown kind or too short. */
void synth_text(const struct sample *sample, struct text *out);
