/* The /tmp/perf-PID.map files in which runtimes name the code that they generate. */
#pragma once

#include "image/image.h"
#include "image/line_reader.h"
#include "image/symbol_table.h"

/* Adds the symbols of the lines "START SIZE NAME" to TABLE. The names stay in READER's copy of the text. */
void perf_map_parse(struct line_reader *reader, struct symbol_table *table);

/* True if MAP, an IMAGE_PERF_MAP, names any code from START up to END. Does not warn if there is no file. */
bool perf_map_lists(struct image *map, uint64_t start, uint64_t end);

/*
 * The image for code that a process took over at a fork: OWN, the process's map, and where that has no name
 * INHERITED, the image that the code had before. Not thread-safe.
 */
struct image *perf_map_after_fork(struct image *own, struct image *inherited);

/* The name for POSITION from the maps that MAP has inherited, or NULL. MAP's symbols must be loaded. */
const struct symbol *perf_map_inherited_symbol(const struct image *map, uint64_t position);
