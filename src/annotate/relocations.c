#include "annotate/relocations.h"

#include "image/elf_symbols.h"

struct relocation {
    const char *name;
    uint64_t addend;
    uint64_t symbol_value; /* its offset in its section */
    bool nearby;           /* that is the section to which the relocation applies */
    bool replaces;         /* the instruction's own displacement does not count */
};

struct relocated_section {
    struct bytes code;
    struct hashmap by_offset;
};

struct relocated_module {
    VEC(struct relocated_section) sections;
};

static struct hashmap read_table(const struct elf_file *elf, const struct elf_section *table,
                                 struct arena *arena)
{
    struct hashmap by_offset = {0};
    struct elf_symbols symbols = elf_symbols_open(elf, elf_file_section_at(elf, table->header.sh_link));
    Elf_Data *entries = elf_file_entries(elf, table);
    GElf_Rela entry;
    for (int i = 0; symbols.entries && entries && elf_relocation_get(table, entries, i, &entry); i++) {
        GElf_Sym symbol;
        const char *name = elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info), &symbol);
        if (!name || !GELF_R_SYM(entry.r_info))
            continue;
        const struct elf_section *section = elf_file_section_at(elf, symbol.st_shndx);
        bool thumb = elf->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        const struct relocation relocation = {
            .name = arena_strdup(arena, *name || !section ? name : section->name),
            .addend = (uint64_t)entry.r_addend,
            .symbol_value = symbol.st_value & ~(uint64_t)thumb,
            .nearby = symbol.st_shndx == table->header.sh_info,
            /* Its assemblers fill in a branch and still leave the relocation, for the linker to shrink code.
             */
            .replaces = elf->header.e_machine == EM_RISCV,
        };
        hashmap_put(&by_offset, entry.r_offset, arena_copy(arena, &relocation, sizeof(relocation)));
    }
    return by_offset;
}

static struct relocated_module *read_module(struct file_view *view, struct arena *arena)
{
    struct relocated_module *module = arena_zalloc(arena, sizeof(*module));
    CLEANUP(elf_file_close) struct elf_file elf;
    elf_file_open(&elf, view);
    vec_for_each (table, &elf.sections) {
        const struct elf_section *code = elf_file_section_at(&elf, table->header.sh_info);
        if ((table->header.sh_type == SHT_RELA || table->header.sh_type == SHT_REL) && code &&
            elf_section_is_code(code))
            vec_push(&module->sections,
                     (struct relocated_section){elf_file_locate(&elf, code), read_table(&elf, table, arena)});
    }
    return module;
}

void relocation_cache_free(struct relocation_cache *cache)
{
    map_for_each (slot, &cache->modules) {
        struct relocated_module *module = slot->value;
        vec_for_each (section, &module->sections)
            hashmap_free(&section->by_offset);
        vec_free(&module->sections);
    }
    hashmap_free(&cache->modules);
    arena_free(&cache->arena);
}

struct function_relocations relocations_of(struct relocation_cache *cache, const struct function *function)
{
    struct image *image = function_image(function);
    const struct image_file *file = image_kind(image) == IMAGE_MODULE ? image_code_file(image) : NULL;
    if (!file)
        return (struct function_relocations){0};
    struct relocated_module *module = hashmap_get(&cache->modules, image_index(image));
    if (!module)
        hashmap_put(&cache->modules, image_index(image), module = read_module(file->view, &cache->arena));
    /* Code that comes from a copy of the kernel's memory lies in none of the sections. */
    struct bytes code = image_code(image, function->symbol->start, 1);
    vec_for_each (section, &module->sections) {
        uint64_t start = (uintptr_t)code.data - (uintptr_t)section->code.data;
        if (start < section->code.size)
            return (struct function_relocations){&section->by_offset, start};
    }
    return (struct function_relocations){0};
}

bool relocations_find(struct function_relocations relocations, uint32_t offset, uint32_t length,
                      uint64_t target, struct relocated_target *found)
{
    for (uint64_t place = offset; relocations.by_offset && place < (uint64_t)offset + length; place++) {
        const struct relocation *relocation = hashmap_get(relocations.by_offset, relocations.start + place);
        if (!relocation)
            continue;
        *found = (struct relocated_target){
            .name = relocation->name,
            /* The loader adds symbol + addend - place to the displacement. */
            .distance = relocation->addend + (relocation->replaces ? 0 : target - place),
            .symbol_offset = relocation->symbol_value - relocations.start,
            .nearby = relocation->nearby,
        };
        return true;
    }
    return false;
}
