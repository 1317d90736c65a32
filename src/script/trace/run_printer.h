/*
 * The fast way to print a trace: the text of each block is rendered once, and runs are printed by copying.
 * It gives the same bytes as printing each sample, for the fields that depend on nothing but the block.
 */
#pragma once

#include "script/printer.h"

struct run_printer;

/* NULL if PLAN's lines for the trace cannot be printed this way. */
struct run_printer *run_printer_create(const struct plan *plan, const struct pipeline *pipeline);
void run_printer_destroy(struct run_printer *shared);

/* For the callbacks of struct consumer with these names. */
bool run_printer_crowded(const struct run_printer *shared);
void run_printer_tidy(struct run_printer *shared);

/* One thread's part. It belongs to SHARED, and uses that thread's PRINTER. */
struct run_worker *run_printer_add_worker(struct run_printer *shared, struct printer *printer);

void run_print(struct run_worker *worker, const struct run *run, struct text *out);
