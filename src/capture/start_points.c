#include "capture/start_points.h"

#include "base/file.h"
#include "debuginfo/companions.h"
#include "debuginfo/functions.h"
#include "debuginfo/line_table.h"
#include "image/name_filter.h"

struct searched_image {
    bool is_searched;
    start_point_list points;
};

struct start_points {
    const char *place;
    struct name_filter *names; /* or else: */
    const char *file;
    uint32_t line;

    VEC(struct searched_image) images; /* by their index */
    struct arena arena;
    bool is_found;
    bool is_indirect;   /* the name is that of an indirect function */
    bool has_file;      /* a line table has named the file */
    uint32_t next_line; /* the nearest later one with code, or UINT32_MAX */
};

struct error *start_points_create(const char *place, struct start_points **created)
{
    struct start_points *points = *created = xmalloc(sizeof(*points));
    *points = (struct start_points){.place = place, .next_line = UINT32_MAX};
    const char *colon = strrchr(place, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits && !colon[1 + digits]) {
        points->line = (uint32_t)MIN(strtoull(colon + 1, NULL, 10), UINT32_MAX);
        while (strncmp(place, "./", 2) == 0)
            place += 2;
        points->file = arena_strndup(&points->arena, place, (size_t)(colon - place));
        return NULL;
    }
    struct error *error = name_filter_create("--start-at", place, NAMES_OF_FUNCTIONS, &points->names);
    if (error)
        start_points_destroy(points);
    return error;
}

void start_points_destroy(struct start_points *points)
{
    vec_for_each (image, &points->images)
        vec_free(&image->points);
    vec_free(&points->images);
    name_filter_destroy(points->names);
    arena_free(&points->arena);
    free(points);
}

/* True of the pieces that a compiler splits off a function, which are entered from the middle of it. */
static bool is_piece(const struct symbol *symbol)
{
    const char *suffix = strstr(symbol->raw_name, ".cold");
    return (suffix && (!suffix[5] || suffix[5] == '.')) || strstr(symbol->raw_name, ".part.");
}

