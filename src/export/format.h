/* retread script --format: output for programs instead of text. docs/formats.md describes each. */
#pragma once

#include "fields/plan.h"

/* Checks that NAME is a format and that SETTINGS can be used with it. Call it before starting a pager. */
MUST_USE struct error *format_check(const char *name, const struct script_settings *settings);

/* Changes QUERY, which plan_configure_query() has filled in, to what the checked format needs. */
void format_configure(const char *name, struct query *query);

struct export_job {
    const struct plan *plan;
    struct pipeline *pipeline; /* for which the plan was made */
    struct output *output;
    const struct field_lister *branch_code;
};

MUST_USE struct error *format_run(const char *name, const struct export_job *job);
