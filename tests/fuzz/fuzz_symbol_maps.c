/* The input is read both as a perf-PID.map and as kallsyms, and its symbols are indexed and looked up. */
#include "fuzz/fuzz.h"
#include "image/kallsyms.h"
#include "image/name_filter.h"
#include "image/perf_map.h"

/* Any name can be asked for, and it then matches itself unless it is taken for a list or a file. */
static void filter_by_name(const char *name)
{
    struct name_filter *filter;
    if (strstr(name, "file://") || failed(name_filter_create("--symbols", name, NAMES_OF_FUNCTIONS, &filter)))
        return;
    name_filter_matches(filter, "void app::Box<int>::put(char*) const");
    free(name_filter_suggest(filter));
    const char *first = name_filter_at(filter, 0);
    REQUIRE(name_filter_matches(filter, name) || !first || strcmp(first, name) != 0);
    name_filter_destroy(filter);
}

static void look_up_all(struct symbol_table *table)
{
    struct text names = {0};
    symbol_table_index(table);
    vec_for_each (symbol, &table->symbols) {
        uint64_t positions[] = {symbol->start - 1, symbol->start, symbol->start + symbol->size - 1,
                                symbol->start + symbol->size};
        for (size_t i = 0; i < ARRAY_SIZE(positions); i++) {
            const struct symbol *found = symbol_table_find(table, positions[i]);
            REQUIRE(found || positions[i] - symbol->start >= symbol->size);
            REQUIRE(!found || positions[i] - found->start < MAX(found->size, 1));
        }
        text_add_symbol(&names, symbol);
    }
    require_harmless(names.data, names.size);
    text_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct line_reader reader = line_reader_make((struct bytes){data, size}, &arena);
    struct symbol_table table = {0};
    perf_map_parse(&reader, &table);
    if (table.symbols.count)
        filter_by_name(table.symbols.items->raw_name);
    look_up_all(&table);
    symbol_table_free(&table);

    reader = line_reader_make((struct bytes){data, size}, &arena);
    struct kallsyms kallsyms = {0};
    kallsyms_parse(&reader, &kallsyms);
    symbol_table_settle(&kallsyms.core);
    look_up_all(&kallsyms.core);
    vec_for_each (module, &kallsyms.modules) {
        symbol_table_settle(*module);
        look_up_all(*module);
    }
    kallsyms_free(&kallsyms);
    arena_free(&arena);
    return 0;
}
