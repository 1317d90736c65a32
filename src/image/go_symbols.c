/* The table is Go's "pclntab". Its layout is that of pcHeader, functab and _func in the package runtime. */
#include "image/go_symbols.h"

#include "base/dwarf_numbers.h"
#include "base/hashmap.h"

#include <limits.h>

enum {
    MAX_FALSE_HEADERS = 8,
    PREFIX_SIZE = 8,       /* the magic number, two zeros, the unit of code and the size of a pointer */
    TEXT_WORD = 2,         /* of the header, from Go 1.18 to 1.25 */
    MODULE_TEXT_WORD = 22, /* of the runtime's moduledata, whose first word points at the header */
};

/* Which of the words after the prefix give the offset of each part. The first is the number of functions. */
struct go_layout {
    uint32_t magic;
    uint8_t names_word, steps_word,
        functions_word; /* 0 where the parts are mixed, and count from the start */
    bool relative;      /* functions are at 32-bit offsets from the start of Go's code, not at addresses */
};

static const struct go_layout layouts[] = {
    {0xfffffffb},                /* Go 1.2 */
    {0xfffffffa, 2, 5, 6},       /* 1.16 */
    {0xfffffff0, 3, 6, 7, true}, /* 1.18 */
    {0xfffffff1, 3, 6, 7, true}, /* 1.20 */
};

struct go_reader {
    const struct elf_file *elf;
    struct bytes bytes; /* from the header to the end of its section */
    uint64_t address;   /* of the header */
    const struct go_layout *layout;
    uint8_t code_unit, pointer_size;
    bool swap;

    struct bytes names, steps, records;
    uint64_t text;

    bool has_addends;
    struct hashmap addends; /* by the address that they are for */
};

/* Takes the table to start at OFFSET in SECTION, whose contents are BYTES, if a header is there. */
static bool try_header(struct go_reader *go, const struct elf_section *section, struct bytes bytes,
                       size_t offset)
{
    struct reader reader = reader_at(bytes, offset, go->swap);
    uint32_t magic = read_u32(&reader), zeros = read_u16(&reader);
    uint8_t code_unit = read_u8(&reader), pointer_size = read_u8(&reader);
    if (zeros || pointer_size != go->pointer_size || (code_unit != 1 && code_unit != 2 && code_unit != 4))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        if (layouts[i].magic == magic) {
            go->layout = &layouts[i];
            go->bytes = bytes_from(bytes, offset, UINT64_MAX);
            go->address = section->header.sh_addr + offset;
            go->code_unit = code_unit;
            return true;
        }
    }
    return false;
}

static void read_addends(struct go_reader *go)
{
    const struct elf_section *table = elf_file_section(go->elf, ".rela.dyn");
    table = table ? table : elf_file_section(go->elf, ".rela");
    Elf_Data *entries = elf_file_entries(go->elf, table);
    GElf_Rela entry;
    for (int i = 0; entries && i < INT_MAX && elf_relocation_get(table, entries, i, &entry); i++)
        if (!GELF_R_SYM(entry.r_info) && entry.r_addend)
            hashmap_put(&go->addends, entry.r_offset, (void *)(uintptr_t)entry.r_addend);
    go->has_addends = true;
}

/* In a position-independent file some linkers leave a pointer zero, and its value only in a relocation. */
static uint64_t pointer_at(struct go_reader *go, uint64_t address)
{
    struct reader reader = reader_at(elf_file_bytes_at(go->elf, address, go->pointer_size), 0, go->swap);
    uint64_t value = read_sized(&reader, go->pointer_size);
    if (value)
        return value;
    if (!go->has_addends)
        read_addends(go);
    return (uintptr_t)hashmap_get(&go->addends, address);
}

/* C's start-up code may come before Go's, so the start of .text is no answer. Returns 0 if it is not known.
 */
static uint64_t find_text(struct go_reader *go)
{
    uint64_t word = go->pointer_size;
    const struct elf_section *module = elf_file_section(go->elf, ".go.module");
    if (module && pointer_at(go, module->header.sh_addr) == go->address)
        return pointer_at(go, module->header.sh_addr + MODULE_TEXT_WORD * word);
    return pointer_at(go, go->address + PREFIX_SIZE + TEXT_WORD * word);
}

static uint64_t header_word(const struct go_reader *go, uint64_t index)
{
    struct reader reader = reader_at(go->bytes, PREFIX_SIZE + index * go->pointer_size, go->swap);
    return read_sized(&reader, go->pointer_size);
}

static struct bytes part_at(const struct go_reader *go, unsigned word)
{
    return bytes_from(go->bytes, word ? header_word(go, word) : 0, UINT64_MAX);
}

static unsigned field_size(const struct go_reader *go)
{
    return go->layout->relative ? 4 : go->pointer_size;
}