static bool is_named(struct start_points *points, const struct symbol *symbol)
{
    static const char *const suffixes[] = {"@", ".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    const char *name = symbol_name(symbol);
    size_t length = strlen(name);
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        length = MIN(length, strstr(name, suffixes[i]) ? (size_t)(strstr(name, suffixes[i]) - name) : length);
    if (is_piece(symbol))
        return strcmp(name, points->place) == 0;
    return name_filter_matches(points->names, name) ||
           (name[length] && name_filter_matches(points->names, arena_strndup(&points->arena, name, length)));
}

static void search_symbols(struct start_points *points, struct image *image, start_point_list *found)
{
    size_t count, alias_count;
    bool of_loader = strncmp(image_short_name(image), "ld-linux", strlen("ld-linux")) == 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (const struct symbol *symbol = symbols; symbol && symbol < symbols + count; symbol++) {
        if (symbol_is_stub(symbol))
            continue;
        const struct symbol *aliases = image_aliases(image, symbol->start, &alias_count);
        bool wanted = false, is_loader = false;
        for (size_t i = 0; i <= alias_count; i++) {
            const struct symbol *alias = i < alias_count ? &aliases[i] : symbol;
            is_loader |= strcmp(alias->raw_name, "_dl_debug_state") == 0;
            /* The loader has private copies of functions such as strlen and mmap, which nobody means. */
            bool is_copy = of_loader && alias->binding == STB_LOCAL && !strchr(alias->raw_name, '_');
            wanted |= points->names && !is_copy && is_named(points, alias);
        }
        points->is_indirect |= wanted && (symbol->flags & SYMBOL_IFUNC);
        if (wanted && !(symbol->flags & SYMBOL_IFUNC) &&
            ((symbol->flags & SYMBOL_FUNCTION) || (symbol->flags & SYMBOL_UNSIZED)))
            vec_push(found, (struct start_point){symbol->start, POINT_ENTRY});
        else if (is_loader)
            vec_push(found, (struct start_point){symbol->start, POINT_LOADER});
    }
}

/* The entry of the inlined copy of a function that ROW's line is in, or 0. */
static uint64_t inlined_copy(const struct function_table *table, const struct line_row *row)
{
    for (uint32_t index = address_ranges_find(&table->ranges, row->address); index != NO_OWNER;) {
        const struct dwarf_function *function = &table->functions.items[index];
        /* What is inlined into the line is part of it. */
        if (function->caller != NO_OWNER &&
            (function->call_line != row->line || function->call_file != row->file))
            return function->entry;
        index = function->caller;
    }
    return 0;
}

/* A line can have code at many places in each COPY of a function, of which the first stands for it. */
static void add_line(struct image *image, uint64_t address, uint64_t copy, start_point_list *found)
{
    uint64_t position;
    if (!image_elf_position(image, address, &position))
        return;
    const struct symbol *function = image_function_at(image, position);
    struct start_point point = {
        position, function && function->start == position && !is_piece(function) ? POINT_ENTRY : POINT_LINE,
        copy};
    vec_for_each (other, found) {
        if (other->kind != POINT_LOADER && other->copy == copy &&
            image_function_at(image, other->position) == function) {
            *other = position < other->position ? point : *other;
            return;
        }
    }
    vec_push(found, point);
}

static void search_table(struct start_points *points, struct image *image, struct dwarf_cu *cu,
                         const struct line_table *table, start_point_list *found)
{
    struct function_table functions = {0};
    for (uint32_t file = 0; file < table->paths.count; file++) {
        if (!path_ends_with(line_table_path(table, file), points->file))
            continue;
        points->has_file = true;
        vec_for_each (row, &table->rows) {
            if (row->file == file && row->line > points->line)
                points->next_line = MIN(points->next_line, row->line);
            if (row->file != file || row->line != points->line)
                continue;
            if (!functions.cu)
                function_table_read(&functions, cu);
            add_line(image, row->address, inlined_copy(&functions, row), found);
        }
    }
    function_table_free(&functions);
}

static void search_lines(struct start_points *points, struct image *image, start_point_list *found)
{
    const struct image_file *source = image_debug_file(image);
    if (!source)
        return;
    struct dwarf_file *file = dwarf_file_open(source->view, "");
    struct companions companions = {image};
    companions_attach_supplement(&companions, file, source->path);
    vec_for_each (cu, &file->cus) {
        CLEANUP(arena_free) struct arena paths = {0};
        struct line_table table = {0};
        struct die root;
        if (cu_read_root(cu, &root) && root.tag != DW_TAG_partial_unit)
            line_table_read(&table, cu, &root, &paths);
        search_table(points, image, cu, &table, found);
        line_table_free(&table);
    }
    companions_free(&companions);
    dwarf_file_close(file);
}

const start_point_list *start_points_in(struct start_points *points, struct image *image)
{
    vec_reach(&points->images, image_index(image));
    struct searched_image *searched = &points->images.items[image_index(image)];
    if (searched->is_searched)
        return &searched->points;
    searched->is_searched = true;
    search_symbols(points, image, &searched->points);
    if (points->file)
        search_lines(points, image, &searched->points);
    vec_for_each (point, &searched->points)
        points->is_found |= point->kind != POINT_LOADER;
    return &searched->points;
}

const char *start_points_advice(const struct start_points *points)
{
    if (points->file)
        return "an optimiser may have given the line more code than the first, so try another line, or its "
               "function";
    return points->is_indirect
               ? "it is an indirect function, so name the version that it picks, or its caller"
               : "if it was inlined where it ran, try its caller, or FILE:LINE";
}

struct error *start_points_absence(struct start_points *points)
{
    if (points->is_found)
        return NULL;
    struct error *error = error_new(
        ERROR_USAGE, "--start-at: '%s' was not found in the program or its libraries", points->place);
    if (points->next_line != UINT32_MAX)
        return error_advise(error, "that line has no code, and the next that has is %s:%u", points->file,
                            (unsigned)points->next_line);
    if (points->file)
        return error_advise(
            error, points->has_file ? "the file has no code from that line on"
                                    : "no line table names that file, so check its name, and build with -g");
    if (points->is_indirect)
        return error_advise(error, "%s", start_points_advice(points));
    char *question = name_filter_suggest(points->names);
    error = error_advise(
        error, "%s", question ? question : "it may be inlined or stripped, so try its caller, or FILE:LINE");
    free(question);
    return error;
}
