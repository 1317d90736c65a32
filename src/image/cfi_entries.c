/* DWARF 5, section 6.4.1, and for .eh_frame the Linux Standard Base, section 10.6. */
#include "image/cfi_entries.h"

#include "arch/arch.h"
#include "arch/bits.h"
#include "base/dwarf_numbers.h"

#include <dwarf.h>

static uint64_t offset_of(const struct cfi_section *cfi, const struct reader *reader)
{
    return (uintptr_t)reader->next - (uintptr_t)cfi->bytes.data;
}

uint64_t cfi_read_pointer(const struct cfi_section *cfi, struct reader *reader, unsigned encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cfi->address + offset_of(cfi, reader) : 0;
    unsigned format = encoding & 7, size = format == DW_EH_PE_absptr ? cfi->address_size : 1U << (format - 1);
    bool is_signed = encoding & DW_EH_PE_signed;
    uint64_t value = format == DW_EH_PE_uleb128 ? read_leb128(reader, is_signed) : read_sized(reader, size);
    if (is_signed && format != DW_EH_PE_uleb128 && (size == 2 || size == 4))
        value = sign_extend(value, size * 8);
    return cfi->address_size == 4 ? (uint32_t)(base + value) : base + value;
}

static void read_augmentation(const struct cfi_section *cfi, struct reader data, const char *letters,
                              struct cfi_common *common)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = read_u8(&data);
        else if (*letters == 'P')
            cfi_read_pointer(cfi, &data, read_u8(&data));
        else if (*letters == 'L')
            common->has_lsda = (common->lsda_encoding = read_u8(&data)) != DW_EH_PE_omit;
        else if (*letters == 'S')
            common->is_signal_frame = true;
    }
}

static bool read_common(const struct cfi_section *cfi, uint64_t offset, struct cfi_common *common)
{
    struct reader section = reader_at(cfi->bytes, offset, cfi->swap);
    uint8_t offset_size;
    struct reader body = read_contribution(&section, &offset_size);
    read_sized(&body, cfi->is_eh_frame ? 4 : offset_size);
    unsigned version = read_u8(&body);
    const char *letters = read_string(&body);
    read_bytes(&body, version >= 4 ? 2 : 0); /* the sizes of an address and a segment */
    *common = (struct cfi_common){.has_augmentation = letters[0] == 'z'};
    common->code_step = read_uleb(&body);
    common->data_step = read_sleb(&body);
    common->return_column = version == 1 ? read_u8(&body) : read_uleb(&body);
    read_augmentation(cfi, read_part(&body, common->has_augmentation ? read_uleb(&body) : 0), letters,
                      common);
    common->instructions = body;
    common->offset = body.failed ? UINT64_MAX : offset;
    return !body.failed && common->return_column < ARCH_MAX_DWARF_REGISTERS;
}

bool cfi_read_description(const struct cfi_section *cfi, struct reader *section,
                          struct cfi_description *description)
{
    uint8_t offset_size;
    struct reader body = read_contribution(section, &offset_size);
    uint64_t here = offset_of(cfi, &body), link = read_sized(&body, cfi->is_eh_frame ? 4 : offset_size);
    if (body.failed || link == (cfi->is_eh_frame ? 0 : UINT64_MAX >> (64 - 8 * offset_size)))
        return false;
    struct cfi_common *common = &description->common;
    uint64_t common_offset = cfi->is_eh_frame ? here - link : link;
    if (common_offset >= cfi->bytes.size ||
        (common->offset != common_offset && !read_common(cfi, common_offset, common)))
        return false;
    description->start = cfi_read_pointer(cfi, &body, common->pointer_encoding);
    description->size = cfi_read_pointer(cfi, &body, common->pointer_encoding & 0xfU);
    description->augmentation = read_part(&body, common->has_augmentation ? read_uleb(&body) : 0);
    description->instructions = body;
    return !body.failed;
}

struct cfi_section cfi_section_in(const struct elf_file *elf, struct bytes bytes)
{
    return (struct cfi_section){.bytes = bytes,
                                .address_size = elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
                                .swap = elf_file_is_swapped(elf)};
}

/* The address that the header in the PT_GNU_EH_FRAME segment gives for .eh_frame, or 0. */
static uint64_t follow_header(const struct elf_file *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        struct cfi_section header =
            cfi_section_in(elf, elf_file_bytes_at(elf, segment.p_vaddr, MIN(segment.p_filesz, 32)));
        header.address = segment.p_vaddr;
        struct reader reader = reader_at(header.bytes, 0, header.swap);
        const uint8_t *fields = read_bytes(&reader, 4); /* the version, then three encodings */
        return fields && fields[0] == 1 ? cfi_read_pointer(&header, &reader, fields[1]) : 0;
    }
    return 0;
}

/* CFI's bytes up to the empty entry that ends them. */
static struct bytes up_to_terminator(const struct cfi_section *cfi)
{
    struct reader reader = reader_at(cfi->bytes, 0, cfi->swap), entry;
    uint8_t offset_size;
    do
        entry = read_contribution(&reader, &offset_size);
    while (reader_left(&entry));
    return bytes_from(cfi->bytes, 0, cfi->bytes.size - reader_left(&reader));
}

struct cfi_section cfi_eh_frame(const struct elf_file *elf)
{
    const struct elf_section *section = elf_file_section(elf, ".eh_frame");
    struct cfi_section cfi = cfi_section_in(elf, elf_file_bytes(elf, section));
    cfi.is_eh_frame = true;
    cfi.address = section ? section->header.sh_addr : follow_header(elf);
    if (!section && cfi.address) {
        cfi.bytes = elf_file_bytes_at(elf, cfi.address, UINT64_MAX);
        cfi.bytes = up_to_terminator(&cfi);
    }
    return cfi;
}
