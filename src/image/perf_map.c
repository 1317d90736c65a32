#include "image/perf_map.h"

#include "base/file.h"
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
    image->code_problem =
        image_problem(image, "have the runtime write a jitdump file, and record with 'perf record -k mono'",
                      "code that was generated at run time (%s) is in no file", image->path);
}

static void load_symbols(struct image *image)
{
    int failure;
    image->symbol_file = image_runtime_file(image, &failure);
    if (!image->symbol_file) {
        image->symbol_problem = image_problem(
            image, "have the runtime write that file or a jitdump file to name the code that it generates",
            "cannot read %s: %s", image->path, open_failure_text(failure));
        return;
    }
    struct line_reader reader = line_reader_make(stored_file_contents(image->symbol_file), &image->arena);
    perf_map_parse(&reader, &image->symbols);
    line_report(&reader, image_warnings(image), image->path, "START SIZE NAME");
}

const struct image_class perf_map_class = {
    .kind = IMAGE_PERF_MAP,
    .load = {explain_missing_code, load_symbols},
};