/* Reads the address of a function from the INDEX, which lies in the table's bytes. */
static uint64_t read_entry(struct go_reader *go, struct reader *index)
{
    uint64_t place = go->address + ((uintptr_t)index->next - (uintptr_t)go->bytes.data);
    uint64_t value = read_sized(index, field_size(go));
    return go->layout->relative ? go->text + value : value ? value : pointer_at(go, place);
}

/*
 * The size of a function without the padding after it, and at most ROOM. At OFFSET lies the depth of its
 * stack, as pairs of a change and the length of code for which that holds.
 */
static uint64_t code_size(const struct go_reader *go, uint32_t offset, uint64_t room)
{
    struct reader steps = reader_at(offset ? go->steps : (struct bytes){0}, offset, go->swap);
    /* No function needs more, and a damaged table must not be read to its end for each. */
    steps = read_part(&steps, MIN(reader_left(&steps), MIN(room, UINT32_MAX) * 16));
    uint64_t size = 0;
    while (size < room && (read_uleb(&steps) || !size) && !steps.failed)
        size += (uint32_t)read_uleb(&steps) * (uint64_t)go->code_unit;
    return size && size < room && !steps.failed ? size : room;
}

/* Adds the function whose record is at OFFSET, and which lies from START up to at most END. */
static bool add_function(const struct go_reader *go, struct symbol_table *symbols, uint64_t offset,
                         uint64_t start, uint64_t end)
{
    struct reader record = reader_at(go->records, offset, go->swap);
    read_bytes(&record, field_size(go)); /* its address again */
    uint32_t name = read_u32(&record);
    read_bytes(&record, 8); /* the size of its arguments, and a field that has changed its meaning */
    uint32_t steps = read_u32(&record);
    uint64_t position;
    if (record.failed || name >= go->names.size || end < start ||
        end - start > elf_file_size_at(go->elf, start) || !elf_file_offset(go->elf, start, &position))
        return false;
    if (start < end && go->names.data[name])
        symbol_table_add(symbols, position, code_size(go, steps, end - start),
                         (const char *)go->names.data + name, STB_GLOBAL, SYMBOL_FUNCTION);
    return true;
}

/* The index has each function's address and the offset of its record, then the address at which all end. */
static enum go_table read_functions(struct go_reader *go, struct symbol_table *symbols)
{
    const struct go_layout *layout = go->layout;
    go->names = part_at(go, layout->names_word);
    const uint8_t *last_end = go->names.size ? memrchr(go->names.data, 0, go->names.size) : NULL;
    go->names.size = last_end ? (size_t)(last_end - go->names.data) : 0;
    go->steps = part_at(go, layout->steps_word);
    go->records = part_at(go, layout->functions_word);
    go->text = layout->relative ? find_text(go) : 0;
    if (layout->relative && !go->text)
        return GO_TABLE_UNKNOWN;

    struct reader index =
        reader_at(go->records, layout->functions_word ? 0 : PREFIX_SIZE + go->pointer_size, go->swap);
    uint64_t count = header_word(go, 0), start = read_entry(go, &index);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = read_sized(&index, field_size(go)), end = read_entry(go, &index);
        if (index.failed || !add_function(go, symbols, offset, start, end))
            return GO_TABLE_DAMAGED;
        start = end;
    }
    return count ? GO_TABLE_READ : GO_TABLE_DAMAGED;
}

/* An external linker merges the table of a position-independent file with other data. */
static enum go_table search(struct go_reader *go, struct symbol_table *symbols)
{
    const struct elf_section *section = elf_file_section(go->elf, ".data.rel.ro");
    struct bytes bytes = elf_file_bytes(go->elf, section);
    for (size_t offset = 0, tries = 0; offset < bytes.size && tries <= MAX_FALSE_HEADERS;
         offset += go->pointer_size) {
        size_t known = symbols->symbols.count;
        if (!try_header(go, section, bytes, offset))
            continue;
        /* What only looks like a header names no function. */
        enum go_table result = read_functions(go, symbols);
        if (symbols->symbols.count > known)
            return result;
        tries++;
    }
    return GO_TABLE_UNKNOWN;
}

enum go_table import_go_symbols(struct symbol_table *symbols, const struct elf_file *elf)
{
    struct go_reader go = {.elf = elf,
                           .pointer_size = elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
                           .swap = elf_file_is_swapped(elf)};
    const struct elf_section *section = elf_file_section(elf, ".gopclntab");
    section = section ? section : elf_file_section(elf, ".data.rel.ro.gopclntab");
    struct bytes bytes = elf_file_bytes(elf, section);
    enum go_table result = GO_TABLE_NONE;
    if (bytes.size)
        result = try_header(&go, section, bytes, 0) ? read_functions(&go, symbols) : GO_TABLE_UNKNOWN;
    else if (elf_file_section(elf, ".noptrdata")) /* only Go's linker makes this section */
        result = search(&go, symbols);
    hashmap_free(&go.addends);
    return result;
}
