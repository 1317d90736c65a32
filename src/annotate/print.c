#include "annotate/print.h"

#include "annotate/source.h"

#include <inttypes.h>

/* perf's thresholds, in percent. */
#define WARM 0.5
#define HOT 5.0

#define RED "\033[31m"
#define GREEN "\033[32m"
#define BLUE "\033[34m"
#define MAGENTA "\033[35m"

enum {
    OBJDUMP_MNEMONIC_WIDTH = 6,
    REMARK_COLUMN = 40, /* counted from the mnemonic */
    FLUSH_SIZE = 64 << 10,
};

struct listing_printer {
    const struct listing_view *shown;
    const struct view_options *options;
    struct text *out;
    struct text location, last_location; /* for --print-line */
};

static const char *heat_color(double percent)
{
    return percent >= HOT ? RED : percent > WARM ? GREEN : NULL;
}

static void begin_color(const struct listing_printer *printer, const char *color)
{
    if (printer->options->color && color)
        text_add_string(printer->out, color);
}

static void end_color(const struct listing_printer *printer, const char *color)
{
    if (printer->options->color && color)
        text_add_string(printer->out, "\033[m");
}

/* Puts the source line of INSTRUCTION, or else its place in the function, in the printer's `location`. */
static const char *locate(struct listing_printer *printer, const struct instruction *instruction)
{
    struct text *text = &printer->location;
    text->size = 0;
    if (instruction->file) {
        source_write_location(instruction->file, instruction->line, printer->options->full_paths, text);
    } else {
        const struct listing *listing = printer->shown->listing;
        text_add_name(text, image_short_name(function_image(listing->function)), 0);
        text_printf(text, "[%" PRIx64 "]", listing->address + instruction->offset);
    }
    return text_string(text);
}

/* The percentages of the warm instructions of one source line. */
struct line_sum {
    const char *location;
    size_t count;
    double percents[];
};

static int compare_sums(const void *left, const void *right)
{
    const struct line_sum *a = *(struct line_sum *const *)left, *b = *(struct line_sum *const *)right;
    for (size_t i = 0; i < a->count; i++)
        if (a->percents[i] != b->percents[i])
            return a->percents[i] > b->percents[i] ? -1 : 1;
    return strcmp(b->location, a->location);
}

static void print_line_sum(const struct listing_printer *printer, const struct line_sum *sum)
{
    double peak = 0;
    for (size_t i = 0; i < sum->count; i++) {
        begin_color(printer, heat_color(sum->percents[i]));
        text_add_hundredths(printer->out, sum->percents[i], 8);
        end_color(printer, heat_color(sum->percents[i]));
        peak = MAX(peak, sum->percents[i]);
    }
    begin_color(printer, heat_color(peak));
    text_printf(printer->out, " %s", sum->location);
    end_color(printer, heat_color(peak));
    text_add_char(printer->out, '\n');
}

static void print_summary(struct listing_printer *printer)
{
    const struct listing_view *shown = printer->shown;
    size_t count = shown->table->columns.count;
    struct arena arena = {0};
    struct strmap by_location = {0};
    VEC(struct line_sum *) sums = {0};
    vec_for_each (instruction, &shown->listing->instructions) {
        if (listing_view_peak(shown, instruction) <= WARM)
            continue;
        const char *location = locate(printer, instruction);
        struct line_sum *sum = strmap_get(&by_location, location);
        if (!sum) {
            sum = arena_zalloc(&arena, sizeof(*sum) + count * sizeof(double));
            sum->location = arena_strdup(&arena, location);
            sum->count = count;
            strmap_put(&by_location, sum->location, sum);
            vec_push(&sums, sum);
        }
        for (size_t i = 0; i < count; i++)
            sum->percents[i] += listing_view_percent(shown, &shown->table->columns.items[i], instruction);
    }
    vec_sort(&sums, compare_sums);

    text_add_string(printer->out, "\nSorted summary for file ");
    text_add_name(printer->out, image_long_name(function_image(shown->listing->function)), 0);
    text_add_string(printer->out, "\n----------------------------------------------\n\n");
    if (!sums.count)
        text_add_string(printer->out, " Nothing higher than 0.5%\n");
    vec_for_each (sum, &sums)
        print_line_sum(printer, *sum);
    vec_free(&sums);
    strmap_free(&by_location);
    arena_free(&arena);
}

/* The comment after an instruction, which is begun by its first part. */
struct remark {
    struct text *out;
    size_t column; /* the size that OUT would have at the comment's column */
    bool begun;
};

static struct text *continue_remark(struct remark *remark)
{
    if (!remark->begun)
        text_fill(remark->out, ' ', MAX((ptrdiff_t)remark->column - (ptrdiff_t)remark->out->size, 1));
    text_add_string(remark->out, remark->begun ? ", " : "# ");
    remark->begun = true;
    return remark->out;
}

