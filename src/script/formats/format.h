/* retread script --format: output for programs instead of text. docs/formats.md describes each. */
#pragma once

#include "script/plan.h"

/* Checks that NAME is a format and that SETTINGS can be used with it. Call it before starting a pager. */
MUST_USE struct error *format_check(const char *name, const struct script_settings *settings);

/* Changes QUERY, which script_configure_query() has filled in, to what the checked format needs. */
void format_configure(const char *name, struct query *query);

/* Runs PIPELINE, for which PLAN was made. */
MUST_USE struct error *format_run(const char *name, const struct plan *plan, struct pipeline *pipeline,
                                  struct output *output);
