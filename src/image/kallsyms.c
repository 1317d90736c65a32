#include "image/kallsyms.h"

#include <elf.h>

static struct symbol_table *module_table(struct kallsyms *kallsyms, const char *name)
{
    struct symbol_table *table = strmap_get(&kallsyms->modules_by_name, name);
    if (!table) {
        table = xcalloc(1, sizeof(*table));
        vec_push(&kallsyms->modules, table);
        strmap_put(&kallsyms->modules_by_name, name, table);
    }
    return table;
}

/* Ends the word at TEXT and returns what follows the blanks after it. */
static char *cut_word(char *text)
{
    char *end = text + strcspn(text, " \t"), *rest = skip_blanks(end);
    *end = '\0';
    return rest;
}

static void add_symbol(struct kallsyms *kallsyms, uint64_t address, char type, char *name)
{
    char kind = (char)(type | 0x20);
    if ((kind != 't' && kind != 'w' && kind != 'd' && kind != 'b') || *name == '$')
        return;
    /* Rust symbols are mangled here, so a blank always ends the name. */
    char *module = cut_word(name);
    cut_word(module);
    unsigned binding = type == 'W' ? STB_WEAK : type == kind ? STB_LOCAL : STB_GLOBAL;
    symbol_table_add(*module == '[' ? module_table(kallsyms, module) : &kallsyms->core, address, 0, name,
                     binding, kind == 't' || kind == 'w' ? SYMBOL_FUNCTION : 0);
}

void kallsyms_parse(struct line_reader *reader, struct kallsyms *kallsyms)
{
    const size_t usual_line_length = 40;
    vec_reserve(&kallsyms->core.symbols, (size_t)(reader->end - reader->next) / usual_line_length);
    uint64_t any_address = 0;
    for (char *line; (line = line_next(reader));) {
        uint64_t address;
        char *type = read_hex_field(line, &address), *name = type && *type ? skip_blanks(type + 1) : NULL;
        if (name && name > type + 1 && *name) {
            add_symbol(kallsyms, address, *type, name);
            any_address |= address;
        } else if (*line != '#' && !(strchr("Uvw", *line) && line[1] == ' ')) {
            /* nm lists undefined symbols without an address. */
            line_reject(reader);
        }
    }
    kallsyms->hidden = kallsyms->core.symbols.count && !any_address;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    symbol_table_free(&kallsyms->core);
    vec_for_each (table, &kallsyms->modules) {
        symbol_table_free(*table);
        free(*table);
    }
    vec_free(&kallsyms->modules);
    strmap_free(&kallsyms->modules_by_name);
    *kallsyms = (struct kallsyms){0};
}

bool kallsyms_address(const struct kallsyms *kallsyms, const char *name, uint64_t *address)
{
    vec_for_each (symbol, &kallsyms->core.symbols) {
        if (strcmp(symbol->raw_name, name) == 0) {
            *address = symbol->start;
            return true;
        }
    }
    return false;
}
