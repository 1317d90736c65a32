#include "debuginfo/lines.h"

#include "debuginfo/tables.h"
#include "image/demangle.h"

/* Takes the lock and returns true if what DONE stands for is still to be made; finish() must follow. */
static bool start_once(struct debuginfo *info, const atomic_bool *done)
{
    if (LIKELY(atomic_load_explicit(done, memory_order_acquire)))
        return false;
    pthread_mutex_lock(&info->lock);
    if (!*done)
        return true;
    pthread_mutex_unlock(&info->lock);
    return false;
}

static void report_damage(const struct debuginfo *info, const struct dwarf_file *file)
{
    if (file->damaged)
        warnings_add(
            image_warnings(info->image), WARNING_DAMAGED_FILE, "install or build it again",
            "%s: some source lines are missing, because its debug data is damaged or in an unknown form",
            image_name(info->image));
}

static void finish(struct debuginfo *info, atomic_bool *done)
{
    report_damage(info, info->file);
    atomic_store_explicit(done, true, memory_order_release);
    pthread_mutex_unlock(&info->lock);
}

const struct line_table *cu_lines(struct debuginfo *info, struct cu_tables *tables)
{
    if (start_once(info, &tables->has_lines)) {
        struct die root;
        if (cu_read_root(tables->cu, &root))
            line_table_read(&tables->lines, tables->cu, &root, &info->strings);
        finish(info, &tables->has_lines);
    }
    return &tables->lines;
}

struct function_table *cu_functions(struct debuginfo *info, struct cu_tables *tables)
{
    if (start_once(info, &tables->has_functions)) {
        struct dwarf_cu *cu = companions_full_cu(&info->companions, tables->cu);
        function_table_read(&tables->functions, cu);
        report_damage(info, cu->file);
        finish(info, &tables->has_functions);
    }
    return &tables->functions;
}

static const struct nearest_symbol *nearest_symbol(struct debuginfo *info, uint64_t address)
{
    if (start_once(info, &info->has_symbols)) {
        nearest_symbols_read(&info->symbols, &info->file->elf);
        finish(info, &info->has_symbols);
    }
    return nearest_symbols_find(&info->symbols, address);
}

/* .debug_aranges is not used, because clang writes none. */
static void index_cu(struct debuginfo *info, uint32_t index)
{
    struct cu_tables *tables = &info->cus[index];
    struct die root;
    if (!cu_read_root(tables->cu, &root) || root.tag == DW_TAG_partial_unit)
        return;
    die_add_ranges(tables->cu, &root, &info->cu_ranges, index);
    /* Old assemblers leave the extent of a unit to its line table. */
    bool is_assembly = root.values[AT_LANGUAGE].number == DW_LANG_Mips_Assembler;
    if (!is_assembly || root.values[AT_RANGES].form || root.values[AT_HIGH_PC].form)
        return;
    vec_for_each (row, &cu_lines(info, tables)->rows)
        if (row->file != NO_OWNER)
            address_ranges_add(&info->cu_ranges, row->address, row[1].address, index);
}

static void *debuginfo_create(struct image *image)
{
    struct debuginfo *info = xcalloc(1, sizeof(*info));
    info->image = info->companions.image = image;
    pthread_mutex_init(&info->lock, NULL);
    info->sources = source_files_create();
    const struct image_file *source = image_kind(image) == IMAGE_JIT ? NULL : image_debug_file(image);
    if (!source)
        return info;
    info->file = dwarf_file_open(source->view, "");
    companions_attach_supplement(&info->companions, info->file, source->path);
    size_t count = info->file->cus.count;
    info->cus = xcalloc(count + 1, sizeof(*info->cus));
    /* In reverse, so that the first of several units that claim an inline function gets it. */
    for (uint32_t i = 0; i < count; i++) {
        info->cus[i].cu = &info->file->cus.items[count - 1 - i];
        index_cu(info, i);
    }
    address_ranges_settle(&info->cu_ranges);
    report_damage(info, info->file);
    return info;
}

static void debuginfo_destroy(void *data)
{
    struct debuginfo *info = data;
    source_files_destroy(info->sources);
    for (size_t i = 0; info->file && i < info->file->cus.count; i++) {
        line_table_free(&info->cus[i].lines);
        function_table_free(&info->cus[i].functions);
    }
    free(info->cus);
    address_ranges_free(&info->cu_ranges);
    vec_free(&info->symbols.list);
    hashmap_free(&info->symbol_names);
    companions_free(&info->companions);
    dwarf_file_close(info->file);
    arena_free(&info->strings);
    pthread_mutex_destroy(&info->lock);
    free(info);
}

struct debuginfo *debuginfo_of(struct image *image)
{
    return image_slot(image, IMAGE_SLOT_DEBUGINFO, debuginfo_create, debuginfo_destroy);
}

