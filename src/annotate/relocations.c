#include "annotate/relocations.h"

#include "image/elf_symbols.h"

/* Where a function lies in its file. */
struct extent {
    size_t section;
    uint64_t start, size; /* within the section */
};

static bool find_extent(const struct elf_file *elf, const struct function *function, struct extent *extent)
{
    struct bytes code = image_code(function_image(function), function->symbol->start);
    for (size_t i = 0; code.size && i < elf->sections.count; i++) {
        struct bytes section = elf_file_bytes(elf, &elf->sections.items[i]);
        uint64_t start = (uintptr_t)code.data - (uintptr_t)section.data;
        if (elf_section_is_code(&elf->sections.items[i]) && start < section.size) {
            *extent = (struct extent){i, start, function->symbol->size};
            return true;
        }
    }
    return false;
}

static void read_table(const struct elf_file *elf, const struct elf_section *table, struct extent extent,
                       struct hashmap *by_offset, struct arena *arena)
{
    struct elf_symbols symbols = elf_symbols_open(elf, elf_file_section_at(elf, table->header.sh_link));
    Elf_Data *entries = elf_file_entries(elf, table);
    GElf_Rela entry;
    for (int i = 0; symbols.entries && entries && elf_relocation_get(table, entries, i, &entry); i++) {
        if (entry.r_offset - extent.start >= extent.size || !GELF_R_SYM(entry.r_info))
            continue;
        GElf_Sym symbol;
        const char *name = elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info), &symbol);
        if (!name)
            continue;
        const struct elf_section *section = elf_file_section_at(elf, symbol.st_shndx);
        bool thumb = elf->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        const struct relocation relocation = {
            .name = arena_strdup(arena, *name || !section ? name : section->name),
            .addend = (uint64_t)entry.r_addend,
            .symbol_offset = (symbol.st_value & ~(uint64_t)thumb) - extent.start,
            .nearby = symbol.st_shndx == extent.section,
            /* Its assemblers fill in a branch and still leave the relocation, for the linker to shrink code.
             */
            .replaces = elf->header.e_machine == EM_RISCV,
        };
        hashmap_put(by_offset, entry.r_offset - extent.start,
                    arena_copy(arena, &relocation, sizeof(relocation)));
    }
}

void relocations_read(const struct function *function, struct hashmap *by_offset, struct arena *arena)
{
    struct image *image = function_image(function);
    const struct image_file *file = image_kind(image) == IMAGE_MODULE ? image_code_file(image) : NULL;
    if (!file)
        return;
    struct elf_file elf;
    struct extent extent;
    if (elf_file_open(&elf, file->contents) && find_extent(&elf, function, &extent))
        vec_for_each (table, &elf.sections)
            if ((table->header.sh_type == SHT_RELA || table->header.sh_type == SHT_REL) &&
                table->header.sh_info == extent.section)
                read_table(&elf, table, extent, by_offset, arena);
    elf_file_close(&elf);
}

const struct relocation *relocations_find(const struct hashmap *by_offset, uint32_t offset, uint32_t length,
                                          uint64_t target, uint64_t *distance)
{
    for (uint64_t place = offset; by_offset->count && place < (uint64_t)offset + length; place++) {
        const struct relocation *relocation = hashmap_get(by_offset, place);
        if (relocation) {
            /* The loader adds symbol + addend - place to the displacement. */
            *distance = relocation->addend + (relocation->replaces ? 0 : target - place);
            return relocation;
        }
    }
    return NULL;
}
