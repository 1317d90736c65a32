/* What addr2line falls back on where DWARF is silent: the symbol before an address, and its object's name. */
#pragma once

#include "image/elf_file.h"

struct nearest_symbol {
    uint64_t address;
    uint64_t section_end;
    uint64_t size;
    uint32_t index; /* in the symbol table */
    const char *name;
    const char *file; /* of a local symbol, or NULL */
};

struct nearest_symbols {
    VEC(struct nearest_symbol) list;
};

/* Fills the zeroed SYMBOLS. The names lead into ELF. */
void nearest_symbols_read(struct nearest_symbols *symbols, const struct elf_file *elf);

/* The last symbol at or before ADDRESS in the same section, whatever its size; or NULL. */
const struct nearest_symbol *nearest_symbols_find(const struct nearest_symbols *symbols, uint64_t address);