struct source_files *debuginfo_source_files(struct image *image)
{
    return debuginfo_of(image)->sources;
}

/* An address, with all that covers it. */
struct dwarf_scope {
    struct debuginfo *info;
    uint64_t address;
    struct cu_tables *tables; /* may be NULL */
};

static bool find_line(struct image *image, uint64_t position, struct dwarf_scope *place,
                      struct source_line *line)
{
    *place = (struct dwarf_scope){0};
    if (image_kind(image) == IMAGE_JIT)
        return image_jit_line(image, position, &line->path, &line->line);
    struct debuginfo *info = debuginfo_of(image);
    if (!info->file || !image_elf_address(image, position, &place->address))
        return false;
    place->info = info;
    uint32_t index = address_ranges_find(&info->cu_ranges, place->address);
    place->tables = index == NO_OWNER ? NULL : &info->cus[index];
    const struct line_table *lines = place->tables ? cu_lines(info, place->tables) : NULL;
    const struct line_row *row = lines ? line_table_find(lines, place->address) : NULL;
    if (row) {
        *line = (struct source_line){line_table_path(lines, row->file), row->line};
        return true;
    }
    const struct nearest_symbol *symbol = nearest_symbol(info, place->address);
    *line = (struct source_line){symbol && symbol->file ? symbol->file : "??"};
    return symbol;
}

bool debuginfo_line(struct image *image, uint64_t position, struct source_line *line)
{
    struct dwarf_scope place;
    return find_line(image, position, &place, line);
}

/* Call it with the lock held. */
static const char *keep_demangled(struct debuginfo *info, const char *name)
{
    char *plain = demangle(name);
    const char *kept = plain ? arena_strdup(&info->strings, plain) : name;
    free(plain);
    return kept;
}

/* C++ gives no linkage name to a function that is not visible outside its file, but its symbol has one. */
static const char *make_name(struct debuginfo *info, const struct function_table *table,
                             const struct dwarf_function *function)
{
    bool is_symbol;
    pthread_mutex_lock(&info->lock);
    const char *name = function_name(table, function, &is_symbol);
    pthread_mutex_unlock(&info->lock);
    const struct nearest_symbol *symbol =
        is_symbol || function->caller != NO_OWNER ? NULL : nearest_symbol(info, function->address);
    return symbol && symbol->address == function->address ? symbol->name : name ? name : "??";
}

const char *frame_name(struct debuginfo *info, const struct function_table *table,
                       struct dwarf_function *function, bool demangled)
{
    const char *name = atomic_load_explicit(&function->names[demangled], memory_order_acquire);
    if (LIKELY(name))
        return name;
    name = make_name(info, table, function);
    if (demangled) {
        pthread_mutex_lock(&info->lock);
        name = keep_demangled(info, name);
        pthread_mutex_unlock(&info->lock);
    }
    atomic_store_explicit(&function->names[demangled], name, memory_order_release);
    return name;
}

/* The name of code that DWARF knows no function for. */
static const char *symbol_frame_name(struct image *image, uint64_t position, const struct dwarf_scope *place,
                                     bool demangled)
{
    struct debuginfo *info = place->info;
    if (!info) {
        const struct symbol *symbol = image_symbol_at(image, position);
        return symbol ? symbol_name(symbol) : "??";
    }
    const struct nearest_symbol *symbol = nearest_symbol(info, place->address);
    if (!symbol || !demangled)
        return symbol ? symbol->name : "??";
    pthread_mutex_lock(&info->lock);
    const char *name = hashmap_get(&info->symbol_names, symbol->index);
    if (!name)
        hashmap_put(&info->symbol_names, symbol->index, (void *)(name = keep_demangled(info, symbol->name)));
    pthread_mutex_unlock(&info->lock);
    return name;
}

size_t debuginfo_frames(struct image *image, uint64_t position, bool demangled, struct inline_frame *frames,
                        size_t limit)
{
    struct dwarf_scope place;
    struct source_line source;
    if (!limit || !find_line(image, position, &place, &source))
        return 0;
    struct function_table *table = place.tables ? cu_functions(place.info, place.tables) : NULL;
    uint32_t index = table ? address_ranges_find(&table->ranges, place.address) : NO_OWNER;
    if (index == NO_OWNER) {
        frames[0] = (struct inline_frame){symbol_frame_name(image, position, &place, demangled), source};
        return 1;
    }
    size_t count = 0;
    while (index != NO_OWNER && count < limit) {
        struct dwarf_function *function = &table->functions.items[index];
        frames[count++] = (struct inline_frame){frame_name(place.info, table, function, demangled), source};
        source = (struct source_line){line_table_path(&place.tables->lines, function->call_file),
                                      function->call_line};
        index = function->caller;
    }
    return count;
}
