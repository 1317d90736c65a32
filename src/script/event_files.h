/* --per-event-dump: the samples of each event in a file of their own, RECORDING.EVENT.dump. Not thread-safe.
 */
#pragma once

#include "fields/plan.h"

struct event_files;

/* Creates all the files. *FILES needs event_files_close() whatever the result. */
MUST_USE struct error *event_files_open(const struct plan *plan, struct event_files **files);

/* Counts a sample of EVENT, and returns where its text goes. */
struct text *event_files_next(struct event_files *files, const struct event *event);

bool event_files_have_failed(const struct event_files *files);

/* Completes the files, frees FILES, and appends a line about each to SUMMARY. */
MUST_USE struct error *event_files_close(struct event_files *files, struct text *summary);
