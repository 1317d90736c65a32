/* The formats behind format_run(). Each leaves a failure to write in the job's output. */
#pragma once

#include "export/format.h"

MUST_USE struct error *write_jsonl(const struct export_job *job);
MUST_USE struct error *write_folded(const struct export_job *job);
MUST_USE struct error *write_perfetto(const struct export_job *job);
