#include "image/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>

enum {
    SMALLEST_PAGE = 4096
};

static void read_sections(struct elf_file *elf)
{
    size_t count, names;
    if (elf_getshdrnum(elf->handle, &count) != 0 || elf_getshdrstrndx(elf->handle, &names) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        struct elf_section section = {0};
        if (!gelf_getshdr(elf_getscn(elf->handle, i), &section.header))
            return;
        const char *name = elf_strptr(elf->handle, names, section.header.sh_name);
        section.name = name ? name : "";
        vec_push(&elf->sections, section);
    }
}

static void read_segments(struct elf_file *elf)
{
    size_t count;
    if (elf_getphdrnum(elf->handle, &count) != 0)
        return;
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf->handle, (int)i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&elf->segments, segment);
}

static bool lacks_code(const struct elf_file *elf)
{
    vec_for_each (section, &elf->sections)
        if (elf_section_is_code(section) && section->header.sh_size)
            return section->header.sh_type == SHT_NOBITS;
    return false;
}

/*
 * A separate debug file keeps the addresses of the segments but not their offsets. Linkers put each segment
 * at the first offset after the one before that agrees with its address within a page.
 */
static void restore_offsets(struct elf_file *elf)
{
    uint64_t end = 0;
    vec_for_each (segment, &elf->segments) {
        segment->p_offset = end + (segment->p_vaddr - end) % SMALLEST_PAGE;
        segment->p_filesz = segment->p_memsz;
        end = segment->p_offset + segment->p_memsz;
    }
}

bool elf_file_open(struct elf_file *elf, struct bytes contents)
{
    *elf = (struct elf_file){.contents = contents};
    if (contents.size < SELFMAG || memcmp(contents.data, ELFMAG, SELFMAG) != 0)
        return false;
    elf->handle = elf_memory((char *)contents.data, contents.size);
    if (!elf->handle || !gelf_getehdr(elf->handle, &elf->header)) {
        elf_end(elf->handle);
        *elf = (struct elf_file){.contents = contents};
        return false;
    }
    read_sections(elf);
    read_segments(elf);
    size_t headers_size = (size_t)elf->header.e_shnum * elf->header.e_shentsize;
    elf->cut_short = bytes_from(contents, elf->header.e_shoff, headers_size).size < headers_size;
    elf->debug_only = lacks_code(elf);
    if (elf->debug_only)
        restore_offsets(elf);

    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(elf->handle, &id);
    if (id_size > 0)
        elf->build_id = (struct bytes){id, (size_t)id_size};

    /* The section holds a terminated name, padding, and a checksum. */
    struct bytes link = elf_file_bytes(elf, elf_file_section(elf, ".gnu_debuglink"));
    if (link.size > 4 && memchr(link.data, 0, link.size - 4)) {
        struct reader checksum = reader_make(link.data + link.size - 4, 4, elf_file_is_swapped(elf));
        elf->debug_link = (const char *)link.data;
        elf->debug_link_crc = read_u32(&checksum);
    }
    return true;
}

void elf_file_close(struct elf_file *elf)
{
    elf_end(elf->handle);
    vec_free(&elf->sections);
    vec_free(&elf->segments);
}

const struct elf_section *elf_file_section(const struct elf_file *elf, const char *name)
{
    vec_for_each (section, &elf->sections)
        if (strcmp(section->name, name) == 0)
            return section->header.sh_type == SHT_NOBITS ? NULL : section;
    return NULL;
}

const struct elf_section *elf_file_section_at(const struct elf_file *elf, size_t index)
{
    return index && index < elf->sections.count ? &elf->sections.items[index] : NULL;
}

struct bytes elf_file_bytes(const struct elf_file *elf, const struct elf_section *section)
{
    if (!section || section->header.sh_type == SHT_NOBITS)
        return (struct bytes){0};
    return bytes_from(elf->contents, section->header.sh_offset, section->header.sh_size);
}

Elf_Data *elf_file_entries(const struct elf_file *elf, const struct elf_section *section)
{
    return section ? elf_getdata(elf_getscn(elf->handle, (size_t)(section - elf->sections.items)), NULL)
                   : NULL;
}

bool elf_file_has_dwarf(const struct elf_file *elf)
{
    return elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info") ||
           elf_file_section(elf, ".debug_line");
}

static const GElf_Phdr *segment_at(const struct elf_file *elf, uint64_t address)
{
    vec_for_each (segment, &elf->segments)
        if (address - segment->p_vaddr < MAX(segment->p_memsz, segment->p_filesz))
            return segment;
    return NULL;
}

bool elf_file_offset(const struct elf_file *elf, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(elf, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment != NULL;
}

bool elf_file_address(const struct elf_file *elf, uint64_t offset, uint64_t *address)
{
    vec_for_each (segment, &elf->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

struct bytes elf_file_bytes_at(const struct elf_file *elf, uint64_t address)
{
    const GElf_Phdr *segment = segment_at(elf, address);
    if (!segment || elf->debug_only)
        return (struct bytes){0};
    return bytes_from(bytes_from(elf->contents, segment->p_offset, segment->p_filesz),
                      address - segment->p_vaddr, UINT64_MAX);
}

bool elf_relocation_get(const struct elf_section *table, Elf_Data *entries, int index, GElf_Rela *entry)
{
    if (table->header.sh_type == SHT_RELA)
        return gelf_getrela(entries, index, entry);
    GElf_Rel plain;
    if (table->header.sh_type != SHT_REL || !gelf_getrel(entries, index, &plain))
        return false;
    *entry = (GElf_Rela){plain.r_offset, plain.r_info};
    return true;
}
