/* perf's text for the records and the header of a recording. All of it is thread-safe. */
#pragma once

#include "base/text.h"
#include "machine/machine.h"

struct trace_source;

/*
 * What follows the usual columns in a --show-*-events line, from "PERF_RECORD_" to the last newline. TASK,
 * which may be NULL, gives the kernel's symbols.
 */
void record_text(const struct record *record, const struct task *task, struct text *out);

/* The block that --header and --header-only print first. FULL is -I. */
void header_text(const struct recording *recording, bool full, struct text *out);

/* In pipe mode, --header or -I prints each FEATURE record where it comes, with this. */
void feature_record_text(const struct recording *recording, const struct record *record, bool full,
                         struct text *out);

/* What -D prints before any record, and before the header. */
void dump_start_text(const struct recording *recording, struct text *out);

/*
 * What -D prints for any record, of any type, before whatever else is printed for it and whatever the filters
 * say. SOURCE and TASK may be NULL.
 */
void dump_record_text(const struct recording *recording, const struct trace_source *source,
                      const struct record *record, const struct task *task, struct text *out);

/* What -D prints next for a sample that has passed --time and --cpu: its thread and file. */
void dump_sample_place_text(const struct sample *sample, const struct task *task, struct text *out);
