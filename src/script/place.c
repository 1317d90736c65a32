#include "script/place.h"

enum {
    WIDE_DSO_WIDTH = 50
};

struct place place_in(const struct mapping *mapping, uint64_t address)
{
    struct place place = {address, mapping};
    if (mapping)
        place.symbol = mapping_symbol(mapping, address, &place.offset);
    return place;
}

struct place place_find(const struct task *task, uint8_t cpumode, uint64_t address)
{
    return place_in(task_mapping(task, cpumode, address), address);
}

const struct mapping *mapping_anywhere(const struct plan *plan, const struct task *task, uint8_t cpumode,
                                       uint64_t address)
{
    const struct mapping *mapping = task_mapping(task, cpumode, address);
    if (!mapping && (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_USER))
        mapping = task_mapping(task, cpumode_of(machine_is_kernel_address(plan->machine, address)), address);
    return mapping;
}

struct place place_find_anywhere(const struct plan *plan, const struct task *task, uint8_t cpumode,
                                 uint64_t address)
{
    return place_in(mapping_anywhere(plan, task, cpumode, address), address);
}

bool place_source(const struct place *place, struct source_line *source)
{
    const struct mapping *mapping = place->mapping;
    return mapping && debuginfo_line(mapping->image, mapping_position(mapping, place->address), source);
}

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

struct target_scope {
    const struct task *task;
    const struct mapping *mapping; /* of the instruction, or NULL */
};

static void name_target(void *context, uint64_t address, struct text *out)
{
    const struct target_scope *scope = context;
    const struct mapping *mapping = scope->mapping;
    if (mapping && mapping->kernel)
        mapping = task_mapping(scope->task, PERF_RECORD_MISC_KERNEL, address);
    else if (mapping && (address < mapping->start || address >= mapping->end))
        mapping = NULL;
    struct place place = place_in(mapping, address);
    if (!place.symbol)
        return;
    text_add_string(out, " <");
    place_add_symbol(out, &place, place.offset);
    text_add_char(out, '>');
}

void add_disassembly(struct text *out, struct disassembler *disassembler, const struct task *task,
                     const struct mapping *mapping, enum isa isa, struct bytes code, uint64_t address)
{
    struct target_scope scope = {task, mapping};
    disassemble(disassembler, isa, code, address, &(struct target_namer){name_target, &scope}, out);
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

void add_code_bytes(struct text *out, struct bytes code)
{
    for (size_t i = 0; i < code.size; i++) {
        text_fill(out, ' ', i > 0);
        text_add_zero_padded_hex(out, code.data[i], 2);
    }
}
