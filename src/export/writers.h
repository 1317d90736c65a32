/* The formats behind format_run(). Each leaves a failure to write in the job's output. */
#pragma once

#include "export/format.h"

MUST_USE struct error *write_jsonl(const struct export_job *job);
MUST_USE struct error *write_folded(const struct export_job *job);
MUST_USE struct error *write_perfetto(const struct export_job *job);

/* The first line of all JSON lines. ARCH may be NULL. */
void jsonl_write_header(const struct arch *arch, struct text *out);
