#include "arch/arch.h"
#include "image/map_growth.h"
#include "image/perf_map.h"
#include "image/private.h"

enum {
    JIT_TEXT_OFFSET = 0x80 /* of the code in the files that perf inject makes from a jitdump file */
};

static void mark_loaded(struct image *image, unsigned stage)
{
    atomic_fetch_or_explicit(&image->loaded, 1U << stage, memory_order_release);
}

static void load_stage(struct image *image, enum image_stage stage)
{
    if (image_has_stage(image, stage))
        return;
    if (image->class->load[stage])
        image->class->load[stage](image);
    if (stage == STAGE_SYMBOLS) {
        symbol_table_index(&image->symbols);
        symbol_table_settle(&image->arm_modes);
        symbol_table_index(&image->arm_modes);
        if (image->symbol_problem && !(image->is_generated && image->symbol_problem == image->code_problem))
            warnings_put(image_warnings(image), image->symbol_problem);
    }
    mark_loaded(image, stage);
}

void image_load_stage(struct image *image, enum image_stage stage)
{
    pthread_mutex_lock(&image->lock);
    for (enum image_stage next = STAGE_CODE; next <= stage; next++)
        load_stage(image, next);
    pthread_mutex_unlock(&image->lock);
}

void *image_slot(struct image *image, enum image_slot slot, void *(*create)(struct image *image),
                 void (*destroy)(void *data))
{
    if (UNLIKELY(!image_has_stage(image, STAGE_FIRST_SLOT + slot))) {
        pthread_mutex_lock(&image->lock);
        if (!image_has_stage(image, STAGE_FIRST_SLOT + slot)) {
            image->slots[slot].data = create(image);
            image->slots[slot].destroy = destroy;
            mark_loaded(image, STAGE_FIRST_SLOT + slot);
        }
        pthread_mutex_unlock(&image->lock);
    }
    return image->slots[slot].data;
}

const char *image_printf(struct image *image, const char *format, ...)
{
    CLEANUP(text_free) struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_strdup(&image->arena, text_string(&text));
}

const struct warning *image_problem(struct image *image, const char *remedy, const char *format, ...)
{
    CLEANUP(text_free) struct text cause = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&cause, format, arguments);
    va_end(arguments);
    struct warning problem = {WARNING_MISSING_FILE, arena_strdup(&image->arena, text_string(&cause)), remedy};
    return arena_copy(&image->arena, &problem, sizeof(problem));
}

struct warnings *image_warnings(const struct image *image)
{
    return image->store->options.warnings;
}

enum image_kind image_kind(const struct image *image)
{
    return image->class->kind;
}

size_t image_index(const struct image *image)
{
    return image->index;
}

/* With a copy of the kernel's memory, perf treats modules as part of the kernel. */
static struct image *named_image(struct image *image)
{
    return image_kind(image) == IMAGE_MODULE && kernel_kcore_with(image) ? image->store->kernel : image;
}

const char *image_name(struct image *image)
{
    return image->store->options.show_kernel_path ? image_long_name(image) : named_image(image)->name;
}

const char *image_short_name(struct image *image)
{
    return named_image(image)->short_name;
}

/* The file whose offsets perf uses for the kernel: kcore or vmlinux. NULL if it has only kallsyms. */
static const struct stored_file *kernel_object(struct image *kernel)
{
    image_need(kernel, STAGE_SYMBOLS);
    const struct stored_file *kcore = kernel_kcore(kernel->store);
    return kcore ? kcore : kernel->symbol_file == kernel->code_file ? kernel->code_file : NULL;
}

const char *image_long_name(struct image *image)
{
    image = named_image(image);
    if (image_kind(image) != IMAGE_KERNEL)
        return image->path;
    const struct stored_file *object = kernel_object(image);
    return object ? object->origin : image->symbols.symbols.count ? KERNEL_NAME : image->path;
}

const char *image_offset_name(struct image *image)
{
    image = named_image(image);
    if (image_kind(image) == IMAGE_KERNEL && !kernel_object(image) && image->symbols.symbols.count)
        return NULL;
    if (image_kind(image) == IMAGE_KSYMBOL && strncmp(image->name, "bpf_prog_", 9) != 0)
        return NULL;
    return image_long_name(image);
}

