/* --dlfilter: a plug-in written for perf that sees each sample and may drop it. Not thread-safe. */
#pragma once

#include "script/printer.h"

struct dlfilter;

/* Loads and starts the plug-in that PLAN's settings name. *FILTER is set only on success. */
MUST_USE struct error *dlfilter_open(const struct plan *plan, struct dlfilter **filter);

/* Ask the plug-in before retread's own filters, and after them. False from its first failure on. */
bool dlfilter_keeps_early(struct dlfilter *filter, const struct line *line);
bool dlfilter_keeps(struct dlfilter *filter, const struct line *line);

bool dlfilter_has_failed(const struct dlfilter *filter);

/* Stops and unloads the plug-in, frees FILTER, and returns its failure if it had one. */
MUST_USE struct error *dlfilter_close(struct dlfilter *filter);
