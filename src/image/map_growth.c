#include "image/map_growth.h"

#include "base/file.h"
#include "image/perf_map.h"
#include "image/private.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Symbols never move, so each reading has a table of its own. */
struct map_addition {
    struct symbol_table symbols;
    size_t end;    /* in the file */
    bool is_final; /* the process had gone before it was read */
    struct map_addition *earlier;
};

/* The length of the lines in CONTENTS that have their ends. */
static size_t whole_lines(struct bytes contents)
{
    const uint8_t *last = contents.size ? memrchr(contents.data, '\n', contents.size) : NULL;
    return last ? (size_t)(last - contents.data) + 1 : 0;
}

static void begin_addition(struct image *map, size_t end)
{
    map->additions = arena_copy(&map->arena, &(struct map_addition){.end = end, .earlier = map->additions},
                                sizeof(*map->additions));
}

static bool follow(struct image *map)
{
    if (!map->additions)
        begin_addition(map, map->symbol_file ? whole_lines(stored_file_contents(map->symbol_file)) : 0);
    if (map->additions->is_final)
        return false;
    bool has_gone = map->store->living && !*map->store->root && kill(map->pid, 0) != 0 && errno == ESRCH;
    CLEANUP(text_free) struct text contents = {0};
    int fd = open_perf_map(map);
    if (fd >= 0 && (lseek(fd, (off_t)map->additions->end, SEEK_SET) < 0 || read_descriptor(fd, &contents)))
        contents.size = 0;
    if (fd >= 0)
        close(fd);
    contents.size = whole_lines(text_bytes(&contents));
    if (contents.size) {
        begin_addition(map, map->additions->end + contents.size);
        struct line_reader reader = line_reader_make(text_bytes(&contents), &map->arena);
        perf_map_parse(&reader, &map->additions->symbols);
        symbol_table_index_log(&map->additions->symbols);
    }
    map->additions->is_final = has_gone;
    return contents.size;
}

bool perf_maps_follow(struct image_store *store)
{
    bool has_grown = false;
    vec_for_each (image, &store->images)
        if ((*image)->class == &perf_map_class && image_has_stage(*image, STAGE_SYMBOLS))
            has_grown |= follow(*image);
    return has_grown;
}

const struct symbol *perf_map_added_symbol(const struct image *map, uint64_t position)
{
    const struct symbol *symbol = NULL;
    for (const struct map_addition *addition = map->additions; !symbol && addition->earlier;
         addition = addition->earlier)
        symbol = symbol_table_find(&addition->symbols, position);
    return symbol;
}

void perf_map_free_additions(struct image *map)
{
    for (struct map_addition *addition = map->additions; addition; addition = addition->earlier)
        symbol_table_free(&addition->symbols);
}