static uint64_t kernel_offset(struct image *kernel, uint64_t position)
{
    const struct stored_file *object = kernel_object(kernel);
    uint64_t address = position;
    if (object && object == kernel->code_file)
        image_elf_address(kernel, position, &address);
    /* What is made from /proc/kcore has the original segments last. */
    for (size_t i = object ? object->elf.segments.count : 0; i--;) {
        const GElf_Phdr *segment = &object->elf.segments.items[i];
        if (address - segment->p_vaddr < MAX(segment->p_memsz, segment->p_filesz))
            return address - segment->p_vaddr + segment->p_offset;
    }
    return position;
}

uint64_t image_dso_offset(struct image *image, uint64_t position)
{
    switch (image_kind(image)) {
    case IMAGE_KERNEL:
        return kernel_offset(image, position);
    case IMAGE_MODULE:
        if (named_image(image) != image)
            return kernel_offset(named_image(image), image->start + position);
        return position + module_text_offset(image);
    case IMAGE_KSYMBOL:
        return position - image->start;
    case IMAGE_JIT:
        return position - image->start + JIT_TEXT_OFFSET;
    default:
        return position;
    }
}

struct bytes image_build_id(struct image *image)
{
    image_need(image, STAGE_CODE);
    struct bytes recorded = image_recorded_build_id(image);
    const struct stored_file *file = image->code_file;
    return file && !is_recorded_id(recorded, file->elf.build_id) ? file->elf.build_id : recorded;
}

bool image_has_elf_symbols(struct image *image)
{
    image_need(image, STAGE_SYMBOLS);
    return image->symbol_file && image->symbol_file->elf.handle;
}

bool image_is_stripped(struct image *image)
{
    if (image_has_stage(image, STAGE_FIRST_SLOT + IMAGE_SLOT_FETCHED_SYMBOLS) && image_fetched_symbols(image))
        return false;
    return image_kind(image) == IMAGE_PROGRAM && image_has_elf_symbols(image) && !image->has_go_names &&
           !elf_file_section(&image->symbol_file->elf, ".symtab") &&
           !elf_file_section(&image->symbol_file->elf, ".gnu_debugdata");
}

const struct symbol *image_symbol_at(struct image *image, uint64_t position)
{
    image_need(image, STAGE_SYMBOLS);
    const struct symbol *symbol = UNLIKELY(image->additions) ? perf_map_added_symbol(image, position) : NULL;
    symbol = symbol ? symbol : symbol_table_find(&image->symbols, position);
    if (LIKELY(symbol && !(image->may_fetch_symbols && (symbol->flags & SYMBOL_UNSIZED))))
        return symbol;
    const struct fetched_symbols *fetched = image_fetched_symbols(image);
    const struct symbol *better =
        fetched ? symbol_table_find(&fetched->symbols, position) : perf_map_inherited_symbol(image, position);
    return better && (!symbol || better->start > symbol->start) ? better : symbol;
}

const struct symbol *image_symbols(struct image *image, size_t *count)
{
    image_need(image, STAGE_SYMBOLS);
    *count = image->symbols.symbols.count;
    return image->symbols.symbols.items;
}

const struct symbol *image_symbol_named(struct image *image, const char *name, const struct symbol *after)
{
    size_t count;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = after ? (size_t)(after - symbols) + 1 : 0; i < count; i++)
        if (strcmp(symbol_name(&symbols[i]), name) == 0)
            return &symbols[i];
    return NULL;
}

struct bytes image_peek_code(struct image *image, uint64_t position, size_t limit)
{
    image_need(image, STAGE_CODE);
    return image->class->code ? image->class->code(image, position, limit) : (struct bytes){0};
}

const struct warning *image_code_problem(struct image *image)
{
    image_need(image, image_kind(image) == IMAGE_KERNEL ? STAGE_SYMBOLS : STAGE_CODE);
    return image->code_problem;
}

const struct warning *image_symbol_problem(struct image *image)
{
    image_need(image, STAGE_SYMBOLS);
    return image->symbol_problem;
}

