/* Runs perf's Python scripts, by becoming Python with the package that is built on libretread. */
#pragma once

#include "cli/script.h"

/* Checks that REQUEST, which has -s or -g, is one for Python, and makes it so. */
MUST_USE struct error *choose_python(struct script_request *request);

/* Returns only if that fails, with the exit status. */
int run_python(struct script_request *request);
