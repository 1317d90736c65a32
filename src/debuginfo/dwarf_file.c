#include "debuginfo/dwarf_file.h"

enum {
    LONGEST_HEADER = 40, /* of a unit, with its length */
    USUAL_ROOT_SIZE = 512,
};

struct reader section_part(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset,
                           uint64_t limit)
{
    struct reader part = section_reader(file, section, offset);
    part.end = part.next + MIN(reader_left(&part), limit);
    if (file->sections[section].unread &&
        !file_view_load(file->elf.view, (struct bytes){part.next, reader_left(&part)}))
        read_bytes(&part, UINT64_MAX);
    return part;
}

/* The contribution at OFFSET, of which only the first bytes are sure to be loaded. */
static struct reader locate_contribution(const struct dwarf_file *file, enum dwarf_section section,
                                         uint64_t offset, uint8_t *offset_size)
{
    struct reader reader = section_part(file, section, offset, LONGEST_HEADER);
    if (!reader.failed)
        reader = section_reader(file, section, offset);
    return read_contribution(&reader, offset_size);
}

struct reader section_contribution(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset,
                                   uint8_t *offset_size)
{
    struct reader body = locate_contribution(file, section, offset, offset_size);
    if (body.failed)
        return body;
    return section_part(file, section, (uint64_t)(body.next - file->sections[section].bytes.data),
                        reader_left(&body));
}

static uint64_t offset_in(const struct dwarf_file *file, const struct reader *reader)
{
    return (uint64_t)(reader->next - file->sections[SECTION_INFO].bytes.data);
}

/* DWARF 5, section 7.5.1. False for a unit that describes only a type, or is damaged. */
static bool read_cu_header(struct reader *body, struct dwarf_cu *cu)
{
    struct encoding *encoding = &cu->encoding;
    encoding->version = read_u16(body);
    unsigned type = DW_UT_compile;
    if (encoding->version >= 5) {
        type = read_u8(body);
        encoding->address_size = read_u8(body);
    }
    cu->abbrev_offset = read_sized(body, encoding->offset_size);
    if (encoding->version < 5)
        encoding->address_size = read_u8(body);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        cu->dwo_id = read_u64(body);
    if (body->failed || encoding->version < 2 || encoding->version > 5 ||
        (encoding->address_size != 4 && encoding->address_size != 8)) {
        cu->file->damaged = true;
        return false;
    }
    cu->entries = offset_in(cu->file, body);
    cu->end = cu->entries + reader_left(body);
    return type != DW_UT_type && type != DW_UT_split_type;
}

struct dwarf_file *dwarf_file_open(struct file_view *view, const char *suffix)
{
    static const char *const names[SECTION_COUNT] = {"info",        "abbrev", "line",   "str",     "line_str",
                                                     "str_offsets", "addr",   "ranges", "rnglists"};
    struct dwarf_file *file = xcalloc(1, sizeof(*file));
    file->damaged = !elf_file_open(&file->elf, view);
    file->lowest_code = lowest_code_address(&file->elf);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        bool in_parts = i == SECTION_INFO || i == SECTION_LINE || i == SECTION_STR;
        file->sections[i] =
            (in_parts ? debug_section_locate : debug_section_load)(&file->elf, names[i], suffix);
        file->damaged |= file->sections[i].damaged;
    }
    for (uint64_t next = 0; next < file->sections[SECTION_INFO].bytes.size;) {
        struct dwarf_cu cu = {.offset = next, .file = file, .linked_file = file};
        struct reader body = locate_contribution(file, SECTION_INFO, next, &cu.encoding.offset_size);
        next = body.failed ? UINT64_MAX : offset_in(file, &body) + reader_left(&body);
        bool is_padding = !body.failed && !reader_left(&body);
        if (!is_padding && read_cu_header(&body, &cu))
            vec_push(&file->cus, cu);
    }
    return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file)
        return;
    vec_for_each (cu, &file->cus)
        hashmap_free(&cu->abbreviations);
    vec_free(&file->cus);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        free(file->sections[i].buffer);
    elf_file_close(&file->elf);
    free(file);
}

/* One attribute of an abbreviation. False at the end of them. */
static ALWAYS_INLINE bool read_specification(struct reader *reader, uint64_t *name, uint64_t *form,
                                             uint64_t *constant)
{
    *name = read_uleb(reader);
    *form = read_uleb(reader);
    *constant = *form == DW_FORM_implicit_const ? read_sleb(reader) : 0;
    return *name || *form;
}

/* Steps over an abbreviation and returns what follows its code; NULL at the end of the table. */
static const uint8_t *next_abbreviation(struct reader *reader, uint64_t *code)
{
    *code = read_uleb(reader);
    const uint8_t *start = reader->next;
    read_uleb(reader);
    read_u8(reader);
    for (uint64_t name, form, constant; *code && read_specification(reader, &name, &form, &constant);)
        continue;
    return *code && !reader->failed ? start : NULL;
}

