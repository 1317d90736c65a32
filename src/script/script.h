/* Prints a recording as text: joins the pipeline to the filters and the field writers. */
#pragma once

#include "fields/plan.h"

/* Runs PIPELINE, for which PLAN was made. */
MUST_USE struct error *script_run(const struct plan *plan, struct pipeline *pipeline, struct output *output);

/* The listing of brstackinsn and its kin. */
extern const struct field_lister script_branch_code;
