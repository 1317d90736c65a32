/* The headers of an ELF file of any class and byte order, read once through libelf. */
#pragma once

#include "base/file_view.h"
#include "base/reader.h"
#include "base/vec.h"

#include <gelf.h>

struct elf_section {
    GElf_Shdr header;
    const char *name;
};

struct elf_file {
    Elf *handle; /* NULL if the contents are not ELF. Not thread-safe; all else here is. */
    struct file_view *view;
    uint64_t base; /* the offset that its first byte counts as: see elf_file_move() */
    GElf_Ehdr header;
    VEC(struct elf_section) sections; /* by index */
    VEC(GElf_Phdr) segments;          /* the loadable ones */
    struct bytes build_id;
    const char *debug_link; /* the name of the separate debug file, or NULL */
    uint32_t debug_link_crc;
    bool debug_only; /* a separate debug file, whose code sections are empty */
    bool cut_short;  /* its section headers lie past its end */
};

/* VIEW, which may be NULL, must outlive ELF. If it is not ELF, returns false and leaves ELF without sections.
 */
bool elf_file_open(struct elf_file *elf, struct file_view *view);
void elf_file_close(struct elf_file *elf);

/* Makes all offsets those in an archive that has ELF at BASE. */
void elf_file_move(struct elf_file *elf, uint64_t base);

/* The first section called NAME, unless it has no contents in this file; or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *elf, const char *name);

/* The section with this index, or NULL. */
const struct elf_section *elf_file_section_at(const struct elf_file *elf, size_t index);

/* The bytes of SECTION as the file has them; none if it is NULL or lies outside the file. */
struct bytes elf_file_bytes(const struct elf_file *elf, const struct elf_section *section);

/* Up to LIMIT of them, from OFFSET in the section on. */
struct bytes elf_file_part(const struct elf_file *elf, const struct elf_section *section, uint64_t offset,
                           uint64_t limit);

/* Where elf_file_bytes() would put them, for file_view_load(). */
struct bytes elf_file_locate(const struct elf_file *elf, const struct elf_section *section);

/* The entries of SECTION for gelf_getsym() and its kin, or NULL. */
Elf_Data *elf_file_entries(const struct elf_file *elf, const struct elf_section *section);

/* Reads one of the ENTRIES of a relocation TABLE, with or without addends. False past the last. */
bool elf_relocation_get(const struct elf_section *table, Elf_Data *entries, int index, GElf_Rela *entry);

bool elf_file_has_dwarf(const struct elf_file *elf);

/* Convert between a virtual address and its offset in the file that ran. False if it is not loaded. */
bool elf_file_offset(const struct elf_file *elf, uint64_t address, uint64_t *offset);
bool elf_file_address(const struct elf_file *elf, uint64_t offset, uint64_t *address);

/* Up to LIMIT bytes at a virtual address, as far as their segment goes. */
struct bytes elf_file_bytes_at(const struct elf_file *elf, uint64_t address, uint64_t limit);

/* How many there are, without reading them. */
size_t elf_file_size_at(const struct elf_file *elf, uint64_t address);

static inline bool elf_file_is_swapped(const struct elf_file *elf)
{
    return (elf->header.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
}

static inline bool elf_section_is_code(const struct elf_section *section)
{
    return (section->header.sh_flags & SHF_ALLOC) && (section->header.sh_flags & SHF_EXECINSTR);
}
