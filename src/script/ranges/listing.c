#include "script/ranges/listing.h"

#include "debuginfo/source.h"

enum {
    SYMBOL_WIDTH = 40,
    PATH_WIDTH = 40,
};

/* A block, and how its addresses are shown. */
struct range_layout {
    step_t step;
    uint64_t bias; /* added to an address at run time */
    int address_width;
};

static void pad_to(struct text *out, size_t start, int width)
{
    text_fill(out, ' ', width - (ptrdiff_t)(out->size - start));
}

static bool is_64_bit(step_t step)
{
    const struct block *block = step_block(step);
    return block->isa == ISA_A64 || block->isa == ISA_X86_64;
}

static struct range_layout layout_of(const struct range_options *options, step_t step)
{
    const struct mapping *mapping = step_mapping(step);
    struct range_layout layout = {.step = step, .address_width = 8};
    uint64_t in_file;
    if (options->as_script && !mapping->kernel &&
        image_elf_address(mapping->image, mapping_position(mapping, step_address(step)), &in_file))
        layout.bias = in_file - step_address(step);
    /* GNU objdump leaves out leading zeros in groups of four, but not all of them. */
    int digits = (67 - __builtin_clzll((step_end(step) + layout.bias) | 1)) / 4;
    if (options->listing == LISTING_OBJDUMP)
        layout.address_width = MIN(digits / 4 * 4 + 4, is_64_bit(step) ? 16 : 8);
    return layout;
}

/* Appends " <symbol+0xoffset>" for ADDRESS as it is shown, or nothing. */
static void add_target(void *context, uint64_t address, struct text *out)
{
    const struct range_layout *layout = context;
    const struct mapping *mapping = step_mapping(layout->step);
    uint64_t offset;
    address -= layout->bias;
    const struct symbol *symbol = address >= mapping->start && address < mapping->end
                                      ? mapping_symbol(mapping, address, &offset)
                                      : NULL;
    if (symbol)
        text_add_target(out, symbol, offset);
}

static void add_label(struct range_layout *layout, uint64_t address, struct text *out)
{
    step_t step = layout->step;
    text_add_char(out, '\t');
    text_add_zero_padded_hex(out, address + layout->bias, is_64_bit(step) ? 16 : 8);
    size_t start = out->size;
    add_target(layout, address + layout->bias, out);
    if (out->size == start) {
        text_add_string(out, " <");
        text_add_name(out, image_short_name(step_mapping(step)->image), 0);
        text_add_string(out, "+0x");
        text_add_hex(out, mapping_dso_offset(step_mapping(step), address), 0);
        text_add_char(out, '>');
    }
    text_add_string(out, ":\n");
}

static bool starts_symbol(step_t step, uint64_t address)
{
    uint64_t offset;
    return mapping_symbol(step_mapping(step), address, &offset) && !offset;
}

static void add_encoding(enum range_style style, enum isa isa, struct bytes code, struct text *out)
{
    bool llvm = style == LISTING_LLVM;
    size_t unit = llvm ? 1 : isa_alignment(isa);
    text_add_char(out, llvm ? ' ' : '\t');
    size_t start = out->size;
    for (size_t i = 0; i < code.size; i += unit) {
        for (size_t k = unit; k--;)
            text_add_zero_padded_hex(out, code.data[i + k], 2);
        text_add_char(out, ' ');
    }
    pad_to(out, start, isa_is_x86(isa) ? (llvm ? 29 : 21) : llvm ? 13 : isa == ISA_T32 ? 10 : 0);
    text_add_char(out, '\t');
}

static void add_instructions(struct range_lister *lister, struct range_layout *layout, struct text *out)
{
    step_t step = layout->step;
    const struct block *block = step_block(step);
    struct target_namer namer = {add_target, layout};
    uint64_t address = step_address(step);
    for (size_t i = 0; i < block->count; address += block_lengths(block)[i++]) {
        struct bytes code = {block_code(block) + (address - step_address(step)), block_lengths(block)[i]};
        if (i && starts_symbol(step, address))
            add_label(layout, address, out);
        text_add_char(out, '\t');
        text_add_hex(out, address + layout->bias, layout->address_width);
        text_add_char(out, ':');
        add_encoding(lister->options->listing, block->isa, code, out);
        size_t start = out->size;
        disassemble(lister->disassembler, block->isa, code, address + layout->bias, &namer, out);
        char *space = isa_is_x86(block->isa) ? NULL : memchr(out->data + start, ' ', out->size - start);
        if (space)
            *space = '\t';
        text_add_char(out, '\n');
    }
}

static void add_place(const struct mapping *mapping, uint64_t address, struct text *out)
{
    size_t start = out->size;
    uint64_t offset;
    const struct symbol *symbol = mapping_symbol(mapping, address, &offset);
    if (symbol) {
        text_add_symbol(out, symbol);
        text_add_string(out, "+0x");
        text_add_hex(out, offset, 0);
    } else {
        text_add_hex(out, address, 16);
    }
    pad_to(out, start, SYMBOL_WIDTH);
    text_add_char(out, ' ');
}

static void add_source(struct image *image, const struct source_line *source, struct text *out)
{
    size_t length = strlen(source->path);
    if (length > PATH_WIDTH) {
        text_add_string(out, "...");
        text_add_name(out, source->path + length - (PATH_WIDTH - 3), 0);
    } else {
        text_add_name(out, source->path, -PATH_WIDTH);
    }
    text_add_char(out, ' ');
    text_add_unsigned(out, source->line, 4);
    text_add_char(out, ' ');
    struct bytes line;
    if (source_text(image, *source, &line))
        text_add_laid_out(out, (const char *)line.data, line.size);
    else
        text_add_string(out, "<source not found>");
}

static struct range_listing *listing_in(struct text *out)
{
    return (struct range_listing *)out->data;
}

static uint32_t size_so_far(const struct text *out)
{
    return (uint32_t)(out->size - offsetof(struct range_listing, text));
}

void render_listing(void *context, step_t step, struct text *out)
{
    struct range_lister *lister = context;
    const struct mapping *mapping = step_mapping(step);
    step_text_begin(out, offsetof(struct range_listing, text));
    if (lister->options->listing != LISTING_NONE) {
        struct range_layout layout = layout_of(lister->options, step);
        listing_in(out)->starts_symbol = starts_symbol(step, step_address(step));
        add_label(&layout, step_address(step), out);
        listing_in(out)->code_start = size_so_far(out);
        add_instructions(lister, &layout, out);
    }
    listing_in(out)->place_start = size_so_far(out);
    uint64_t last = step_last_address(step);
    add_place(mapping, last, out);
    listing_in(out)->source_start = size_so_far(out);
    struct source_line source;
    if (debuginfo_line(mapping->image, mapping_position(mapping, last), &source) && source.line) {
        add_source(mapping->image, &source, out);
        listing_in(out)->source.path = source.path;
        listing_in(out)->source.line = source.line;
    } else {
        text_add_name(out, mapping_name(mapping), 0);
    }
    listing_in(out)->size = size_so_far(out);
}
