/* The names in a Go program's table of functions, which its runtime needs and stripping therefore leaves. */
#pragma once

#include "image/elf_file.h"
#include "image/symbol_table.h"

enum go_table {
    GO_TABLE_NONE, /* it is not a Go program */
    GO_TABLE_READ,
    GO_TABLE_DAMAGED, /* some functions may have been added */
    GO_TABLE_UNKNOWN, /* it is of another version than those of Go 1.2 to 1.26, or was obfuscated */
};

/* Adds the Go functions of ELF to SYMBOLS, at their file offsets. The names lie in the file. */
enum go_table import_go_symbols(struct symbol_table *symbols, const struct elf_file *elf);
