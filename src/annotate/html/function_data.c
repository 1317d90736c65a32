#include "annotate/html/function_data.h"

#include "annotate/arrows.h"
#include "annotate/listing_view.h"
#include "annotate/source.h"
#include "base/json.h"

enum {
    MAX_LANES = 10,
    CONTEXT_LINES = 3, /* of source around each line that has code */
};

/* A source line with code. */
struct used_line {
    uint32_t file; /* index in the writer's files */
    uint32_t line;
};

struct data_writer {
    struct text *out;
    struct lister *lister;
    const struct listing *listing;
    struct branch_columns columns;
    VEC(const char *) files;
    VEC(struct used_line) lines;
    VEC(const struct inlining *) inlinings;
};

/* Starts an item of an array or an object. */
static void separate(struct text *out)
{
    char last = out->data[out->size - 1];
    if (last != '[' && last != '{')
        text_add_char(out, ',');
}

static void add_number(struct text *out, uint64_t number)
{
    separate(out);
    text_add_unsigned(out, number, 0);
}

static void add_literal(struct text *out, const char *literal)
{
    separate(out);
    text_add_string(out, literal);
}

/* Adds TEXT as a string and empties it. */
static void add_text(struct text *out, struct text *text)
{
    separate(out);
    json_add_string(out, text_string(text));
    text->size = 0;
}

void json_add_hits(struct text *out, const struct hits *hits)
{
    text_add_char(out, '{');
    for (; hits; hits = hits->next) {
        add_literal(out, "\"");
        text_add_unsigned(out, hits->event, 0);
        text_add_string(out, "\":[");
        add_number(out, hits->samples);
        add_number(out, hits->period);
        text_add_char(out, ']');
    }
    text_add_char(out, '}');
}

static uint32_t file_index(struct data_writer *writer, const char *path)
{
    size_t index = 0;
    while (index < writer->files.count && strcmp(writer->files.items[index], path) != 0)
        index++;
    if (index == writer->files.count)
        vec_push(&writer->files, path);
    return (uint32_t)index;
}

static void add_place(struct text *out, struct function_offset place)
{
    add_literal(out, "[");
    add_number(out, place.function->index);
    add_number(out, place.offset);
    text_add_char(out, ']');
}

static void add_link(const struct data_writer *writer, const struct instruction *instruction)
{
    if (instruction->jump_target)
        add_number(writer->out, (uint64_t)(instruction->jump_target - writer->listing->instructions.items));
    else if (instruction->callee.function)
        add_place(writer->out, profile_behind_stub(writer->lister->profile, instruction->callee));
    else
        add_literal(writer->out, "null");
}

static void add_origin(struct data_writer *writer, const struct instruction *instruction)
{
    struct used_line used = {0, instruction->line};
    if (instruction->line) {
        used.file = file_index(writer, instruction->file);
        vec_push(&writer->lines, used);
    }
    add_number(writer->out, used.file);
    add_number(writer->out, used.line);
    const struct inlining *inlining = instruction->inlining;
    if (inlining && (!writer->inlinings.count || *vec_last(&writer->inlinings) != inlining))
        vec_push(&writer->inlinings, inlining);
    add_number(writer->out, inlining ? writer->inlinings.count : 0);
}

/* An array, for size; decodeInstruction() in function.js names its items. */
static void add_instruction(struct data_writer *writer, const struct instruction *instruction, bool raw_code)
{
    struct text *out = writer->out, *scratch = &writer->lister->scratch;
    add_literal(out, "[");
    add_number(out, instruction->offset);
    text_add(scratch, instruction->text, instruction->mnemonic_length);
    add_text(out, scratch);
    text_add_char(out, ',');
    json_add_string(out, instruction->brief);
    add_number(out, instruction_direction(instruction));
    add_link(writer, instruction);
    add_origin(writer, instruction);
    text_add_char(out, ',');
    json_add_hits(out, instruction->site->hits);
    for (size_t i = 0; i < writer->columns.count; i++) {
        branch_column_write(instruction, writer->columns.items[i].figure, 0, scratch);
        add_text(out, scratch);
    }
    if (raw_code) {
        write_code(instruction, 0, scratch);
        add_text(out, scratch);
    }
    text_add_char(out, ']');
}

/* What colours and ranks a figure. It is a sum, as a rate or a mean of a few passes says little. */
static uint64_t cost_of(const struct instruction *instruction, enum branch_column_figure figure)
{
    if (figure == FIGURE_MISPREDICTED)
        return instruction->site->mispredicted;
    return figure == FIGURE_CYCLES ? instruction->counts->cycles : 0;
}

