/* The fields that show a sample's raw data: `trace` and `bpf-output`. */
#pragma once

#include "base/text.h"
#include "machine/machine.h"

/* One for each worker. Making one is cheap: formats are parsed when they are first needed. */
struct tracepoint_printer;

struct tracepoint_printer *tracepoint_printer_create(const struct recording *recording, struct notes *notes);
void tracepoint_printer_destroy(struct tracepoint_printer *printer);

/* The `trace` field, without a newline; nothing if SAMPLE is not of a tracepoint. TASK gives kernel symbols.
 */
void tracepoint_text(struct tracepoint_printer *printer, const struct sample *sample, const struct task *task,
                     struct text *out);

/* The `bpf-output` field, which starts and ends with a newline; nothing if SAMPLE is not of that event. */
void bpf_output_text(const struct sample *sample, struct text *out);
