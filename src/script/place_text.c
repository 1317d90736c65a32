#include "script/place_text.h"

enum {
    WIDE_DSO_WIDTH = 50
};

void place_add_symbol(struct text *out, const struct place *place, bool with_offset)
{
    if (!place->symbol) {
        text_add_string(out, "[unknown]");
        return;
    }
    text_add_symbol(out, place->symbol);
    if (with_offset) {
        text_add_string(out, "+0x");
        text_add_hex(out, place->offset, 0);
    }
}

static void add_dso_name(struct text *out, const struct plan *plan, const char *name)
{
    if (!plan->settings->wide_dsos) {
        text_add_name(out, name, 0);
        return;
    }
    size_t length = strnlen(name, WIDE_DSO_WIDTH - 1);
    text_add_escaped(out, name, length);
    text_fill(out, ' ', WIDE_DSO_WIDTH - (ptrdiff_t)length);
}

void place_add_dso_name(struct text *out, const struct plan *plan, const struct mapping *mapping)
{
    add_dso_name(out, plan, mapping ? mapping_name(mapping) : "[unknown]");
}

void add_callindent_dso(struct text *out, const struct plan *plan, field_set fields,
                        const struct mapping *mapping)
{
    if ((fields & (FIELD(DSO) | FIELD(IP) | FIELD(ADDR))) != FIELD(DSO))
        return;
    text_add_char(out, '(');
    place_add_dso_name(out, plan, mapping);
    text_add_string(out, ")\t");
}

void place_add_dso(struct text *out, const struct plan *plan, field_set fields, const struct place *place)
{
    if (!(fields & FIELD(DSO)))
        return;
    const char *file =
        (fields & FIELD(DSOFF)) && place->mapping ? image_offset_name(place->mapping->image) : NULL;
    text_add_string(out, " (");
    if (file) {
        add_dso_name(out, plan, file);
        text_add_string(out, "+0x");
        text_add_hex(out, mapping_dso_offset(place->mapping, place->address), 0);
    } else {
        place_add_dso_name(out, plan, place->mapping);
    }
    text_add_char(out, ')');
}

void place_add(struct text *out, const struct plan *plan, field_set fields, const struct place *place)
{
    text_add_hex(out, place->address, 16);
    if (fields & FIELD(SYM)) {
        text_add_char(out, ' ');
        place_add_symbol(out, place, fields & FIELD(SYMOFF));
    }
    place_add_dso(out, plan, fields, place);
}

void source_line_add(struct text *out, const struct plan *plan, const struct source_line *source)
{
    const char *slash = plan->settings->full_source_path ? NULL : strrchr(source->path, '/');
    text_add_name(out, slash ? slash + 1 : source->path, 0);
    text_add_char(out, ':');
    text_add_unsigned(out, source->line, 0);
}

void place_add_srcline(struct text *out, const struct plan *plan, const char *prefix,
                       const struct place *place)
{
    const struct mapping *mapping = place->mapping;
    if (!mapping)
        return;
    text_add_string(out, prefix);
    struct source_line source;
    if (place_source(place, &source)) {
        source_line_add(out, plan, &source);
        return;
    }
    uint64_t address;
    if (!image_elf_address(mapping->image, mapping_position(mapping, place->address), &address))
        address = mapping_dso_offset(mapping, place->address);
    text_add_name(out, image_short_name(mapping->image), 0);
    text_add_char(out, '[');
    text_add_hex(out, address, 0);
    text_add_char(out, ']');
}

void add_instruction_fields(struct text *out, field_set fields, struct disassembler *disassembler,
                            const struct task *task, const struct mapping *mapping, enum isa isa,
                            struct bytes code, uint64_t address)
{
    if (fields & FIELD(INSNLEN)) {
        text_add_string(out, " ilen: ");
        text_add_unsigned(out, code.size, 0);
    }
    if (code.size && (fields & FIELD(INSN))) {
        text_add_string(out, " insn: ");
        add_code_bytes(out, code);
    }
    if (code.size && (fields & FIELD(DISASM))) {
        text_add_string(out, "\t\t");
        add_disassembly(out, disassembler, task, mapping, isa, code, address);
    }
}
