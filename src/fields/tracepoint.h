/* The `trace` field: a tracepoint's raw data, formatted by libtraceevent. */
#pragma once

#include "base/text.h"
#include "machine/machine.h"

/* One for each worker. If there are tracepoints, making one starts a short-lived process. */
struct tracepoint_printer;

struct tracepoint_printer *tracepoint_printer_create(const struct recording *recording,
                                                     struct warnings *warnings);
void tracepoint_printer_destroy(struct tracepoint_printer *printer);

/* The `trace` field, without a newline; nothing if SAMPLE is not of a tracepoint. TASK gives kernel symbols.
 */
void tracepoint_text(struct tracepoint_printer *printer, const struct sample *sample, const struct task *task,
                     struct text *out);
