/* Programs, libraries and the vdso, in which a position is a file offset. */
#include "base/search.h"
#include "image/go_symbols.h"
#include "image/identity.h"

#include <link.h>
#include <sys/auxv.h>

/* The file whose segments say where addresses lie. */
static const struct elf_file *layout_of(struct image *image)
{
    if (image->code_file)
        return &image->code_file->elf;
    image_need(image, STAGE_SYMBOLS);
    return image->symbol_file ? &image->symbol_file->elf : NULL;
}

static bool place_symbol(const struct symbol_import *import, size_t index, uint64_t value, uint64_t *position)
{
    if (elf_file_offset(import->runtime, value, position))
        return true;
    const struct elf_section *section = elf_file_section_at(import->runtime, index);
    if (section)
        *position = value - section->header.sh_addr + section->header.sh_offset;
    return section != NULL;
}

/* MiniDebugInfo is a compressed ELF file, inside a stripped one, with the functions that .dynsym lacks. */
static void import_mini_debug_info(struct image *image, const struct symbol_import *import)
{
    struct bytes packed =
        elf_file_bytes(import->runtime, elf_file_section(import->runtime, ".gnu_debugdata"));
    const struct stored_file *inner =
        packed.size ? image_keep(image, stored_file_unpack(packed), NULL) : NULL;
    if (inner)
        add_symbols(import, &inner->elf, ".symtab");
}

static void import_go_functions(struct image *image, const struct elf_file *elf)
{
    enum go_table table = import_go_symbols(&image->symbols, elf);
    image->has_go_names = table == GO_TABLE_READ;
    if (table == GO_TABLE_DAMAGED)
        warnings_add(image_warnings(image), WARNING_DAMAGED_FILE, "check that the file is whole",
                     "%s: its table of Go functions is damaged, so names are missing", image->path);
    else if (table == GO_TABLE_UNKNOWN)
        warnings_add(image_warnings(image), WARNING_UNSUPPORTED, "build it without stripping",
                     "%s: its table of Go functions is of an unknown form, so names are missing",
                     image->path);
}

static struct symbol_import import_into(struct image *image, struct symbol_table *table,
                                        struct symbol_table *arm_modes)
{
    return (struct symbol_import){
        .table = table,
        .arm_modes = arm_modes,
        .runtime = &(image->code_file ? image->code_file : image->symbol_file)->elf,
        .flags = image->store->options.no_demangle ? 0 : SYMBOL_DEMANGLE,
        .place = place_symbol,
    };
}

static void *fetch_symbols(struct image *image)
{
    const struct stored_file *file = fetched_debug_file(image);
    if (!file || !elf_file_section(&file->elf, ".symtab"))
        return NULL;
    struct fetched_symbols *fetched = xcalloc(1, sizeof(*fetched));
    struct symbol_import import = import_into(image, &fetched->symbols, &fetched->arm_modes);
    add_symbols(&import, &file->elf, ".symtab");
    symbol_table_settle(&fetched->symbols);
    symbol_table_index(&fetched->symbols);
    symbol_table_settle(&fetched->arm_modes);
    symbol_table_index(&fetched->arm_modes);
    return fetched;
}

static void free_fetched_symbols(void *data)
{
    struct fetched_symbols *fetched = data;
    symbol_table_free(&fetched->symbols);
    symbol_table_free(&fetched->arm_modes);
    free(fetched);
}

const struct fetched_symbols *image_fetched_symbols(struct image *image)
{
    return image->may_fetch_symbols
               ? image_slot(image, IMAGE_SLOT_FETCHED_SYMBOLS, fetch_symbols, free_fetched_symbols)
               : NULL;
}

static void *load_aliases(struct image *image)
{
    struct symbol_table *aliases = xcalloc(1, sizeof(*aliases)), arm_modes = {0};
    struct symbol_import import = import_into(image, aliases, &arm_modes);
    add_symbols(&import, &image->symbol_file->elf, ".symtab");
    add_symbols(&import, import.runtime, ".dynsym");
    symbol_table_sort(aliases);
    symbol_table_free(&arm_modes);
    return aliases;
}

static void free_aliases(void *aliases)
{
    symbol_table_free(aliases);
    free(aliases);
}

