/* The forms of attributes (DWARF 5, section 7.5.6) and lists of ranges (section 2.17). */
#include "debuginfo/dwarf_file.h"

static uint64_t skip_block(struct reader *reader, uint64_t size)
{
    read_bytes(reader, size);
    return 0;
}

static uint64_t read_form(struct reader *reader, const struct encoding *encoding, uint64_t form)
{
    switch (form) {
    /* clang-format off */
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1: case DW_FORM_addrx1:
        return read_u8(reader);
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
        return read_u16(reader);
    case DW_FORM_strx3: case DW_FORM_addrx3:
        return read_sized(reader, 3);
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_ref_sup4: case DW_FORM_strx4: case DW_FORM_addrx4:
        return read_u32(reader);
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sup8: case DW_FORM_ref_sig8:
        return read_u64(reader);
    case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx: case DW_FORM_loclistx:
    case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index: case DW_FORM_GNU_str_index:
        return read_uleb(reader);
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_strp_sup: case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
        return read_sized(reader, encoding->offset_size);
    /* clang-format on */
    case DW_FORM_ref_addr:
        return read_sized(reader, encoding->version == 2 ? encoding->address_size : encoding->offset_size);
    case DW_FORM_addr:
        return read_sized(reader, encoding->address_size);
    case DW_FORM_sdata:
        return read_sleb(reader);
    case DW_FORM_string:
        return (uintptr_t)read_string(reader);
    case DW_FORM_data16:
        return skip_block(reader, 16);
    case DW_FORM_block1:
        return skip_block(reader, read_u8(reader));
    case DW_FORM_block2:
        return skip_block(reader, read_u16(reader));
    case DW_FORM_block4:
        return skip_block(reader, read_u32(reader));
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return skip_block(reader, read_uleb(reader));
    default:
        return skip_block(reader, UINT64_MAX);
    }
}

struct value value_read(struct reader *reader, const struct encoding *encoding, uint64_t form)
{
    if (form == DW_FORM_indirect)
        form = read_uleb(reader);
    uint64_t number = read_form(reader, encoding, form);
    return (struct value){number, reader->failed ? 0 : (uint16_t)form};
}

static const char *string_at(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset)
{
    if (!file)
        return NULL;
    for (uint64_t limit = 256;; limit *= 16) {
        struct reader reader = section_part(file, section, offset, limit);
        bool has_more = reader_left(&reader) == limit;
        const char *string = read_string(&reader);
        if (!reader.failed || !has_more)
            return reader.failed ? NULL : string;
    }
}

/* Item INDEX, of SIZE bytes, of the table at BASE; all ones if there is none. */
static uint64_t table_item(const struct dwarf_file *file, enum dwarf_section section, uint64_t base,
                           uint64_t index, unsigned size)
{
    struct reader reader = section_reader(file, section, base);
    read_array(&reader, index, size);
    uint64_t item = read_sized(&reader, size);
    return reader.failed ? UINT64_MAX : item;
}

const char *value_string(const struct dwarf_cu *cu, struct value value)
{
    switch (value.form) {
    case DW_FORM_string:
        return (const char *)(uintptr_t)value.number;
    case DW_FORM_strp:
        return string_at(cu->file, SECTION_STR, value.number);
    case DW_FORM_line_strp:
        return string_at(cu->file, SECTION_LINE_STR, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_at(cu->file->supplement, SECTION_STR, value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return string_at(cu->file, SECTION_STR,
                         table_item(cu->file, SECTION_STR_OFFSETS, cu->str_offsets_base, value.number,
                                    cu->encoding.offset_size));
    default:
        return NULL;
    }
}

static uint64_t indexed_address(const struct dwarf_cu *cu, uint64_t index)
{
    return table_item(cu->linked_file, SECTION_ADDR, cu->addr_base, index, cu->encoding.address_size);
}

static bool is_address_index(unsigned form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t value_address(const struct dwarf_cu *cu, struct value value)
{
    return is_address_index(value.form) ? indexed_address(cu, value.number) : value.number;
}

struct dwarf_cu *value_reference(struct dwarf_cu *cu, struct value value, uint64_t *offset)
{
    *offset = value.number;
    if (value.form >= DW_FORM_ref1 && value.form <= DW_FORM_ref_udata) {
        *offset += cu->offset;
        return cu;
    }
    bool is_outside =
        value.form == DW_FORM_GNU_ref_alt || value.form == DW_FORM_ref_sup4 || value.form == DW_FORM_ref_sup8;
    struct dwarf_file *file = is_outside                       ? cu->file->supplement
                              : value.form == DW_FORM_ref_addr ? cu->file
                                                               : NULL;
    return file ? vec_floor(&file->cus, *offset) : NULL;
}

struct range_sink {
    const struct dwarf_cu *cu;
    struct address_ranges *ranges;
    uint32_t owner;
};

static void add_range(const struct range_sink *sink, uint64_t start, uint64_t end)
{
    if (start >= sink->cu->linked_file->lowest_code)
        address_ranges_add(sink->ranges, start, end, sink->owner);
}

static void add_old_ranges(const struct range_sink *sink, uint64_t offset)
{
    const struct dwarf_cu *cu = sink->cu;
    unsigned size = cu->encoding.address_size;
    struct reader reader = section_reader(cu->linked_file, SECTION_RANGES, cu->ranges_base + offset);
    for (uint64_t base = cu->base_address;;) {
        uint64_t start = read_sized(&reader, size), end = read_sized(&reader, size);
        if (reader.failed || (!start && !end))
            return;
        if (start == (size == 8 ? UINT64_MAX : UINT32_MAX))
            base = end;
        else
            add_range(sink, base + start, base + end);
    }
}

static void add_range_list(const struct range_sink *sink, uint64_t offset)
{
    const struct dwarf_cu *cu = sink->cu;
    unsigned size = cu->encoding.address_size;
    struct reader reader = section_reader(cu->file, SECTION_RNGLISTS, offset);
    uint64_t base = cu->base_address;
    for (unsigned kind; (kind = read_u8(&reader)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length;) {
        uint64_t start = kind == DW_RLE_offset_pair  ? base + read_uleb(&reader)
                         : kind < DW_RLE_offset_pair ? indexed_address(cu, read_uleb(&reader))
                                                     : read_sized(&reader, size);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
            base = start;
        else if (kind == DW_RLE_startx_endx)
            add_range(sink, start, indexed_address(cu, read_uleb(&reader)));
        else if (kind == DW_RLE_start_end)
            add_range(sink, start, read_sized(&reader, size));
        else
            add_range(sink, start, (kind == DW_RLE_offset_pair ? base : start) + read_uleb(&reader));
    }
}

void die_add_ranges(const struct dwarf_cu *cu, const struct die *die, struct address_ranges *ranges,
                    uint32_t owner)
{
    struct range_sink sink = {cu, ranges, owner};
    struct value list = die->values[AT_RANGES], low = die->values[AT_LOW_PC], high = die->values[AT_HIGH_PC];
    if (list.form == DW_FORM_rnglistx) {
        uint64_t base = cu->rnglists_base;
        add_range_list(&sink, base + table_item(cu->file, SECTION_RNGLISTS, base, list.number,
                                                cu->encoding.offset_size));
    } else if (list.form) {
        (cu->encoding.version >= 5 ? add_range_list : add_old_ranges)(&sink, list.number);
    } else if (low.form && high.form) {
        uint64_t start = value_address(cu, low);
        bool is_address = high.form == DW_FORM_addr || is_address_index(high.form);
        add_range(&sink, start, is_address ? value_address(cu, high) : start + high.number);
    }
}
