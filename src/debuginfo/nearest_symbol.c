#include "debuginfo/nearest_symbol.h"

#include "debuginfo/address_ranges.h"
#include "image/elf_symbols.h"

/* Of those at one address the largest, and then the first in the table, comes last and is found. */
static int compare_symbols(const void *left, const void *right)
{
    const struct nearest_symbol *a = left, *b = right;
    if (a->address != b->address)
        return compare_u64(a->address, b->address);
    return a->size != b->size ? compare_u64(a->size, b->size) : compare_u64(b->index, a->index);
}

static bool may_be_function(const GElf_Sym *entry, const char *name)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    bool is_marker = name[0] == '$' || (!entry->st_size && GELF_ST_BIND(entry->st_info) == STB_LOCAL &&
                                        GELF_ST_VISIBILITY(entry->st_other) == STV_HIDDEN);
    return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && !is_marker);
}

void nearest_symbols_read(struct nearest_symbols *symbols, const struct elf_file *elf)
{
    const struct elf_section *table = elf_file_section(elf, ".symtab");
    if (!table && !(table = elf_file_section(elf, ".dynsym")))
        return;
    struct elf_symbols entries = elf_symbols_open(elf, table);
    const char *name, *file = NULL;
    size_t file_count = 0;
    uint64_t thumb_bit = elf->header.e_machine == EM_ARM;
    GElf_Sym entry;
    for (uint32_t i = 1; (name = elf_symbols_get(&entries, i, &entry)); i++) {
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
            file = name;
            file_count++;
        }
        const struct elf_section *section = elf_file_section_at(elf, entry.st_shndx);
        if (!section || !elf_section_is_code(section) || !may_be_function(&entry, name) ||
            (elf->header.e_type == ET_REL && strcmp(section->name, ".text") != 0))
            continue;
        bool file_is_known = GELF_ST_BIND(entry.st_info) == STB_LOCAL || file_count == 1;
        vec_push(&symbols->list, (struct nearest_symbol){
                                     .address = entry.st_value & ~thumb_bit,
                                     .section_end = section->header.sh_addr + section->header.sh_size,
                                     .size = MAX(entry.st_size, 1),
                                     .index = i,
                                     .name = name,
                                     .file = file_is_known ? file : NULL,
                                 });
    }
    vec_sort(&symbols->list, compare_symbols);
}

const struct nearest_symbol *nearest_symbols_find(const struct nearest_symbols *symbols, uint64_t address)
{
    const struct nearest_symbol *symbol = vec_floor(&symbols->list, address);
    return symbol && address < symbol->section_end ? symbol : NULL;
}
