/* Prints a recording as text: joins the pipeline to the filters and the field writers. */
#pragma once

#include "script/plan.h"

/* Fills in what QUERY must say for a cursor to supply what SETTINGS and FILTER ask for. */
void script_configure_query(const struct script_settings *settings, const struct filter *filter,
                            struct query *query);

/* Runs PIPELINE, for which PLAN was made. */
MUST_USE struct error *script_run(const struct plan *plan, struct pipeline *pipeline, struct output *output);
