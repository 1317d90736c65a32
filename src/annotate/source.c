#include "annotate/source.h"

#include "debuginfo/lines.h"

#include <ctype.h>

enum {
    MAX_INLINE_DEPTH = 64,
    MAX_CONTEXT = 5,        /* lines without code of their own that are shown before one with code */
    MAX_LINE_LENGTH = 1000, /* generated source can be one enormous line */
    TAB_WIDTH = 8,
};

static bool is_same_inlining(const struct inlining *inlining, const struct inline_frame *frames, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++, inlining = inlining->caller)
        if (!inlining || inlining->name != frames[i].name ||
            inlining->call_line != frames[i + 1].source.line ||
            inlining->call_file != frames[i + 1].source.path)
            return false;
    return !inlining;
}

static const struct inlining *make_inlining(struct arena *arena, const struct inline_frame *frames,
                                            size_t count)
{
    const struct inlining *outer = NULL;
    for (size_t i = count - 1; i--;) {
        const struct source_line *call = &frames[i + 1].source;
        const struct inlining inlining = {frames[i].name ? frames[i].name : "??", call->path, call->line,
                                          outer};
        outer = arena_copy(arena, &inlining, sizeof(inlining));
    }
    return outer;
}

static void find_lines(const struct lister *lister, struct listing *listing)
{
    const struct function *function = listing->function;
    const struct inlining *inlining = NULL;
    vec_for_each (instruction, &listing->instructions) {
        struct inline_frame frames[MAX_INLINE_DEPTH];
        size_t count =
            debuginfo_frames(function_image(function), function->symbol->start + instruction->offset,
                             lister->options.demangle, frames, ARRAY_SIZE(frames));
        if (!count)
            continue;
        if (!is_same_inlining(inlining, frames, count))
            inlining = make_inlining(&listing->arena, frames, count);
        instruction->inlining = inlining;
        instruction->file = frames[0].source.path;
        instruction->line = instruction->file ? frames[0].source.line : 0;
    }
}

/* A distribution's programs have their debug data in a file of its own, and nobody expects their source. */
static bool expects_source(const struct listing_options *options, struct image *image)
{
    if (options->need == SOURCE_NEEDED_OF_OWN_CODE)
        return image_debug_file(image) == image_code_file(image);
    return options->need == SOURCE_NEEDED;
}

const struct source_file *source_open(const struct listing_options *options, struct image *image,
                                      const char *path)
{
    const char *prefix = path[0] == '/' ? options->prefix : NULL;
    for (unsigned i = 0; prefix && i < options->prefix_strip && strchr(path + 1, '/'); i++)
        path = strchr(path + 1, '/');
    char *moved = xasprintf("%s%s", prefix ? prefix : "", path);
    const struct source_file *file = source_file_open(image, moved);
    if (!file && expects_source(options, image))
        source_warn_of_file(image, moved,
                            "say where the source is with --prefix and --prefix-strip, or use --no-source");
    free(moved);
    return file;
}

static struct bytes trim_end(struct bytes line)
{
    while (line.size && isspace(line.data[line.size - 1]))
        line.size--;
    return line;
}

void source_write_line(struct bytes line, struct text *out)
{
    line.size = MIN(line.size, MAX_LINE_LENGTH);
    line = trim_end(line);
    size_t start = out->size;
    while (line.size) {
        const uint8_t *tab = memchr(line.data, '\t', line.size);
        size_t plain = tab ? (size_t)(tab - line.data) : line.size;
        text_add_escaped(out, (const char *)line.data, plain);
        if (!tab)
            break;
        text_fill(out, ' ', (ptrdiff_t)(TAB_WIDTH - (out->size - start) % TAB_WIDTH));
        line = (struct bytes){tab + 1, line.size - plain - 1};
    }
}

/* The state of putting source between the instructions of one listing. */
struct weaver {
    struct lister *lister;
    struct listing *listing;
    struct hashmap claimed; /* lines that have code, or were shown as context */
    const char *path;       /* the file that was opened last */
    const struct source_file *file;
};

static uint64_t line_key(const char *path, uint32_t line)
{
    return hash_u64((uintptr_t)path) + line;
}

/* The first of the lines just before that of INSTRUCTION which belong with it, such as a comment. */
static uint32_t claim_context(struct weaver *weaver, const struct instruction *instruction)
{
    uint32_t first = instruction->line;
    for (; first > 1 && instruction->line - first < MAX_CONTEXT; first--) {
        struct bytes text;
        uint64_t key = line_key(instruction->file, first - 1);
        if (hashmap_get(&weaver->claimed, key) || !source_file_line(weaver->file, first - 1, &text) ||
            !trim_end(text).size || text.data[0] == '}')
            break;
        hashmap_put(&weaver->claimed, key, weaver);
    }
    return first;
}

static void add_source_rows(struct weaver *weaver, const struct instruction *instruction)
{
    struct listing *listing = weaver->listing;
    if (instruction->file != weaver->path) {
        weaver->path = instruction->file;
        weaver->file = source_open(&weaver->lister->options, function_image(listing->function), weaver->path);
    }
    struct bytes line;
    if (!source_file_line(weaver->file, instruction->line, &line))
        return;
    struct text *text = &weaver->lister->scratch;
    for (uint32_t number = claim_context(weaver, instruction);
         number <= instruction->line && source_file_line(weaver->file, number, &line); number++) {
        text->size = 0;
        source_write_line(line, text);
        const char *source = arena_strdup(&listing->arena, text_string(text));
        vec_push(&listing->rows, (struct row){instruction, number, source});
    }
}

void source_add_rows(struct lister *lister, struct listing *listing)
{
    bool wants_source = lister->options.wants_source;
    if (lister->options.wants_lines || wants_source)
        find_lines(lister, listing);
    if (lister->options.need == SOURCE_NEEDED)
        source_warn_of_image(function_image(listing->function));
    struct weaver weaver = {lister, listing};
    vec_for_each (instruction, &listing->instructions)
        if (wants_source && instruction->line)
            hashmap_put(&weaver.claimed, line_key(instruction->file, instruction->line), &weaver);

    vec_reserve(&listing->rows, listing->instructions.count);
    const struct instruction *shown = NULL;
    vec_for_each (instruction, &listing->instructions) {
        if (wants_source && instruction->line &&
            (!shown || shown->line != instruction->line || shown->file != instruction->file)) {
            add_source_rows(&weaver, instruction);
            shown = instruction;
        }
        vec_push(&listing->rows, (struct row){instruction});
    }
    hashmap_free(&weaver.claimed);
}

void source_write_location(const char *file, uint32_t line, bool full_path, struct text *out)
{
    text_add_name(out, full_path ? file : basename(file), 0);
    text_add_char(out, ':');
    text_add_unsigned(out, line, 0);
}

void source_write_inlining(const struct inlining *inlining, struct text *out)
{
    for (; inlining; inlining = inlining->caller) {
        text_add_name(out, inlining->name, 0);
        if (inlining->call_file) {
            text_add_string(out, " at ");
            source_write_location(inlining->call_file, inlining->call_line, false, out);
        }
        if (inlining->caller)
            text_add_string(out, ", in ");
    }
}
