#include "image/elf_symbols.h"

#include <limits.h>

struct elf_symbols elf_symbols_open(const struct elf_file *elf, const struct elf_section *section)
{
    if (!section || (section->header.sh_type != SHT_SYMTAB && section->header.sh_type != SHT_DYNSYM))
        return (struct elf_symbols){0};
    struct bytes strings = elf_file_bytes(elf, elf_file_section_at(elf, section->header.sh_link));
    while (strings.size && strings.data[strings.size - 1])
        strings.size--;
    return (struct elf_symbols){elf_file_entries(elf, section), strings};
}

const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *entry)
{
    if (index > INT_MAX || !gelf_getsym(symbols->entries, (int)index, entry))
        return NULL;
    return entry->st_name < symbols->strings.size ? (const char *)symbols->strings.data + entry->st_name : "";
}

static bool is_wanted(const GElf_Sym *entry, const struct elf_section *section)
{
    if (!(section->header.sh_flags & SHF_ALLOC) || !entry->st_name)
        return false;
    int type = GELF_ST_TYPE(entry->st_info), visibility = GELF_ST_VISIBILITY(entry->st_other);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
    return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
           (strstr(section->name, "text") || strstr(section->name, "data"));
}

/* True for the markers that tell code from data and one instruction set from another, and name nothing. */
static bool is_marker(unsigned machine, const char *name)
{
    if (machine == EM_ARM || machine == EM_AARCH64)
        return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
    return machine == EM_RISCV && (name[0] == '$' || (name[0] == '.' && name[1] == 'L'));
}

/* In the first ppc64 ABI a function's symbol points at a descriptor, which starts with its address. */
static bool follow_descriptor(const struct elf_file *runtime, GElf_Sym *entry)
{
    struct bytes descriptor = elf_file_bytes_at(runtime, entry->st_value, 8);
    struct reader reader = reader_make(descriptor.data, descriptor.size, elf_file_is_swapped(runtime));
    entry->st_value = read_u64(&reader);
    return !reader.failed;
}

static void import_symbol(const struct symbol_import *import, const struct elf_file *elf, GElf_Sym *entry,
                          const char *name)
{
    const struct elf_section *section =
        entry->st_shndx < SHN_LORESERVE ? elf_file_section_at(elf, entry->st_shndx) : NULL;
    if (!section || !is_wanted(entry, section))
        return;
    unsigned machine = elf->header.e_machine, type = GELF_ST_TYPE(entry->st_info), flags = import->flags;
    if (machine == EM_PPC64 && strcmp(section->name, ".opd") == 0 &&
        !follow_descriptor(import->runtime, entry))
        return;
    if (type == STT_FUNC || type == STT_GNU_IFUNC) {
        flags |= SYMBOL_FUNCTION | (type == STT_GNU_IFUNC ? SYMBOL_IFUNC : 0);
        if (machine == EM_ARM && (entry->st_value & 1)) {
            flags |= SYMBOL_THUMB;
            entry->st_value--;
        }
    }
    uint64_t position;
    if (!import->place(import, entry->st_shndx, entry->st_value, &position))
        return;
    if (!is_marker(machine, name))
        symbol_table_add(import->table, position, entry->st_size, name, GELF_ST_BIND(entry->st_info), flags);
    else if (machine != EM_RISCV && elf_section_is_code(section))
        symbol_table_add(import->arm_modes, position, 0, "", STB_LOCAL,
                         name[1] == 't'   ? SYMBOL_THUMB
                         : name[1] == 'd' ? SYMBOL_DATA
                                          : 0);
}

bool add_symbols(const struct symbol_import *import, const struct elf_file *elf, const char *name)
{
    struct elf_symbols symbols = elf_symbols_open(elf, elf_file_section(elf, name));
    if (!symbols.entries)
        return false;
    size_t entry_size = elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    vec_reserve(&import->table->symbols, symbols.entries->d_size / entry_size);
    GElf_Sym entry;
    const char *symbol_name;
    for (size_t i = 0; (symbol_name = elf_symbols_get(&symbols, i, &entry)); i++)
        import_symbol(import, elf, &entry, symbol_name);
    return true;
}
