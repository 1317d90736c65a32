/* Copies of records and samples that last as long as an arena. */
#pragma once

#include "base/arena.h"
#include "perfdata/sample.h"

const struct record *record_copy(struct arena *arena, const struct record *record);

/* A recorded sample still points into its record. */
struct sample *sample_copy(struct arena *arena, const struct sample *sample);
