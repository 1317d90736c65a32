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

/* GCC lists its options after its name. PRODUCER may be NULL. */
static bool names_optimisation(const char *producer)
{
    bool optimises = false;
    for (; producer && (producer = strstr(producer, " -O")); producer++)
        optimises = producer[strlen(" -O")] != '0';
    return optimises;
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
        if (entry == cu->entries) {
            table->names_are_symbols = has_plain_names(die.values[AT_LANGUAGE].number);
            table->is_optimised = names_optimisation(value_string(cu, die.values[AT_PRODUCER]));
        }
        /* Clang does not give its options, but like GCC it describes calls only when it optimises. */
        table->is_optimised |= die.tag == DW_TAG_call_site || die.tag == DW_TAG_GNU_call_site;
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

static bool read_entry(struct dwarf_cu *cu, uint64_t entry, struct die *die)
{
    struct reader reader = cu_entries(cu, entry);
    return die_read(cu, &reader, die);
}

static bool is_constant(struct value value)
{
    return value.form == DW_FORM_data1 || value.form == DW_FORM_data2 || value.form == DW_FORM_data4 ||
           value.form == DW_FORM_data8 || value.form == DW_FORM_udata;
}

/* A definition repeats only what differs from its declaration, so the file and the line may be far apart. */
struct function_origin function_origin(const struct function_table *table,
                                       const struct dwarf_function *function)
{
    struct function_origin origin = {.entry_address = function->address};
    struct dwarf_cu *cu = table->cu;
    uint64_t entry = function->entry;
    struct die die;
    for (unsigned i = 0; cu && i < MAX_ORIGINS && !(origin.cu && origin.line) && read_entry(cu, entry, &die);
         i++) {
        struct value start = die.values[AT_ENTRY_PC];
        if (!i && start.form)
            origin.entry_address =
                is_constant(start) ? function->address + start.number : value_address(cu, start);
        if (!origin.cu && die.values[AT_DECL_FILE].form) {
            origin.cu = cu;
            origin.file = die.values[AT_DECL_FILE].number;
        }
        origin.line = origin.line ? origin.line : (uint32_t)die.values[AT_DECL_LINE].number;
        cu = value_reference(cu, die.values[AT_ORIGIN], &entry);
    }
    return origin;
}

const char *function_name(const struct function_table *table, const struct dwarf_function *function,
                          bool *is_symbol)
{
    struct dwarf_cu *cu = table->cu;
    uint64_t entry = function->entry;
    const char *name = NULL;
    for (unsigned i = 0; cu && i < MAX_ORIGINS; i++) {
        struct die die;
        if (!read_entry(cu, entry, &die))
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
