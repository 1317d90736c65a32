/* The input is read both as a perf-PID.map and as kallsyms, and its symbols are indexed and looked up. */
#include "fuzz/fuzz.h"
#include "image/kallsyms.h"
#include "image/perf_map.h"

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
