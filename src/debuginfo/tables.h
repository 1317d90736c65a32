/* What lines.c keeps of an image's debug data, for the rest of this folder. */
#pragma once

#include "debuginfo/companions.h"
#include "debuginfo/functions.h"
#include "debuginfo/line_table.h"
#include "debuginfo/nearest_symbol.h"
#include "debuginfo/source_files.h"

#include <pthread.h>

/* Each table is built under the lock and never changes once its flag is set. */
struct cu_tables {
    struct dwarf_cu *cu;
    atomic_bool has_lines, has_functions;
    struct line_table lines;
    struct function_table functions;
};

struct debuginfo {
    struct image *image;
    struct source_files *sources;
    struct dwarf_file *file; /* NULL if the image has no debug data */
    struct cu_tables *cus;
    struct address_ranges cu_ranges;
    pthread_mutex_t lock;
    struct companions companions;
    struct arena strings;
    atomic_bool has_symbols;
    struct nearest_symbols symbols;
    struct hashmap symbol_names; /* demangled, by index */
};

struct debuginfo *debuginfo_of(struct image *image);

/* These take the lock themselves. */
const struct line_table *cu_lines(struct debuginfo *info, struct cu_tables *tables);
struct function_table *cu_functions(struct debuginfo *info, struct cu_tables *tables);
const char *frame_name(struct debuginfo *info, const struct function_table *table,
                       struct dwarf_function *function, bool demangled);
