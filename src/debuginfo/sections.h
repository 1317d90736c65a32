/* The contents of debug sections as DWARF means them: decompressed, and in a kernel module relocated. */
#pragma once

#include "image/elf_file.h"

struct section_data {
    struct bytes bytes;
    void *buffer; /* holds the bytes, unless the file does; for the owner to free */
    bool unread;  /* each part needs file_view_load() first */
    bool damaged; /* the section is there, but could not be read */
};

/* The section ".debug_" NAME SUFFIX of ELF. It is empty if there is none. */
struct section_data debug_section_load(const struct elf_file *elf, const char *name, const char *suffix);

/* The same, but leaves it unread if the file has it just as it is meant. */
struct section_data debug_section_locate(const struct elf_file *elf, const char *name, const char *suffix);

/* No code lies below this. Linkers point the debug data of code they have discarded at or near zero. */
uint64_t lowest_code_address(const struct elf_file *elf);
