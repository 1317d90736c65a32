/* What two surveyed routes ran in all: their programs, and the instructions of each function. */
#pragma once

#include "answers/route.h"

/* Fails if the two ran different builds of a program or library. */
MUST_USE struct error *check_builds(const struct route routes[static 2]);

/* A table of the MOST functions whose counts differ most; nothing if none does. */
void write_count_changes(const struct route routes[static 2], size_t most, struct text *out);
