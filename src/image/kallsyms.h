/* The kernel's list of its own symbols and those of its modules, as in /proc/kallsyms or System.map. */
#pragma once

#include "base/hashmap.h"
#include "image/line_reader.h"
#include "image/symbol_table.h"

/* The tables are in the order of the file, and their symbols have no sizes. A zeroed one is empty. */
struct kallsyms {
    struct symbol_table core;
    VEC(struct symbol_table *) modules;
    struct strmap modules_by_name; /* such as "[ext4]" */
    bool hidden;                   /* every address is zero, as for a reader without the privilege */
};

/* Reads the lines "ADDRESS TYPE NAME [MODULE]". The names stay in READER's copy of the text. */
void kallsyms_parse(struct line_reader *reader, struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

/* Finds the address of the core symbol called NAME. */
bool kallsyms_address(const struct kallsyms *kallsyms, const char *name, uint64_t *address);