void image_note_saved_code(struct image *image, bool is_generated)
{
    image->has_saved_code = true;
    if (is_generated)
        image->is_generated = true;
}

bool image_has_saved_code(const struct image *image)
{
    return image->has_saved_code;
}

void image_warn_of_missing_code(struct image *image)
{
    /* Decoders look at code before it runs, and so before it is saved. A real lack is told as a gap. */
    if (image->has_saved_code)
        return;
    if (image_code_problem(image))
        warnings_put(image_warnings(image), image->code_problem);
    else
        warnings_add(image_warnings(image), WARNING_DAMAGED_FILE,
                     "check that the file is whole and is the recorded one",
                     "%s: some of the code that ran lies outside what its file holds",
                     image_long_name(image));
}

struct bytes image_code(struct image *image, uint64_t position, size_t limit)
{
    struct bytes code = image_peek_code(image, position, limit);
    if (!code.size)
        image_warn_of_missing_code(image);
    return code;
}

/* The marker that says whether POSITION holds Arm code, Thumb code or data; or NULL. */
static const struct symbol *arm_mode_at(struct image *image, uint64_t position)
{
    image_need(image, STAGE_SYMBOLS);
    unsigned machine = image->may_fetch_symbols ? image->code_file->elf.header.e_machine : EM_NONE;
    const struct fetched_symbols *fetched =
        machine == EM_ARM || machine == EM_AARCH64 ? image_fetched_symbols(image) : NULL;
    return symbol_table_find(fetched ? &fetched->arm_modes : &image->arm_modes, position);
}

static bool is_thumb(struct image *image, uint64_t position)
{
    const struct symbol *symbol = image_symbol_at(image, position);
    const struct symbol *marker = arm_mode_at(image, position);
    if (marker && !(marker->flags & SYMBOL_DATA) &&
        (!symbol || marker->start >= symbol->start || !(symbol->flags & SYMBOL_FUNCTION)))
        symbol = marker;
    return symbol ? symbol->flags & SYMBOL_THUMB : image->code_file->elf.header.e_entry & 1;
}

uint64_t image_data_size(struct image *image, uint64_t position)
{
    const struct symbol *marker = arm_mode_at(image, position);
    return marker && (marker->flags & SYMBOL_DATA) ? marker->start + marker->size - position : 0;
}

enum isa image_isa(struct image *image, uint64_t position)
{
    image_need(image, STAGE_CODE);
    if (!image->code_file || !image->code_file->elf.handle)
        return ISA_UNKNOWN;
    const GElf_Ehdr *header = &image->code_file->elf.header;
    const struct arch *arch = arch_from_elf(header->e_machine, header->e_ident[EI_CLASS] == ELFCLASS64,
                                            header->e_ident[EI_DATA] == ELFDATA2MSB);
    if (header->e_machine == EM_ARM)
        return is_thumb(image, position) ? ISA_T32 : ISA_A32;
    return header->e_machine == EM_X86_64 ? ISA_X86_64 : arch ? arch->isa : ISA_UNKNOWN;
}

const struct image_file *image_code_file(struct image *image)
{
    image_need(image, STAGE_CODE);
    return image->code_file && image->code_file->elf.handle ? &image->code_file->file : NULL;
}

const struct image_file *image_debug_file(struct image *image)
{
    image_need(image, STAGE_DEBUG);
    return image->debug_file ? &image->debug_file->file : NULL;
}

bool image_elf_address(struct image *image, uint64_t position, uint64_t *address)
{
    image_need(image, STAGE_CODE);
    return image->class->elf_address && image->class->elf_address(image, position, address);
}

bool image_is_entry(struct image *image, uint64_t position)
{
    uint64_t address;
    if (image_kind(image) != IMAGE_PROGRAM || !image_code_file(image) ||
        !image_elf_address(image, position, &address))
        return false;
    const GElf_Ehdr *header = &image->code_file->elf.header;
    return address == (header->e_machine == EM_ARM ? header->e_entry & ~UINT64_C(1) : header->e_entry);
}

bool image_elf_position(struct image *image, uint64_t address, uint64_t *position)
{
    image_need(image, STAGE_CODE);
    return image->class->elf_position && image->class->elf_position(image, address, position);
}
