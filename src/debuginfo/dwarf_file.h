/*
 * The units and entries of DWARF 2 to 5. libdw is not used: it opens split files by itself, wherever their
 * paths lead, and the versions in use read neither zstd sections nor packages. Not thread-safe.
 */
#pragma once

#include "base/dwarf_numbers.h"
#include "base/hashmap.h"
#include "debuginfo/address_ranges.h"
#include "debuginfo/sections.h"

#include <dwarf.h>

enum dwarf_section {
    SECTION_INFO,
    SECTION_ABBREV,
    SECTION_LINE,
    SECTION_STR,
    SECTION_LINE_STR,
    SECTION_STR_OFFSETS,
    SECTION_ADDR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_COUNT,
};

/* The attributes that are read. */
enum attribute {
    AT_NAME,
    AT_LINKAGE_NAME,
    AT_ORIGIN, /* the abstract origin or the specification */
    AT_LOW_PC,
    AT_HIGH_PC,
    AT_RANGES,
    AT_CALL_FILE,
    AT_CALL_LINE,
    AT_DECL_FILE,
    AT_DECL_LINE,
    AT_ENTRY_PC,
    /* Only in the first entry of a unit. */
    AT_LANGUAGE,
    AT_PRODUCER,
    AT_STMT_LIST,
    AT_COMP_DIR,
    AT_STR_OFFSETS_BASE,
    AT_ADDR_BASE,
    AT_RNGLISTS_BASE,
    AT_SPLIT_RANGES_BASE,
    AT_DWO_NAME,
    AT_DWO_ID,
    AT_COUNT,
};

struct value {
    uint64_t number; /* for DW_FORM_string, its address in memory */
    uint16_t form;   /* 0 if the attribute is absent */
};

struct die {
    uint64_t tag; /* 0 at the end of a list of children */
    bool has_children;
    struct value values[AT_COUNT];
};

/* What decides the size of a value. */
struct encoding {
    uint16_t version;
    uint8_t address_size, offset_size;
};

struct dwarf_cu {
    uint64_t offset, entries, end; /* in the section: its header, its first entry, and the next unit */
    struct dwarf_file *file;
    struct encoding encoding;
    uint64_t abbrev_offset;
    struct hashmap abbreviations; /* by code, once cu_entries() has been called */

    /* From the first entry; a split unit gets some from its skeleton. */
    uint64_t base_address, str_offsets_base, addr_base, rnglists_base, ranges_base;
    uint64_t dwo_id;
    struct dwarf_file *linked_file; /* has .debug_addr and .debug_ranges */
};

struct dwarf_file {
    struct elf_file elf;
    struct section_data sections[SECTION_COUNT];
    VEC(struct dwarf_cu) cus;
    struct dwarf_file *supplement; /* the file that dwz moved shared data to, or NULL; not owned */
    uint64_t lowest_code;
    bool damaged; /* something could not be read */
};

/* Reads the sections, whose names end with SUFFIX, and the headers of the units. */
struct dwarf_file *dwarf_file_open(struct file_view *view, const char *suffix);
void dwarf_file_close(struct dwarf_file *file);

/* A reader of up to LIMIT bytes from OFFSET on, which has failed if there is no such offset. */
struct reader section_part(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset,
                           uint64_t limit);

/* The same for all the rest. Not for SECTION_INFO, SECTION_LINE or SECTION_STR, which are read in parts. */
static inline struct reader section_reader(const struct dwarf_file *file, enum dwarf_section section,
                                           uint64_t offset)
{
    return reader_at(file->sections[section].bytes, offset, elf_file_is_swapped(&file->elf));
}

/* What read_contribution() gives at OFFSET. */
struct reader section_contribution(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset,
                                   uint8_t *offset_size);

/* Reads the first entry of CU, and takes the bases for other entries from it. False if it has none. */
bool cu_read_root(struct dwarf_cu *cu, struct die *root);

/* Makes it fast to read other entries, and returns a reader of those from OFFSET in the section on. */
struct reader cu_entries(struct dwarf_cu *cu, uint64_t offset);

/* Reads the next entry. False if it is damaged. */
bool die_read(const struct dwarf_cu *cu, struct reader *reader, struct die *die);

/* Reads a value of the given FORM. One that is not known is a failure of the reader. */
struct value value_read(struct reader *reader, const struct encoding *encoding, uint64_t form);

/* The string that VALUE stands for, or NULL. */
const char *value_string(const struct dwarf_cu *cu, struct value value);

/* The address that VALUE stands for. */
uint64_t value_address(const struct dwarf_cu *cu, struct value value);

/* The unit of the entry that VALUE refers to, and the entry's offset; or NULL. */
struct dwarf_cu *value_reference(struct dwarf_cu *cu, struct value value, uint64_t *offset);

/* Adds the addresses that DIE covers to RANGES. */
void die_add_ranges(const struct dwarf_cu *cu, const struct die *die, struct address_ranges *ranges,
                    uint32_t owner);
