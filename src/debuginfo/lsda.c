#include "debuginfo/lsda.h"

#include "base/dwarf_numbers.h"

#include <dwarf.h>

enum {
    LONGEST_HEADER = 48,
};

static struct cfi_section part_at(const struct elf_file *elf, uint64_t address, uint64_t limit)
{
    struct cfi_section part = cfi_section_in(elf, elf_file_bytes_at(elf, address, limit));
    part.address = address;
    return part;
}

bool lsda_landing_pad(const struct elf_file *elf, const struct cfi *eh_frame, uint64_t address, uint64_t *pad)
{
    struct cfi_description function;
    if (!cfi_describe(eh_frame, address, &function) || !function.common.has_lsda)
        return false;
    /* A function without a table has zero there, even if the pointer is relative. */
    unsigned encoding = function.common.lsda_encoding;
    struct reader raw = function.augmentation;
    if (!cfi_read_pointer(&eh_frame->section, &raw, encoding & 0xfU))
        return false;
    struct cfi_section header =
        part_at(elf, cfi_read_pointer(&eh_frame->section, &function.augmentation, encoding), LONGEST_HEADER);

    struct reader reader = reader_at(header.bytes, 0, header.swap);
    encoding = read_u8(&reader);
    uint64_t pads = encoding == DW_EH_PE_omit ? function.start : cfi_read_pointer(&header, &reader, encoding);
    if (read_u8(&reader) != DW_EH_PE_omit)
        read_uleb(&reader); /* where the types are */
    encoding = read_u8(&reader);
    uint64_t size = read_uleb(&reader);
    if (reader.failed)
        return false;

    struct cfi_section sites = part_at(elf, header.address + header.bytes.size - reader_left(&reader), size);
    *pad = 0;
    for (reader = reader_at(sites.bytes, 0, sites.swap); reader_left(&reader);) {
        uint64_t start = cfi_read_pointer(&sites, &reader, encoding);
        uint64_t length = cfi_read_pointer(&sites, &reader, encoding);
        uint64_t offset = cfi_read_pointer(&sites, &reader, encoding);
        read_uleb(&reader); /* the action */
        if (!reader.failed && offset && address - function.start - start < length)
            *pad = pads + offset;
    }
    return true;
}
