/* Kernel modules, in which a position is the offset from where the module was loaded. */
#include "image/private.h"

/* The kernel frees the sections that only start a module. */
static bool is_resident_code(const struct elf_section *section)
{
    return elf_section_is_code(section) && strncmp(section->name, ".init", 5) != 0;
}

/* The position of each section of ELF, or UINT64_MAX. The kernel puts code first, in the order of the file.
 */
static const uint64_t *lay_out(struct image *image, const struct elf_file *elf)
{
    uint64_t *positions = arena_alloc(&image->arena, (elf->sections.count + 1) * sizeof(*positions)), end = 0;
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        positions[i] = UINT64_MAX;
        if (is_resident_code(section)) {
            uint64_t alignment = MAX(section->header.sh_addralign, 1);
            positions[i] = end + (alignment - end % alignment) % alignment;
            end = positions[i] + section->header.sh_size;
        }
    }
    return positions;
}

static const struct warning *with_other_remedy(struct image *image, const struct warning *problem,
                                               const char *remedy)
{
    if (problem->remedy)
        remedy = image_printf(image, "%s, or %s", problem->remedy, remedy);
    return image_problem(image, remedy, "%s", problem->cause);
}

static void load_code(struct image *image)
{
    if (kernel_kcore_with(image))
        return;
    find_code_file(image);
    if (image->code_file)
        image->details = (void *)lay_out(image, &image->code_file->elf);
    else if (*image->path == '[')
        image->code_problem = image_problem(image, "record with 'perf record --kcore'",
                                            "the recording names no file for the module %s", image->path);
    else
        image->code_problem =
            with_other_remedy(image, image->code_problem, "record with 'perf record --kcore'");
}

static bool place_symbol(const struct symbol_import *import, size_t index, uint64_t value, uint64_t *position)
{
    const uint64_t *positions = import->context;
    *position = positions[index] + value;
    return positions[index] != UINT64_MAX;
}

static void load_symbols(struct image *image)
{
    if (!kernel_kcore_with(image))
        find_symbol_file(image);
    if (image->symbol_file) {
        struct symbol_import import = {
            .table = &image->symbols,
            .arm_modes = &image->arm_modes,
            .runtime = &image->symbol_file->elf,
            .flags = image->store->options.demangle_kernel ? SYMBOL_DEMANGLE : 0,
            .place = place_symbol,
            .context = lay_out(image, &image->symbol_file->elf),
        };
        add_symbols(&import, import.runtime, ".symtab");
        symbol_table_settle(&image->symbols);
    }
    if (!image->symbols.symbols.count)
        kernel_module_symbols(image);
    if (!image->symbol_file && image->code_problem)
        image->symbol_problem =
            with_other_remedy(image, image->code_problem, "give --kallsyms a list from the recorded boot");
}

static void load_debug_data(struct image *image)
{
    if (image->code_file || (image->symbol_file && image->symbol_file->elf.handle))
        find_debug_file(image);
}

static struct bytes code_at(struct image *image, uint64_t position, size_t limit)
{
    const struct stored_file *kcore = kernel_kcore_with(image);
    if (kcore)
        return elf_file_bytes_at(&kcore->elf, image->start + position, limit);
    const uint64_t *positions = image->details;
    for (size_t i = 0; positions && i < image->code_file->elf.sections.count; i++) {
        const struct elf_file *elf = &image->code_file->elf;
        const struct elf_section *section = &elf->sections.items[i];
        if (positions[i] > position || position - positions[i] >= section->header.sh_size)
            continue;
        warnings_add(image_warnings(image), WARNING_MISSING_FILE, "record with 'perf record --kcore'",
                     "code from a module's file lacks the targets of calls out of it");
        return elf_file_part(elf, section, position - positions[i], limit);
    }
    return (struct bytes){0};
}

static const struct elf_section *text_section(struct image *image)
{
    image_need(image, STAGE_SYMBOLS);
    const struct stored_file *file = image->code_file ? image->code_file : image->symbol_file;
    if (file)
        vec_for_each (section, &file->elf.sections)
            if (is_resident_code(section))
                return section;
    return NULL;
}

uint64_t module_text_offset(struct image *image)
{
    const struct elf_section *text = text_section(image);
    return text ? text->header.sh_offset : 0;
}

/* Every section of a module starts at address zero, so only those in .text can be told apart. */
static bool same_in_text(struct image *image, uint64_t from, uint64_t *to)
{
    const struct elf_section *text = text_section(image);
    *to = from;
    return text && from < text->header.sh_size;
}

const struct image_class module_class = {
    .kind = IMAGE_MODULE,
    .load = {load_code, load_symbols, load_debug_data},
    .code = code_at,
    .elf_address = same_in_text,
    .elf_position = same_in_text,
};
