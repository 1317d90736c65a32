#include "debuginfo/sections.h"

#include "base/dwarf_numbers.h"
#include "image/elf_symbols.h"

#include <libdeflate.h>
#include <stdio.h>
#include <zstd.h>

enum {
    COMPRESSED_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    /* More than zlib can reach, and a hundred times what real debug data does. */
    MAX_COMPRESSION_RATIO = 2000,
    ALWAYS_ALLOWED_SIZE = 1 << 20,
};

/* *SIZE is the room in BUFFER, and becomes what was used of it. */
static bool inflate_whole(const void *packed, size_t packed_size, void *buffer, size_t *size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        out_of_memory();
    bool whole =
        libdeflate_zlib_decompress(inflater, packed, packed_size, buffer, *size, size) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole;
}

static struct section_data expand(struct reader *packed, uint32_t method, uint64_t size)
{
    size_t packed_size = reader_left(packed);
    bool plausible = size <= ALWAYS_ALLOWED_SIZE || size / MAX_COMPRESSION_RATIO <= packed_size;
    uint8_t *buffer = !packed->failed && plausible ? malloc((size_t)size + 1) : NULL;
    size_t made = (size_t)size;
    if (buffer && method == ELFCOMPRESS_ZLIB && inflate_whole(packed->next, packed_size, buffer, &made))
        return (struct section_data){{buffer, made}, buffer};
    if (buffer && method == COMPRESSED_ZSTD &&
        ZSTD_decompress(buffer, size, packed->next, packed_size) == size)
        return (struct section_data){{buffer, size}, buffer};
    free(buffer);
    return (struct section_data){.damaged = true};
}

static struct section_data expand_standard(const struct elf_file *elf, struct bytes bytes)
{
    struct reader reader = reader_make(bytes.data, bytes.size, elf_file_is_swapped(elf));
    unsigned word = elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    uint32_t method = read_u32(&reader);
    read_bytes(&reader, word - 4);
    uint64_t size = read_sized(&reader, word);
    read_bytes(&reader, word);
    return expand(&reader, method, size);
}

/* The form of .zdebug sections: "ZLIB", then the size with its high byte first. */
static struct section_data expand_legacy(struct bytes bytes)
{
    struct reader reader = reader_at(bytes, 4, !HOST_IS_BIG_ENDIAN);
    uint64_t size = read_u64(&reader);
    return expand(&reader, ELFCOMPRESS_ZLIB, size);
}

enum operation {
    SET,
    ADD,
    SUBTRACT,
};

/* The relocations that compilers put in debug sections. */
static const struct relocation_kind {
    uint16_t machine, type;
    uint8_t size, operation;
} relocation_kinds[] = {
    {EM_X86_64, R_X86_64_32, 4},
    {EM_X86_64, R_X86_64_64, 8},
    {EM_386, R_386_32, 4, ADD},
    {EM_ARM, R_ARM_ABS32, 4, ADD},
    {EM_AARCH64, R_AARCH64_ABS32, 4},
    {EM_AARCH64, R_AARCH64_ABS64, 8},
    {EM_PPC, R_PPC_ADDR32, 4},
    {EM_PPC64, R_PPC64_ADDR32, 4},
    {EM_PPC64, R_PPC64_ADDR64, 8},
    {EM_S390, R_390_32, 4},
    {EM_S390, R_390_64, 8},
    {EM_RISCV, R_RISCV_32, 4},
    {EM_RISCV, R_RISCV_64, 8},
    {EM_RISCV, R_RISCV_ADD16, 2, ADD},
    {EM_RISCV, R_RISCV_ADD32, 4, ADD},
    {EM_RISCV, R_RISCV_ADD64, 8, ADD},
    {EM_RISCV, R_RISCV_SUB16, 2, SUBTRACT},
    {EM_RISCV, R_RISCV_SUB32, 4, SUBTRACT},
    {EM_RISCV, R_RISCV_SUB64, 8, SUBTRACT},
};

