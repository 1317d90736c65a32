/* The entries of .eh_frame and .debug_frame: which code each covers. debuginfo/cfi.h interprets them. */
#pragma once

#include "image/elf_file.h"

/* A zeroed one is empty. */
struct cfi_section {
    struct bytes bytes;
    uint64_t address;
    uint8_t address_size;
    bool swap;
    bool is_eh_frame;
};

/* A common information entry. */
struct cfi_common {
    uint64_t offset; /* in the section, or all ones before it is read */
    uint64_t code_step, data_step, return_column;
    uint8_t pointer_encoding, lsda_encoding;
    bool has_augmentation, has_lsda, is_signal_frame;
    struct reader instructions;
};

/* A frame description entry. */
struct cfi_description {
    struct cfi_common common;
    uint64_t start, size;
    struct reader augmentation; /* with has_lsda, the address of the function's table of exception handlers */
    struct reader instructions;
};

#define CFI_NOTHING_READ ((struct cfi_description){.common.offset = UINT64_MAX})

/* BYTES as a .debug_frame with ELF's word size and byte order. */
struct cfi_section cfi_section_in(const struct elf_file *elf, struct bytes bytes);

/* ELF's .eh_frame, which is found even if the file has lost its section headers. Uses ELF's handle. */
struct cfi_section cfi_eh_frame(const struct elf_file *elf);

/*
 * Steps SECTION, a reader of CFI's bytes, over an entry; false if that is not a description. DESCRIPTION must
 * be CFI_NOTHING_READ or the last one that was read, whose common entry is kept if it is the same.
 */
bool cfi_read_description(const struct cfi_section *cfi, struct reader *section,
                          struct cfi_description *description);

/* Reads an address in one of the DW_EH_PE_* encodings. READER must lie in CFI's bytes. */
uint64_t cfi_read_pointer(const struct cfi_section *cfi, struct reader *reader, unsigned encoding);