/* Adds [TITLE, [[ROW, COST], ...]] for each column. */
static void add_costs(const struct data_writer *writer)
{
    struct text *out = writer->out;
    for (size_t i = 0; i < writer->columns.count; i++) {
        add_literal(out, "[");
        json_add_string(out, writer->columns.items[i].title);
        add_literal(out, "[");
        vec_for_each (instruction, &writer->listing->instructions) {
            uint64_t cost = cost_of(instruction, writer->columns.items[i].figure);
            if (!cost)
                continue;
            add_literal(out, "[");
            add_number(out, (uint64_t)(instruction - writer->listing->instructions.items));
            add_number(out, cost);
            text_add_char(out, ']');
        }
        text_add_string(out, "]]");
    }
}

static void add_arrows(const struct data_writer *writer)
{
    struct arrows arrows;
    arrows_lay_out(&arrows, writer->listing, MAX_LANES);
    vec_for_each (arrow, &arrows.list) {
        add_literal(writer->out, "[");
        add_number(writer->out, arrow->from);
        add_number(writer->out, arrow->lane);
        text_add_char(writer->out, ']');
    }
    arrows_free(&arrows);
}

static void add_inlinings(const struct data_writer *writer)
{
    struct text *scratch = &writer->lister->scratch;
    vec_for_each (inlining, &writer->inlinings) {
        add_literal(writer->out, "[");
        text_add_name(scratch, (*inlining)->name, 0);
        add_text(writer->out, scratch);
        source_write_inlining(*inlining, scratch);
        add_text(writer->out, scratch);
        text_add_char(writer->out, ']');
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct used_line *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return COMPARE(a->line, b->line);
}

/* Adds the lines of one file that are near those from USED on, and returns where the next file's start. */
static const struct used_line *add_source_lines(const struct data_writer *writer,
                                                const struct used_line *used)
{
    struct lister *lister = writer->lister;
    const struct used_line *end = writer->lines.items + writer->lines.count;
    uint32_t index = used->file;
    const struct source_file *file = NULL;
    if (lister->options.wants_source)
        file = source_open(&lister->options, function_image(writer->listing->function),
                           writer->files.items[index]);
    for (uint64_t next = 1; used < end && used->file == index; used++) {
        struct bytes line;
        next = MAX(next, used->line - MIN(used->line, CONTEXT_LINES));
        for (; next <= (uint64_t)used->line + CONTEXT_LINES && source_file_line(file, (uint32_t)next, &line);
             next++) {
            add_literal(writer->out, "[");
            add_number(writer->out, next);
            source_write_line(line, &lister->scratch);
            add_text(writer->out, &lister->scratch);
            text_add_char(writer->out, ']');
        }
    }
    return used;
}

static void add_sources(struct data_writer *writer, bool full_paths)
{
    vec_sort(&writer->lines, compare_lines);
    const struct used_line *used = writer->lines.items;
    vec_for_each (path, &writer->files) {
        add_literal(writer->out, "{\"name\":");
        json_add_string(writer->out, full_paths ? *path : basename(*path));
        text_add_string(writer->out, ",\"lines\":[");
        used = add_source_lines(writer, used);
        text_add_string(writer->out, "]}");
    }
}

bool json_add_listing(struct text *out, struct lister *lister, const struct listing *listing,
                      const struct view_options *options, size_t limit)
{
    struct data_writer writer = {out, lister, listing, branch_columns(lister->profile, listing)};
    lister->scratch.size = 0;
    text_add_string(out, "{\"address\":\"");
    text_add_hex(out, listing->address, 0);
    const struct instruction *last = vec_last(&listing->instructions);
    text_printf(out, "\",\"size\":%u,\"figures\":[", last->offset + last->length);
    for (size_t i = 0; i < writer.columns.count; i++) {
        separate(out);
        json_add_string(out, writer.columns.items[i].title);
    }
    text_add_string(out, "],\"instructions\":[");
    vec_for_each (instruction, &listing->instructions)
        if (out->size <= limit)
            add_instruction(&writer, instruction, options->raw_code);
    text_add_string(out, "],\"costs\":[");
    add_costs(&writer);
    text_add_string(out, "],\"lanes\":[");
    add_arrows(&writer);
    text_add_string(out, "],\"inlinings\":[");
    add_inlinings(&writer);
    text_add_string(out, "],\"files\":[");
    add_sources(&writer, options->full_paths);
    text_add_string(out, "]}");
    vec_free(&writer.files);
    vec_free(&writer.lines);
    vec_free(&writer.inlinings);
    return out->size <= limit;
}
