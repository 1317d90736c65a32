/* The /tmp/perf-PID.map files in which runtimes name the code that they generate. */
#pragma once

#include "image/line_reader.h"
#include "image/symbol_table.h"

/* Adds the symbols of the lines "START SIZE NAME" to TABLE. The names stay in READER's copy of the text. */
void perf_map_parse(struct line_reader *reader, struct symbol_table *table);
