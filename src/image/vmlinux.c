/* The kernel's ELF file. */
#include "image/kernel.h"

static struct stored_file *open_vmlinux(struct image *image, const char *path, const char **cause)
{
    struct stored_file *file = open_recorded(image, path, cause);
    if (!file || file->elf.handle)
        return file;
    *cause = image_printf(image, "%s is not an ELF file", path);
    stored_file_free(file);
    return NULL;
}

/* As in perf, a relative name lies under --symfs, but is printed as it was given. */
static struct stored_file *open_named(struct image *image, const char *name, const char **cause)
{
    struct stored_file *file = open_vmlinux(image, *name == '/' ? name : rooted_path(image, name), cause);
    if (file)
        file->origin = name;
    return file;
}

static struct stored_file *search_usual_places(struct image *image)
{
    static const char *const places[][2] = {
        {"/boot/vmlinux-", ""},
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/lib/modules/", "/build/vmlinux"},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/usr/lib/debug/boot/vmlinux-", ".debug"},
    };
    const char *release = image->store->features->os_release, *cause;
    struct stored_file *file = open_named(image, "vmlinux", &cause);
    if (!file && image->build_id.size)
        file = open_vmlinux(image, rooted_path(image, "/boot/vmlinux"), &cause);
    if (!file && *image->path == '/')
        file = open_vmlinux(image, rooted_path(image, image->path), &cause);
    for (size_t i = 0; !file && release && i < ARRAY_SIZE(places); i++) {
        const char *path = image_printf(image, "%s%s%s", places[i][0], release, places[i][1]);
        file = open_vmlinux(image, rooted_path(image, path), &cause);
    }
    if (file && !image->build_id.size)
        image_doubt(
            image, "", NULL,
            image_printf(
                image,
                "the recording has no build ID to show that %s is its kernel, so kernel names may be wrong",
                file->file.path));
    return file;
}

static struct stored_file *search_vmlinux(struct image *image)
{
    const struct image_options *options = &image->store->options;
    struct bytes build_id = image_recorded_build_id(image);
    if (options->vmlinux && !options->ignore_vmlinux) {
        const char *cause;
        struct stored_file *file = open_named(image, options->vmlinux, &cause);
        if (!file)
            image->code_problem =
                image_problem(image, "give --vmlinux the uncompressed ELF file of the recorded kernel",
                              "%s%s", cause, id_in_brackets(image));
        return file;
    }
    if (!may_search(image->store))
        return NULL;
    struct stored_file *file = open_cached(image, build_id, "elf");
    if (file || options->ignore_vmlinux)
        return file;
    file = search_usual_places(image);
    /* A kernel with debug data is hundreds of megabytes, so it is fetched only if nothing else has names. */
    return file || !build_id.size || image->store->forgoes_code || may_have_kallsyms(image)
               ? file
               : debuginfod_fetch(image, build_id, true);
}

static uint64_t find_relocation(const struct kernel *kernel, const struct elf_file *elf)
{
    if (!kernel->reference)
        return 0;
    struct elf_symbols symbols = elf_symbols_open(elf, elf_file_section(elf, ".symtab"));
    GElf_Sym entry;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&symbols, i, &entry)); i++)
        if (strcmp(name, kernel->reference) == 0)
            return kernel->reference_address - entry.st_value;
    /* In a stripped file, _text is where the first segment starts. */
    bool stripped = !symbols.entries && elf->segments.count && strcmp(kernel->reference, "_text") == 0;
    return stripped ? kernel->reference_address - elf->segments.items[0].p_vaddr : 0;
}

void find_vmlinux(struct image *image)
{
    struct kernel *kernel = image->details;
    image->code_file = image->store->options.vmlinux ? NULL : image_bundled_file(image, "");
    if (!image->code_file)
        image->code_file = image_keep(image, search_vmlinux(image), "");
    if (!image->code_file)
        return;
    image_keep_origin(image, image->code_file, ".path");
    kernel->relocation = find_relocation(kernel, &image->code_file->elf);
}

static bool place_symbol(const struct symbol_import *import, size_t index UNUSED, uint64_t value,
                         uint64_t *position)
{
    *position = value + ((const struct kernel *)import->context)->relocation;
    return true;
}

bool load_vmlinux_symbols(struct image *image)
{
    if (!image->code_file)
        return false;
    struct symbol_import import = {
        .table = &image->symbols,
        .arm_modes = &image->arm_modes,
        .runtime = &image->code_file->elf,
        .flags = image->store->options.demangle_kernel ? SYMBOL_DEMANGLE : 0,
        .place = place_symbol,
        .context = image->details,
    };
    if (!add_symbols(&import, import.runtime, ".symtab"))
        return false;
    symbol_table_settle(&image->symbols);
    image->symbol_file = image->code_file;
    return true;
}