/* A module's addresses are offsets in .text, so its other code is moved out of the way. */
static uint64_t symbol_address(const struct elf_file *elf, const GElf_Sym *symbol)
{
    const struct elf_section *section = elf_file_section_at(elf, symbol->st_shndx);
    bool elsewhere = section && section->header.sh_flags & SHF_ALLOC && strcmp(section->name, ".text") != 0;
    return symbol->st_value + (elsewhere ? UINT64_C(1) << 31 : 0);
}

static void apply_relocation(const struct elf_file *elf, const GElf_Rela *entry, uint64_t value,
                             const struct section_data *data)
{
    const struct relocation_kind *kind = relocation_kinds, *end = kind + ARRAY_SIZE(relocation_kinds);
    while (kind < end && (kind->machine != elf->header.e_machine || kind->type != GELF_R_TYPE(entry->r_info)))
        kind++;
    if (kind == end)
        return;
    struct reader reader = reader_at(data->bytes, entry->r_offset, elf_file_is_swapped(elf));
    uint64_t old = read_sized(&reader, kind->size);
    value = kind->operation == SET ? value : kind->operation == ADD ? old + value : old - value;
    bool big_endian = elf->header.e_ident[EI_DATA] == ELFDATA2MSB;
    for (unsigned i = 0; i < kind->size && !reader.failed; i++, value >>= 8)
        ((uint8_t *)data->buffer)[entry->r_offset + (big_endian ? kind->size - 1 - i : i)] = (uint8_t)value;
}

static void relocate(const struct elf_file *elf, const struct elf_section *table, struct section_data *data)
{
    const struct elf_section *symbol_table = elf_file_section_at(elf, table->header.sh_link);
    Elf_Data *entries = elf_file_entries(elf, table);
    if (!symbol_table || !entries)
        return;
    if (!data->buffer)
        data->bytes.data = data->buffer =
            memcpy(xmalloc(data->bytes.size), data->bytes.data, data->bytes.size);
    struct elf_symbols symbols = elf_symbols_open(elf, symbol_table);
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int i = 0; elf_relocation_get(table, entries, i, &entry); i++)
        if (elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info), &symbol))
            apply_relocation(elf, &entry, symbol_address(elf, &symbol) + (uint64_t)entry.r_addend, data);
}

struct section_data debug_section_load(const struct elf_file *elf, const char *name, const char *suffix)
{
    char full_name[64];
    snprintf(full_name, sizeof(full_name), ".debug_%s%s", name, suffix);
    const struct elf_section *section = elf_file_section(elf, full_name);
    struct section_data data = {elf_file_bytes(elf, section)};
    if (section && section->header.sh_flags & SHF_COMPRESSED)
        data = expand_standard(elf, data.bytes);
    snprintf(full_name, sizeof(full_name), ".zdebug_%s%s", name, suffix);
    if (!section && (section = elf_file_section(elf, full_name)))
        data = expand_legacy(elf_file_bytes(elf, section));
    if (elf->header.e_type != ET_REL || !data.bytes.size)
        return data;
    vec_for_each (table, &elf->sections) {
        bool relocates = table->header.sh_type == SHT_RELA || table->header.sh_type == SHT_REL;
        if (relocates && elf_file_section_at(elf, table->header.sh_info) == section)
            relocate(elf, table, &data);
    }
    return data;
}

struct section_data debug_section_locate(const struct elf_file *elf, const char *name, const char *suffix)
{
    char full_name[64];
    snprintf(full_name, sizeof(full_name), ".debug_%s%s", name, suffix);
    const struct elf_section *section = elf_file_section(elf, full_name);
    if (!section || section->header.sh_flags & SHF_COMPRESSED || elf->header.e_type == ET_REL)
        return debug_section_load(elf, name, suffix);
    return (struct section_data){elf_file_locate(elf, section), .unread = true};
}

uint64_t lowest_code_address(const struct elf_file *elf)
{
    uint64_t lowest = UINT64_MAX;
    vec_for_each (section, &elf->sections)
        if (elf_section_is_code(section))
            lowest = MIN(lowest, section->header.sh_addr);
    return lowest == UINT64_MAX ? 0 : lowest;
}