/* Of most units only the first entry is read, which is not worth an index. */
static const uint8_t *find_abbreviation(const struct dwarf_cu *cu, uint64_t wanted)
{
    if (cu->abbreviations.count)
        return hashmap_get(&cu->abbreviations, wanted);
    struct reader reader = section_reader(cu->file, SECTION_ABBREV, cu->abbrev_offset);
    const uint8_t *found;
    for (uint64_t code; (found = next_abbreviation(&reader, &code)) && code != wanted;)
        continue;
    return found;
}

static struct reader entries_from(const struct dwarf_cu *cu, uint64_t offset, uint64_t limit)
{
    return section_part(cu->file, SECTION_INFO, offset <= cu->end ? offset : UINT64_MAX,
                        MIN(cu->end - offset, limit));
}

struct reader cu_entries(struct dwarf_cu *cu, uint64_t offset)
{
    if (!cu->abbreviations.count) {
        struct reader reader = section_reader(cu->file, SECTION_ABBREV, cu->abbrev_offset);
        const uint8_t *found;
        for (uint64_t code; (found = next_abbreviation(&reader, &code));)
            hashmap_put(&cu->abbreviations, code, (void *)found);
    }
    return entries_from(cu, offset, UINT64_MAX);
}

/* AT_COUNT for one that is of no interest. */
static enum attribute attribute_named(uint64_t name)
{
    switch (name) {
    /* clang-format off */
    case DW_AT_name: return AT_NAME;
    case DW_AT_linkage_name: case DW_AT_MIPS_linkage_name: return AT_LINKAGE_NAME;
    case DW_AT_abstract_origin: case DW_AT_specification: return AT_ORIGIN;
    case DW_AT_low_pc: return AT_LOW_PC;
    case DW_AT_high_pc: return AT_HIGH_PC;
    case DW_AT_ranges: return AT_RANGES;
    case DW_AT_call_file: return AT_CALL_FILE;
    case DW_AT_call_line: return AT_CALL_LINE;
    case DW_AT_decl_file: return AT_DECL_FILE;
    case DW_AT_decl_line: return AT_DECL_LINE;
    case DW_AT_entry_pc: return AT_ENTRY_PC;
    case DW_AT_language: return AT_LANGUAGE;
    case DW_AT_producer: return AT_PRODUCER;
    case DW_AT_stmt_list: return AT_STMT_LIST;
    case DW_AT_comp_dir: return AT_COMP_DIR;
    case DW_AT_str_offsets_base: return AT_STR_OFFSETS_BASE;
    case DW_AT_addr_base: case DW_AT_GNU_addr_base: return AT_ADDR_BASE;
    case DW_AT_rnglists_base: return AT_RNGLISTS_BASE;
    case DW_AT_GNU_ranges_base: return AT_SPLIT_RANGES_BASE;
    case DW_AT_dwo_name: case DW_AT_GNU_dwo_name: return AT_DWO_NAME;
    case DW_AT_GNU_dwo_id: return AT_DWO_ID;
    default: return AT_COUNT;
        /* clang-format on */
    }
}

bool die_read(const struct dwarf_cu *cu, struct reader *reader, struct die *die)
{
    uint64_t code = read_uleb(reader);
    *die = (struct die){0};
    if (!code)
        return !reader->failed;
    struct reader abbreviation = section_reader(cu->file, SECTION_ABBREV, 0);
    abbreviation.next = find_abbreviation(cu, code);
    if (!abbreviation.next)
        return false;
    die->tag = read_uleb(&abbreviation);
    die->has_children = read_u8(&abbreviation);
    for (uint64_t name, form, constant; read_specification(&abbreviation, &name, &form, &constant);) {
        struct value value = value_read(reader, &cu->encoding, form);
        value.number += constant;
        enum attribute attribute = attribute_named(name);
        if (attribute != AT_COUNT)
            die->values[attribute] = value;
    }
    return !reader->failed;
}

static void take_if_present(uint64_t *base, struct value value)
{
    if (value.form)
        *base = value.number;
}

bool cu_read_root(struct dwarf_cu *cu, struct die *root)
{
    struct reader reader = entries_from(cu, cu->entries, USUAL_ROOT_SIZE);
    bool whole = die_read(cu, &reader, root);
    if (!whole) {
        reader = entries_from(cu, cu->entries, UINT64_MAX);
        whole = die_read(cu, &reader, root);
    }
    if (!whole) {
        cu->file->damaged = true;
        return false;
    }
    take_if_present(&cu->str_offsets_base, root->values[AT_STR_OFFSETS_BASE]);
    take_if_present(&cu->addr_base, root->values[AT_ADDR_BASE]);
    take_if_present(&cu->rnglists_base, root->values[AT_RNGLISTS_BASE]);
    take_if_present(&cu->dwo_id, root->values[AT_DWO_ID]);
    if (root->values[AT_LOW_PC].form)
        cu->base_address = value_address(cu, root->values[AT_LOW_PC]);
    return root->tag;
}