static void remark_figures(struct remark *remark, const struct listing_view *shown,
                           const struct instruction *instruction)
{
    static const char *const words[FIGURE_COUNT] = {
        [FIGURE_EXECUTED] = "count ", [FIGURE_TAKEN] = "taken ",   [FIGURE_NOT_TAKEN] = "not taken ",
        [FIGURE_IPC] = "IPC ",        [FIGURE_CYCLES] = "cycles ", [FIGURE_MISPREDICTED] = "mispredicted "};
    for (size_t i = 0; i < shown->columns.count; i++) {
        enum branch_column_figure figure = shown->columns.items[i].figure;
        if (!words[figure] || !branch_columns_have(instruction, figure))
            continue;
        text_add_string(continue_remark(remark), words[figure]);
        branch_column_write(instruction, figure, 0, remark->out);
        if (figure == FIGURE_MISPREDICTED)
            text_add_char(remark->out, '%');
    }
}

static void remark_inlining(struct remark *remark, const struct instruction *instruction)
{
    if (!instruction->inlining)
        return;
    text_add_string(continue_remark(remark), "inlined ");
    text_add_name(remark->out, instruction->inlining->name, 0);
}

/* perf's "# +JOINED% -LEFT% (p:PREDICTED%)": the share of the flow that enters and leaves here. */
static void remark_lbr_counts(struct remark *remark, const struct instruction *instruction)
{
    const struct lbr_counts *counts = instruction->counts;
    double joined = 0, left = 0;
    if (counts->entries) {
        const struct instruction *end = instruction;
        while (!end->counts->exits)
            end++;
        joined = 100 * (double)counts->entries / (double)end->counts->count;
    }
    if (counts->taken)
        left = 100 * (double)counts->taken / (double)counts->count;
    if (joined <= 0.1 && left <= 0.1)
        return;
    remark->begun = true;
    text_add_string(remark->out, "\t#");
    if (joined > 0.1)
        text_printf(remark->out, " +%.2f%%", joined);
    if (left > 0.1)
        text_printf(remark->out, " -%.2f%% (p:%.2f%%)", left,
                    100 * (double)counts->predicted / (double)counts->taken);
}

static void print_location(struct listing_printer *printer, const struct instruction *instruction)
{
    double peak = listing_view_peak(printer->shown, instruction);
    if (peak <= WARM || strcmp(locate(printer, instruction), text_string(&printer->last_location)) == 0)
        return;
    begin_color(printer, heat_color(peak));
    text_printf(printer->out, " // %s", text_string(&printer->location));
    end_color(printer, heat_color(peak));
    printer->last_location.size = 0;
    text_add_string(&printer->last_location, text_string(&printer->location));
}

static void print_measure(const struct listing_printer *printer, const struct table_column *column,
                          const struct instruction *instruction)
{
    const char *color = printer->options->color
                            ? heat_color(listing_view_percent(printer->shown, column, instruction))
                            : NULL;
    begin_color(printer, color);
    listing_view_write_measure(printer->shown, column, instruction, printer->out);
    end_color(printer, color);
}

static int measures_width(const struct listing_view *shown)
{
    return (shown->measure_width + 1) * (int)shown->table->columns.count;
}

static const char *skip_indentation(const char *source)
{
    return source + strspn(source, " ");
}

static void print_label(const struct listing *listing, struct text *out)
{
    text_add_zero_padded_hex(out, listing->address, 16);
    text_add_string(out, " <");
    text_add_symbol(out, listing->function->symbol);
    text_add_string(out, ">:\n");
}

static void print_stdio_heading(const struct listing_printer *printer)
{
    const struct listing_view *shown = printer->shown;
    const struct function *function = shown->listing->function;
    const char *path = image_long_name(function_image(function));
    struct text *out = printer->out;
    size_t start = out->size;
    text_printf(out, " %-*s|\tSource code & Disassembly of ", measures_width(shown),
                measure_title(shown->measure));
    text_add_name(out, printer->options->full_paths ? path : basename(path), 0);
    text_add_string(out, " for ");
    text_add_name(out, shown->table->name, 0);
    text_printf(out, " (%" PRIu64 " samples, percent: %s)\n",
                hits_find(function->hits, shown->table->columns.items[0].total.event).samples,
                measure_description(shown->measure));
    text_fill(out, '-', (ptrdiff_t)(out->size - start) + 4);
    text_add_char(out, '\n');
}

static void print_stdio_instruction(struct listing_printer *printer, const struct instruction *instruction,
                                    int address_width)
{
    const struct listing_view *shown = printer->shown;
    struct text *out = printer->out;
    vec_for_each (column, &shown->table->columns) {
        text_add_char(out, ' ');
        print_measure(printer, column, instruction);
    }
    text_add_string(out, " :   ");
    begin_color(printer, MAGENTA);
    text_add_hex(out, shown->listing->address + instruction->offset, address_width);
    text_add_char(out, ':');
    end_color(printer, MAGENTA);
    text_add_string(out, "   ");
    if (printer->options->raw_code)
        write_code(instruction, shown->listing->code_width, out);
    struct remark remark = {out, out->size + REMARK_COLUMN};
    write_instruction(instruction, OBJDUMP_MNEMONIC_WIDTH, instruction_operands(instruction), out);
    remark_lbr_counts(&remark, instruction);
    remark_figures(&remark, shown, instruction);
    remark_inlining(&remark, instruction);
    if (printer->options->print_lines)
        print_location(printer, instruction);
    text_add_char(out, '\n');
}

