#include "image/kernel.h"

void kernel_set_reference(struct image *image, const char *name, uint64_t address)
{
    struct kernel *kernel = image->details = arena_zalloc(&image->arena, sizeof(*kernel));
    /* The address is zero if the recording user was not allowed to see it. */
    kernel->reference = address && *name ? arena_strdup(&image->arena, name) : NULL;
    kernel->reference_address = address;
}

static void load_code(struct image *image)
{
    struct kernel *kernel = image->details;
    find_vmlinux(image);
    kernel->live_kcore_possible = may_read_live_kcore(image);
    kernel->kcore_possible = kernel->live_kcore_possible || may_have_kcore(image);
}

static void load_symbols(struct image *image)
{
    const struct kernel *kernel = image->details;
    const struct image_options *options = &image->store->options;
    bool vmlinux_given = options->vmlinux && !options->ignore_vmlinux;
    /* A trace cannot be followed through code that the kernel has since patched. */
    bool wants_live_code = image->code_file && (image->store->has_trace || image->code_file->elf.debug_only);
    if (wants_live_code && !vmlinux_given && !options->kallsyms && load_live_kernel(image))
        return;
    if (options->kallsyms || has_bundled_kallsyms(image) || (!load_vmlinux_symbols(image) && !vmlinux_given))
        load_kallsyms(image);
    else if (!image->symbol_file)
        image->symbol_problem =
            image->code_problem
                ? image->code_problem
                : image_problem(image, "give one that is not stripped, or add --kallsyms FILE",
                                "%s has no symbols", options->vmlinux);

    if (kernel->kcore)
        image->code_problem = NULL;
    else if ((!image->code_file || image->code_file->elf.debug_only) && !image->code_problem)
        image->code_problem =
            image_problem(image, "record with 'perf record --kcore', or give --vmlinux FILE",
                          "the kernel's code is not on this machine%s%s", kernel->no_live_kcore ? ": " : "",
                          kernel->no_live_kcore ? kernel->no_live_kcore : "");
}

static void load_debug_data(struct image *image)
{
    if (image->code_file)
        find_debug_file(image);
}

const struct stored_file *kernel_kcore(struct image_store *store)
{
    struct image *image = store->kernel;
    if (!image)
        return NULL;
    const struct kernel *kernel = image->details;
    image_need(image, STAGE_CODE);
    if (!kernel->kcore_possible)
        return NULL;
    image_need(image, STAGE_SYMBOLS);
    return kernel->kcore;
}

static struct bytes code_at(struct image *image, uint64_t position, size_t limit)
{
    const struct kernel *kernel = image->details;
    const struct stored_file *kcore = kernel_kcore(image->store);
    if (kcore)
        return elf_file_bytes_at(&kcore->elf, position, limit);
    return image->code_file ? elf_file_bytes_at(&image->code_file->elf, position - kernel->relocation, limit)
                            : (struct bytes){0};
}

bool image_kernel_covers(struct image *image, uint64_t address)
{
    const struct kernel *kernel = image->details;
    size_t count;
    const struct symbol *symbols = image_symbols(image, &count);
    uint64_t offset;
    if (kernel->kcore)
        return elf_file_offset(&kernel->kcore->elf, address, &offset);
    if (count && image->symbol_file == image->code_file)
        return elf_file_offset(&image->code_file->elf, address - kernel->relocation, &offset);
    return count && address >= symbols[0].start &&
           address < symbols[count - 1].start + symbols[count - 1].size;
}

static bool elf_address(struct image *image, uint64_t position, uint64_t *address)
{
    *address = position - ((const struct kernel *)image->details)->relocation;
    return image->code_file != NULL;
}

static bool elf_position(struct image *image, uint64_t address, uint64_t *position)
{
    *position = address + ((const struct kernel *)image->details)->relocation;
    return image->code_file != NULL;
}

static void destroy(struct image *image)
{
    kallsyms_free(&((struct kernel *)image->details)->kallsyms);
}

const struct image_class kernel_class = {
    .kind = IMAGE_KERNEL,
    .load = {load_code, load_symbols, load_debug_data},
    .code = code_at,
    .elf_address = elf_address,
    .elf_position = elf_position,
    .destroy = destroy,
};
