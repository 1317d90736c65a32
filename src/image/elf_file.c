#include "image/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>

enum {
    SMALLEST_PAGE = 4096
};

/* libelf looks at the view's memory for itself, so each part is loaded before it is asked about. */
static bool load(struct file_view *view, uint64_t offset, uint64_t size)
{
    return file_view_load(view, file_view_locate(view, offset, size));
}

/* These it reads as soon as it is given the file. START has the file's header. */
static bool load_section_headers(struct file_view *view, struct bytes start)
{
    bool wide = start.data[EI_CLASS] == ELFCLASS64;
    bool swap = (start.data[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    struct reader header = reader_make(start.data, start.size, swap);
    read_bytes(&header, wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
    uint64_t offset = wide ? read_u64(&header) : read_u32(&header);
    read_bytes(&header, offsetof(Elf32_Ehdr, e_shnum) - offsetof(Elf32_Ehdr, e_flags));
    uint64_t count = read_u16(&header), size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    if (!count && offset) {
        /* A count that does not fit the header is the size of the first section. */
        struct bytes bytes = file_view_get(view, offset, size);
        struct reader first = reader_make(bytes.data, bytes.size, swap);
        read_bytes(&first, wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size));
        count = wide ? read_u64(&first) : read_u32(&first);
    }
    return load(view, offset, MIN(MAX(count, 1), UINT32_MAX) * size);
}

static void read_sections(struct elf_file *elf)
{
    size_t count, names;
    GElf_Shdr strings;
    if (elf_getshdrnum(elf->handle, &count) != 0 || elf_getshdrstrndx(elf->handle, &names) != 0 ||
        (gelf_getshdr(elf_getscn(elf->handle, names), &strings) &&
         !load(elf->view, strings.sh_offset, strings.sh_size)))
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
    if (elf_getphdrnum(elf->handle, &count) != 0 ||
        !load(elf->view, elf->header.e_phoff, count * sizeof(Elf64_Phdr)))
        return;
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf->handle, (int)i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&elf->segments, segment);
}

static struct bytes read_build_id(const struct elf_file *elf)
{
    bool loaded = true;
    vec_for_each (section, &elf->sections)
        if (section->header.sh_type == SHT_NOTE)
            loaded &= load(elf->view, section->header.sh_offset, section->header.sh_size);
    GElf_Phdr segment;
    for (int i = 0; elf->sections.count <= 1 && elf->segments.count && gelf_getphdr(elf->handle, i, &segment);
         i++)
        if (segment.p_type == PT_NOTE)
            loaded &= load(elf->view, segment.p_offset, segment.p_filesz);
    const void *id;
    ssize_t size = loaded ? dwelf_elf_gnu_build_id(elf->handle, &id) : 0;
    return size > 0 ? (struct bytes){id, (size_t)size} : (struct bytes){0};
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

bool elf_file_open(struct elf_file *elf, struct file_view *view)
{
    *elf = (struct elf_file){.view = view};
    struct bytes start = file_view_get(view, 0, sizeof(Elf64_Ehdr)),
                 contents = file_view_locate(view, 0, UINT64_MAX);
    if (start.size < EI_NIDENT || memcmp(start.data, ELFMAG, SELFMAG) != 0 ||
        !load_section_headers(view, start))
        return false;
    elf->handle = elf_memory((char *)contents.data, contents.size);
    if (!elf->handle || !gelf_getehdr(elf->handle, &elf->header)) {
        elf_end(elf->handle);
        *elf = (struct elf_file){.view = view};
        return false;
    }
    read_sections(elf);
    read_segments(elf);
    size_t headers_size = (size_t)elf->header.e_shnum * elf->header.e_shentsize;
    elf->cut_short = bytes_from(contents, elf->header.e_shoff, headers_size).size < headers_size;
    elf->debug_only = lacks_code(elf);
    if (elf->debug_only)
        restore_offsets(elf);

    elf->build_id = read_build_id(elf);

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

void elf_file_move(struct elf_file *elf, uint64_t base)
{
    vec_for_each (section, &elf->sections)
        section->header.sh_offset += base - elf->base;
    vec_for_each (segment, &elf->segments)
        segment->p_offset += base - elf->base;
    elf->base = base;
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

struct bytes elf_file_locate(const struct elf_file *elf, const struct elf_section *section)
{
    if (!section || section->header.sh_type == SHT_NOBITS)
        return (struct bytes){0};
    return file_view_locate(elf->view, section->header.sh_offset - elf->base, section->header.sh_size);
}

static struct bytes if_loaded(const struct elf_file *elf, struct bytes located)
{
    return file_view_load(elf->view, located) ? located : (struct bytes){0};
}

struct bytes elf_file_part(const struct elf_file *elf, const struct elf_section *section, uint64_t offset,
                           uint64_t limit)
{
    return if_loaded(elf, bytes_from(elf_file_locate(elf, section), offset, limit));
}

struct bytes elf_file_bytes(const struct elf_file *elf, const struct elf_section *section)
{
    return if_loaded(elf, elf_file_locate(elf, section));
}

Elf_Data *elf_file_entries(const struct elf_file *elf, const struct elf_section *section)
{
    /* Entries are of no use without the names or symbols that they refer to. */
    if (!section || !file_view_load(elf->view, elf_file_locate(elf, section)) ||
        !file_view_load(elf->view, elf_file_locate(elf, elf_file_section_at(elf, section->header.sh_link))))
        return NULL;
    return elf_getdata(elf_getscn(elf->handle, (size_t)(section - elf->sections.items)), NULL);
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

static struct bytes locate_address(const struct elf_file *elf, uint64_t address)
{
    const GElf_Phdr *segment = segment_at(elf, address);
    if (!segment || elf->debug_only)
        return (struct bytes){0};
    return bytes_from(file_view_locate(elf->view, segment->p_offset - elf->base, segment->p_filesz),
                      address - segment->p_vaddr, UINT64_MAX);
}

struct bytes elf_file_bytes_at(const struct elf_file *elf, uint64_t address, uint64_t limit)
{
    return if_loaded(elf, bytes_from(locate_address(elf, address), 0, limit));
}

size_t elf_file_size_at(const struct elf_file *elf, uint64_t address)
{
    return locate_address(elf, address).size;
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