static void print_stdio(struct listing_printer *printer)
{
    const struct listing *listing = printer->shown->listing;
    struct text *out = printer->out;
    int margin = measures_width(printer->shown) + 1;
    int address_width = hex_digits(listing->address + vec_last(&listing->instructions)->offset);
    print_stdio_heading(printer);
    text_printf(out, "%*s: %-*d ", margin, "", address_width, 0);
    print_label(listing, out);
    vec_for_each (row, &listing->rows) {
        if (!row->source) {
            print_stdio_instruction(printer, row->instruction, address_width);
            continue;
        }
        text_fill(out, ' ', margin);
        text_add_string(out, ": ");
        text_add_unsigned(out, row->source_line, -address_width);
        text_add_char(out, ' ');
        begin_color(printer, BLUE);
        text_add_string(out, skip_indentation(row->source));
        end_color(printer, BLUE);
        text_add_char(out, '\n');
    }
}

static void print_stdio2_instruction(const struct listing_printer *printer, const struct row *row,
                                     struct label_widths widths)
{
    const struct instruction *instruction = row->instruction;
    struct label_options labels = printer->options->labels;
    const struct listing_view *shown = printer->shown;
    struct text *out = printer->out;
    if (listing_view_peak(shown, instruction) == 0)
        text_fill(out, ' ', measures_width(shown));
    else
        vec_for_each (column, &shown->table->columns) {
            print_measure(printer, column, instruction);
            text_add_char(out, ' ');
        }
    for (size_t i = 0; i < shown->columns.count; i++) {
        branch_column_write(instruction, shown->columns.items[i].figure, shown->columns.items[i].width, out);
        text_add_char(out, ' ');
    }
    write_label(shown->listing, row, labels, widths, out);
    if (printer->options->raw_code)
        write_code(instruction, shown->listing->code_width, out);
    text_add_string(out, direction_arrow(instruction_direction(instruction)));
    struct remark remark = {out, out->size + REMARK_COLUMN};
    write_instruction(instruction, shown->listing->mnemonic_width,
                      labels.addresses ? instruction_operands(instruction) : instruction->brief, out);
    remark_inlining(&remark, instruction);
    text_add_char(out, '\n');
}

static void print_stdio2(const struct listing_printer *printer)
{
    const struct listing_view *shown = printer->shown;
    const struct listing *listing = shown->listing;
    struct text *out = printer->out;
    write_table_title(shown->table, out);
    text_printf(out, ", [percent: %s]\n", measure_description(shown->measure));
    text_add_symbol(out, listing->function->symbol);
    text_add_string(out, "() ");
    text_add_name(out, image_long_name(function_image(listing->function)), 0);
    text_add_char(out, '\n');

    size_t start = out->size;
    struct label_options labels = printer->options->labels;
    struct label_widths widths =
        measure_labels(listing, labels, hex_digits(listing->function->symbol->size) + 1);
    text_add_name(out, measure_title(shown->measure), -measures_width(shown));
    for (size_t i = 0; i < shown->columns.count; i++)
        text_printf(out, "%*s ", shown->columns.items[i].width, shown->columns.items[i].title);
    ptrdiff_t margin = (ptrdiff_t)(out->size - start);
    text_fill(out, ' ', widths.jumps + widths.place + 2);
    print_label(listing, out);

    vec_for_each (row, &listing->rows) {
        if (!row->source) {
            print_stdio2_instruction(printer, row, widths);
            continue;
        }
        text_fill(out, ' ', margin);
        write_label(listing, row, labels, widths, out);
        begin_color(printer, BLUE);
        text_add_string(out, skip_indentation(row->source));
        end_color(printer, BLUE);
        text_add_char(out, '\n');
    }
}

void print_listing_view(const struct listing_view *shown, enum print_layout layout,
                        const struct view_options *options, struct text *out)
{
    struct listing_printer printer = {shown, options, out};
    if (options->print_lines)
        print_summary(&printer);
    if (layout == LAYOUT_STDIO)
        print_stdio(&printer);
    else
        print_stdio2(&printer);
    text_free(&printer.location);
    text_free(&printer.last_location);
}

size_t print_tables(struct lister *lister, const struct tables *tables, enum print_layout layout,
                    const struct view_options *options, struct output *output)
{
    CLEANUP(text_free) struct text out = {0};
    size_t printed = 0;
    vec_for_each (table, &tables->list)
        vec_for_each (function, &table->functions) {
            struct listing *listing = listing_create(lister, *function);
            if (!listing)
                continue;
            struct listing_view shown = listing_view_make(lister->profile, table, listing, options->measure);
            print_listing_view(&shown, layout, options, &out);
            listing_destroy(listing);
            printed++;
            if (out.size >= FLUSH_SIZE && !output_flush(output, &out))
                return printed;
        }
    output_flush(output, &out);
    return printed;
}
