#include "image/perf_map.h"

#include "base/file.h"
#include "image/jitdump.h"
#include "image/map_growth.h"
#include "image/private.h"

void perf_map_parse(struct line_reader *reader, struct symbol_table *table)
{
    for (char *line; (line = line_next(reader));) {
        uint64_t start, size;
        char *second = read_hex_field(line, &start), *name = second ? read_hex_field(second, &size) : NULL;
        if (name && *name)
            symbol_table_add(table, start, size, name, STB_GLOBAL, SYMBOL_FUNCTION);
        else if (*line != '#')
            line_reject(reader);
    }
}

static void explain_missing_code(struct image *image)
{
    const char *clock = jitdump_clock_remedy(image->store);
    const char *remedy = image_printf(image, "have the runtime write a jitdump file%s%s",
                                      clock ? ", and " : "", clock ? clock : "");
    image->code_problem =
        image_problem(image, remedy, "code that was generated at run time (%s) is in no file", image->path);
}

static void load_symbols(struct image *image)
{
    int failure = 0;
    if (!image->symbol_file)
        image->symbol_file = image_runtime_file(image, &failure);
    if (!image->symbol_file) {
        image->symbol_problem = image_problem(
            image, "have the runtime write that file or a jitdump file to name the code that it generates",
            "cannot read %s: %s", image->path, open_failure_text(failure));
        return;
    }
    struct line_reader reader = line_reader_make(stored_file_contents(image->symbol_file), &image->arena);
    perf_map_parse(&reader, &image->symbols);
    symbol_table_index_log(&image->symbols);
    line_report(&reader, image_warnings(image), image->path, "START SIZE NAME");
}

const struct image_class perf_map_class = {
    .kind = IMAGE_PERF_MAP,
    .load = {explain_missing_code, load_symbols},
    .destroy = perf_map_free_additions,
};

/* A file that is not there does not count as missing yet: the recording may be going on. */
static bool has_file(struct image *map)
{
    int failure;
    pthread_mutex_lock(&map->lock);
    if (!map->symbol_file && !image_has_stage(map, STAGE_SYMBOLS))
        map->symbol_file = image_runtime_file(map, &failure);
    bool found = map->symbol_file != NULL;
    pthread_mutex_unlock(&map->lock);
    return found;
}

/* The details of an image from perf_map_after_fork(). It has no file, and borrows a table. */
struct forked_map {
    struct image *own, *inherited;
};

static const struct image_class forked_map_class;

static const struct forked_map *as_forked(const struct image *map)
{
    return map->class == &forked_map_class ? map->details : NULL;
}

/* Returns the next map with a file, in the order in which they count, or NULL. *REST is where to go on. */
static struct image *next_layer(struct image **rest)
{
    while (*rest) {
        const struct forked_map *forked = as_forked(*rest);
        struct image *layer = forked ? forked->own : *rest;
        *rest = forked ? forked->inherited : NULL;
        if (image_has_stage(layer, STAGE_SYMBOLS) ? layer->symbol_file != NULL : has_file(layer)) {
            image_need(layer, STAGE_SYMBOLS);
            return layer;
        }
    }
    return NULL;
}

static void borrow_symbols(struct image *image)
{
    struct image *rest = image, *first = next_layer(&rest);
    if (first)
        image->symbols = first->symbols;
}

static void return_symbols(struct image *image)
{
    image->symbols = (struct symbol_table){0};
}

static const struct image_class forked_map_class = {
    .kind = IMAGE_PERF_MAP,
    .load = {explain_missing_code, borrow_symbols},
    .destroy = return_symbols,
};

bool perf_map_lists(struct image *map, uint64_t start, uint64_t end)
{
    for (const struct image *layer; (layer = next_layer(&map));)
        if (symbol_table_reaches(&layer->symbols, start, end))
            return true;
    return false;
}

struct image *perf_map_after_fork(struct image *own, struct image *inherited)
{
    const struct forked_map *forked = as_forked(inherited);
    if (inherited == own || (forked && forked->own == own))
        return inherited;
    /* Generations without a file are left out, so that a look-up does not try to open one for each. */
    if (forked && !has_file(forked->own))
        inherited = forked->inherited;
    CLEANUP(text_free) struct text key = {0};
    text_printf(&key, "forked map %zu %zu", own->index, inherited->index);
    struct image *image = strmap_get(&own->store->by_key, text_string(&key));
    if (!image) {
        image = image_new(own->store, &forked_map_class, text_string(&key), own->path);
        image->details =
            arena_copy(&own->store->arena, &(struct forked_map){own, inherited}, sizeof(struct forked_map));
    }
    return image;
}

const struct symbol *perf_map_inherited_symbol(const struct image *map, uint64_t position)
{
    const struct symbol *symbol = NULL;
    struct image *rest = as_forked(map) ? as_forked(map)->inherited : NULL;
    for (const struct image *layer; !symbol && (layer = next_layer(&rest));)
        symbol = symbol_table_find(&layer->symbols, position);
    return symbol;
}
