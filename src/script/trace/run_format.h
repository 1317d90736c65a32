/* perf's text, as a struct run_printer needs it. Its workers' state is a struct printer. */
#pragma once

#include "lines/run_printer.h"
#include "script/printer.h"

extern const struct run_format script_run_format;

/* Like place_add(), but quicker in the same mapping as the last time. FIELDS must not change. */
void printer_add_place(struct printer *printer, field_set fields, const struct place *place,
                       struct text *out);

/* branch_lines.c */
lines_printer *choose_branch_printer(const struct layout *layout);
void render_branch_text(void *worker, step_t step, struct text *out);
