#include "debuginfo/functions.h"

enum {
    MAX_ORIGINS = 16, /* real chains have at most three links; a damaged one may be a loop */
    LANGUAGE_C17 = 0x2c,
};

static bool has_plain_names(uint64_t language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == LANGUAGE_C17 || language == DW_LANG_Mips_Assembler;
}

/* Returns the function that the children of DIE are in. */
static uint32_t add_function(struct function_table *table, const struct die *die, uint64_t entry,
                             uint32_t outer)
{
    bool inlined = die->tag == DW_TAG_inlined_subroutine;
    if (!inlined && die->tag != DW_TAG_subprogram && die->tag != DW_TAG_entry_point)
        return outer;
    uint32_t index = (uint32_t)table->functions.count;
    size_t first_range = table->ranges.list.count;
    die_add_ranges(table->cu, die, &table->ranges, index);
    bool has_code = table->ranges.list.count > first_range;
    if (!has_code && !(inlined && outer != NO_OWNER))
        return NO_OWNER;
    vec_push(&table->functions, (struct dwarf_function){
                                    .entry = entry,
                                    .address = has_code ? table->ranges.list.items[first_range].start : 0,
                                    .caller = inlined ? outer : NO_OWNER,
                                    .call_file = (uint32_t)die->values[AT_CALL_FILE].number,
                                    .call_line = (uint32_t)die->values[AT_CALL_LINE].number,
                                });
    return index;
}

void function_table_read(struct function_table *table, struct dwarf_cu *cu)
{
    table->cu = cu;
    VEC(uint32_t) enclosing = {0};
    uint32_t outer = NO_OWNER;
    for (struct reader reader = cu_entries(cu, cu->entries); reader_left(&reader);) {
        uint64_t entry = cu->end - reader_left(&reader);
        struct die die;
        if (!die_read(cu, &reader, &die)) {
            cu->file->damaged = true;
            break;
        }
        if (entry == cu->entries)
            table->names_are_symbols = has_plain_names(die.values[AT_LANGUAGE].number);
        uint32_t inner = add_function(table, &die, entry, outer);
        if (die.has_children) {
            vec_push(&enclosing, outer);
            outer = inner;
        } else if (!die.tag && enclosing.count) {
            outer = enclosing.items[--enclosing.count];
        }
    }
    vec_free(&enclosing);
    address_ranges_settle(&table->ranges);
}

void function_table_free(struct function_table *table)
{
    vec_free(&table->functions);
    address_ranges_free(&table->ranges);
}

const char *function_name(const struct function_table *table, const struct dwarf_function *function,
                          bool *is_symbol)
{
    struct dwarf_cu *cu = table->cu;
    uint64_t entry = function->entry;
    const char *name = NULL;
    for (unsigned i = 0; cu && i < MAX_ORIGINS; i++) {
        struct reader reader = cu_entries(cu, entry);
        struct die die;
        if (!die_read(cu, &reader, &die))
            break;
        const char *linkage_name = value_string(cu, die.values[AT_LINKAGE_NAME]);
        if (linkage_name) {
            *is_symbol = true;
            return linkage_name;
        }
        name = name ? name : value_string(cu, die.values[AT_NAME]);
        cu = value_reference(cu, die.values[AT_ORIGIN], &entry);
    }
    *is_symbol = name && table->names_are_symbols;
    return name;
}
