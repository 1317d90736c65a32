/* The functions that have no symbol. Stripping leaves .eh_frame, which has an entry for each of them. */
#include "base/dwarf_numbers.h"
#include "image/cfi_entries.h"
#include "image/private.h"

static bool is_wholly_named(struct image *image, uint64_t position, uint64_t size)
{
    const struct symbol *symbol = image_symbol_at(image, position);
    return symbol && size <= symbol->start + symbol->size - position &&
           (symbol->start == position || !(symbol->flags & SYMBOL_UNSIZED && image_is_stripped(image)));
}

static void *find_functions(struct image *image)
{
    const struct elf_file *elf = &image->code_file->elf;
    struct symbol_table *table = xcalloc(1, sizeof(*table));
    CLEANUP(text_free) struct text name = {0};
    text_printf(&name, "%s+0x", image->short_name);
    size_t stem = name.size;

    struct cfi_section cfi = cfi_eh_frame(elf);
    struct cfi_description entry = CFI_NOTHING_READ;
    for (struct reader section = reader_at(cfi.bytes, 0, cfi.swap); reader_left(&section);) {
        uint64_t position;
        /* A linker may leave the entry of a function that it has dropped, with an address of zero. */
        if (!cfi_read_description(&cfi, &section, &entry) || !entry.start || !entry.size ||
            entry.size > elf_file_size_at(elf, entry.start) ||
            !elf_file_offset(elf, entry.start, &position) || is_wholly_named(image, position, entry.size))
            continue;
        name.size = stem;
        text_add_hex(&name, entry.start, 0);
        symbol_table_add(table, position, entry.size, arena_strdup(&image->arena, text_string(&name)),
                         STB_LOCAL, SYMBOL_FUNCTION | SYMBOL_NAMELESS);
    }
    symbol_table_index(table);
    return table;
}

static void *create_table(struct image *image)
{
    bool linked = image_kind(image) == IMAGE_PROGRAM || image_kind(image) == IMAGE_VDSO;
    return linked && image_code_file(image) ? find_functions(image) : NULL;
}

static void destroy_table(void *table)
{
    symbol_table_free(table);
    free(table);
}

const struct symbol *image_function_at(struct image *image, uint64_t position)
{
    const struct symbol *symbol = image_symbol_at(image, position);
    if (LIKELY(symbol && !(symbol->flags & SYMBOL_UNSIZED)))
        return symbol;
    /* An exported label, such as _init, seems to cover all the stripped functions after it. */
    const struct symbol_table *table = image_slot(image, IMAGE_SLOT_NAMELESS, create_table, destroy_table);
    const struct symbol *nameless = table ? symbol_table_find(table, position) : NULL;
    return nameless && (!symbol || nameless->start > symbol->start) ? nameless : symbol;
}