const struct symbol *image_aliases(struct image *image, uint64_t position, size_t *count)
{
    *count = 0;
    if (image_kind(image) != IMAGE_PROGRAM || !image_has_elf_symbols(image))
        return NULL;
    const struct symbol_table *table = image_slot(image, IMAGE_SLOT_ALIASES, load_aliases, free_aliases);
    const struct symbol *symbols = table->symbols.items;
    size_t first = partition_point(i, table->symbols.count, symbols[i].start < position);
    *count = partition_point(i, table->symbols.count, symbols[i].start <= position) - first;
    return *count ? &symbols[first] : NULL;
}

static void load_symbols(struct image *image)
{
    find_symbol_file(image);
    if (!image->symbol_file) {
        image->symbol_problem = image->code_problem;
        return;
    }
    const struct elf_file *source = &image->symbol_file->elf;
    struct symbol_import import = import_into(image, &image->symbols, &image->arm_modes);
    if (add_symbols(&import, source, ".symtab")) {
        symbol_table_settle(&image->symbols);
    } else {
        import_mini_debug_info(image, &import);
        import_go_functions(image, import.runtime);
    }
    add_symbols(&import, source, ".dynsym");
    symbol_table_settle(&image->symbols);
    if (image->symbols.symbols.count)
        import_plt_stubs(&image->symbols, import.runtime, import.flags, &image->arena);
}

static struct bytes code_at(struct image *image, uint64_t position, size_t limit)
{
    const struct elf_file *elf = image->code_file ? &image->code_file->elf : NULL;
    return elf ? file_view_pick(elf->view, position - elf->base, limit) : (struct bytes){0};
}

bool image_code_spans(struct image *image, uint64_t first, uint64_t last)
{
    image_need(image, STAGE_CODE);
    const struct elf_file *layout = layout_of(image);
    /* LAST lies before the file if a huge page takes in its start. */
    if (layout)
        vec_for_each (segment, &layout->segments)
            if ((segment->p_flags & PF_X) && (int64_t)segment->p_offset <= (int64_t)first &&
                (int64_t)(segment->p_offset + segment->p_filesz) > (int64_t)last)
                return true;
    return false;
}

static bool elf_address(struct image *image, uint64_t position, uint64_t *address)
{
    const struct elf_file *layout = layout_of(image);
    return layout && elf_file_address(layout, position, address);
}

static bool elf_position(struct image *image, uint64_t address, uint64_t *position)
{
    const struct elf_file *layout = layout_of(image);
    return layout && elf_file_offset(layout, address, position);
}

const struct image_class program_class = {
    .kind = IMAGE_PROGRAM,
    .load = {find_code_file, load_symbols, find_debug_file},
    .code = code_at,
    .elf_address = elf_address,
    .elf_position = elf_position,
};

/* A copy of the vdso that the kernel has given to this process. Its section headers come last. */
static struct stored_file *own_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    struct text copy = {0};
    text_add(&copy, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    return stored_file_from_text(NULL, &copy);
}

static void find_vdso(struct image *image)
{
    find_code_file(image);
    if (image->code_file)
        return;
    /* An unfinished recording does not say which kernel made it. */
    bool unknown = !image->store->features->os_release;
    bool plausible = (unknown || recorded_on_this_kernel(image->store)) && !*image->store->root &&
                     (image->start > UINT32_MAX) == (sizeof(void *) == 8);
    if (may_search(image->store) && (image->build_id.size || plausible))
        image->code_file =
            image_keep(image, stored_file_if_id(own_vdso(), image_recorded_build_id(image)), "");
    if (image->code_file && !image->build_id.size && unknown)
        image_doubt(image, "", NULL,
                    "the recording does not say which kernel made it, so names and code in [vdso] are this "
                    "machine's");
    image->code_problem =
        image->code_file
            ? NULL
            : image_problem(image, SUPPLY_REMEDY, "%s of the recorded kernel is not on this machine%s",
                            image->path, id_in_brackets(image));
}

const struct image_class vdso_class = {
    .kind = IMAGE_VDSO,
    .load = {find_vdso, load_symbols, find_debug_file},
    .code = code_at,
    .elf_address = elf_address,
    .elf_position = elf_position,
};
