/* Reads the symbols of ELF files, choosing them as perf does, and names the stubs of the PLT. */
#pragma once

#include "base/arena.h"
#include "image/elf_file.h"
#include "image/symbol_table.h"

/* Where the symbols go, and how their values become positions. */
struct symbol_import {
    struct symbol_table *table;
    struct symbol_table *arm_modes; /* gets Arm's $a, $x, $t (SYMBOL_THUMB) and $d (SYMBOL_DATA) markers */
    const struct elf_file *runtime; /* the file that ran, or else the one with the symbols */
    unsigned flags;                 /* given to every symbol */
    /* VALUE belongs to the section with this INDEX in the file with the symbols. False drops the symbol. */
    bool (*place)(const struct symbol_import *import, size_t index, uint64_t value, uint64_t *position);
    const void *context;
};

/* Adds the symbols in ELF's section called NAME. False if it has no such section. */
bool add_symbols(const struct symbol_import *import, const struct elf_file *elf, const char *name);

/* Adds a symbol for each PLT stub of ELF to TABLE, which must be settled, and indexed afterwards. */
void import_plt_stubs(struct symbol_table *table, const struct elf_file *elf, unsigned flags,
                      struct arena *names);

/* A symbol table section with its strings. */
struct elf_symbols {
    Elf_Data *entries;
    struct bytes strings; /* cut after the last terminator */
};

struct elf_symbols elf_symbols_open(const struct elf_file *elf, const struct elf_section *section);

/* Reads an entry and returns its name, which may be empty; NULL past the end. */
const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *entry);
