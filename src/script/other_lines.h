/* The lines that are not samples: records shown by --show-*-events, and errors in a trace. */
#pragma once

#include "script/printer.h"

/* True if a printer must see RECORD, which is not a sample. */
bool wants_record(const struct plan *plan, const struct record *record);

/* Takes in a record that was wanted, and prints it if it is shown. */
void write_record(struct printer *printer, const struct record *record, const struct sample *identity,
                  const struct task *task, struct text *out);

/* ITEM is a FLOW_GAP. */
void write_trace_error(const struct flow_item *item, struct text *out);
