#include "image/map_growth.h"

#include "base/file.h"
#include "image/perf_map.h"
#include "image/private.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    /* A file is taken to have been written anew if so many bytes before the known end have changed. */
    OVERLAP = 256,
};

/* Symbols never move, so each reading has a table of its own. */
struct map_addition {
    struct symbol_table symbols;
    const struct symbol **meant; /* for each of those, itself or an earlier one that is the same */
    size_t end;                  /* in the file */
    uint64_t tail_hash;          /* of the overlap before that */
    bool is_final;               /* the process had gone before it was read */
    struct map_addition *earlier;
};

/* CONTENTS begin at OFFSET in the file. The addition ends with the last of their lines that is whole. */
static struct bytes begin_addition(struct image *map, struct bytes contents, size_t offset)
{
    const uint8_t *last = contents.size ? memrchr(contents.data, '\n', contents.size) : NULL;
    contents.size = last ? (size_t)(last - contents.data) + 1 : 0;
    size_t tail = MIN(contents.size, OVERLAP);
    const struct map_addition addition = {
        .end = offset + contents.size,
        .tail_hash = tail ? hash_bytes(contents.data + contents.size - tail, tail) : hash_bytes("", 0),
        .earlier = map->additions,
    };
    map->additions = arena_copy(&map->arena, &addition, sizeof(addition));
    return contents;
}

/* Leaves CONTENTS empty if the file cannot be read. */
static void read_from(int fd, size_t offset, struct text *contents)
{
    struct stat status;
    size_t size =
        fstat(fd, &status) == 0 && (size_t)status.st_size > offset ? (size_t)status.st_size - offset : 0;
    contents->size = 0;
    if (!read_all_at(fd, offset, text_reserve(contents, size), size))
        contents->size = size;
}

/* A function that is listed again stays the same function. */
static void add_lines(struct image *map, struct bytes lines)
{
    struct symbol_table table = {0};
    struct line_reader reader = line_reader_make(lines, &map->arena);
    perf_map_parse(&reader, &table);
    symbol_table_index_log(&table);
    const struct symbol **meant = arena_zalloc(&map->arena, table.symbols.count * sizeof(*meant));
    map->additions->meant = meant;
    vec_for_each (symbol, &table.symbols) {
        const struct symbol *known = image_symbol_at(map, symbol->start);
        bool is_known = known && known->start == symbol->start && known->size == symbol->size &&
                        !strcmp(known->raw_name, symbol->raw_name);
        *meant++ = is_known ? known : symbol;
    }
    map->additions->symbols = table;
}

static bool read_additions(struct image *map, int fd)
{
    size_t known = MIN(map->additions->end, OVERLAP), offset = map->additions->end - known;
    CLEANUP(text_free) struct text contents = {0};
    read_from(fd, offset, &contents);
    if (contents.size < known || hash_bytes(contents.data, known) != map->additions->tail_hash)
        read_from(fd, known = offset = 0, &contents);
    if (!memchr(contents.data + known, '\n', contents.size - known))
        return false;
    struct bytes lines = begin_addition(map, text_bytes(&contents), offset);
    add_lines(map, (struct bytes){lines.data + known, lines.size - known});
    return true;
}

static bool follow(struct image *map)
{
    if (!map->additions)
        begin_addition(map, map->symbol_file ? stored_file_contents(map->symbol_file) : (struct bytes){0}, 0);
    if (map->additions->is_final)
        return false;
    bool has_gone = map->store->living && !*map->store->root && kill(map->pid, 0) != 0 && errno == ESRCH;
    int fd = open_perf_map(map);
    bool has_grown = fd >= 0 && read_additions(map, fd);
    if (fd >= 0)
        close(fd);
    map->additions->is_final = has_gone;
    return has_grown;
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
    for (const struct map_addition *addition = map->additions; addition->earlier;
         addition = addition->earlier) {
        const struct symbol *symbol = symbol_table_find(&addition->symbols, position);
        if (symbol)
            return addition->meant[symbol - addition->symbols.symbols.items];
    }
    return NULL;
}

void perf_map_free_additions(struct image *map)
{
    for (struct map_addition *addition = map->additions; addition; addition = addition->earlier)
        symbol_table_free(&addition->symbols);
}
