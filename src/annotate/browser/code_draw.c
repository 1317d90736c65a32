/* Drawing the code of a function. */
#include "annotate/browser/state.h"
#include "annotate/source.h"

enum {
    BAR_WIDTH = 3,
    MAX_GUTTER = 16,
    INLINING_COLUMN = 36, /* counted from the mnemonic */
};

/* The sides of a cell that lines touch. */
enum {
    NORTH = 1,
    SOUTH = 2,
    WEST = 4,
    EAST = 8,
    HEAD = 16,
};

struct code_layout {
    struct listing_view shown;
    double peak; /* the percentage of the hottest instruction */
    int lanes;   /* 0 if no arrows are drawn */
    struct label_widths labels;
};

/* The lines of arrows in one row: a cell for each lane, the outermost first, and one for the head. */
struct gutter {
    uint8_t plain[MAX_GUTTER], bright[MAX_GUTTER];
};

static struct code_layout make_layout(const struct browser *browser)
{
    const struct listing *listing = browser->code.listing;
    const struct arrows *arrows = &browser->code.arrows;
    struct code_layout layout = {code_listing_view(browser)};
    size_t jumps = 0;
    vec_for_each (instruction, &listing->instructions) {
        double percent = listing_view_peak(&layout.shown, instruction);
        layout.peak = MAX(layout.peak, percent);
        jumps += instruction->jump_target != NULL;
    }
    /* A jump that got no lane is drawn in a spare one while it is selected. */
    layout.lanes = browser->hide_arrows ? 0 : (int)arrows->lane_count + (jumps > arrows->list.count);
    layout.labels = measure_labels(listing, browser->labels, 0);
    return layout;
}

static void trace_arrow(uint8_t *cells, int lanes, const struct arrow *arrow, uint32_t index, bool before)
{
    uint32_t top = arrow_top(arrow), bottom = arrow_bottom(arrow);
    int column = lanes - 1 - (int)arrow->lane;
    if (index < top || index > bottom || (before && index == top))
        return;
    cells[column] |= (index > top ? NORTH : 0) | (index < bottom || before ? SOUTH : 0);
    if (before || (index != top && index != bottom))
        return;
    cells[column] |= EAST;
    while (++column <= lanes)
        cells[column] |= WEST | EAST;
    if (index == arrow->to)
        cells[lanes] |= HEAD;
}

static struct gutter make_gutter(const struct code_view *code, int lanes, const struct row *row)
{
    const struct instruction *first = code->listing->instructions.items, *selected = code_selected(code);
    uint32_t index = (uint32_t)(row->instruction - first), cursor = (uint32_t)(selected - first);
    struct gutter gutter = {0};
    bool has_lane = false;
    vec_for_each (arrow, &code->arrows.list) {
        bool bright = arrow->from == cursor || (arrow->to == cursor && !selected->jump_target);
        trace_arrow(bright ? gutter.bright : gutter.plain, lanes, arrow, index, row->source);
        has_lane |= arrow->from == cursor;
    }
    if (selected->jump_target && !has_lane) {
        struct arrow spare = {cursor, (uint32_t)(selected->jump_target - first), (unsigned)lanes - 1};
        trace_arrow(gutter.bright, lanes, &spare, index, row->source);
    }
    return gutter;
}

static void draw_gutter(struct pen *pen, const struct gutter *gutter, int lanes)
{
    static const char *const lines[] = {" ", "│", "│", "│", "─", "┘", "┐", "┤",
                                        "─", "└", "┌", "├", "─", "┴", "┬", "┼"};
    for (int i = 0; i <= lanes; i++) {
        unsigned cell = gutter->bright[i] ? gutter->bright[i] : gutter->plain[i];
        enum style style = gutter->bright[i] ? STYLE_ARROW : STYLE_DIM;
        bool upright = cell & (NORTH | SOUTH), level = cell & (WEST | EAST);
        if (cell & HEAD)
            pen_glyph(pen, style, "▸", ">");
        else
            pen_glyph(pen, style, lines[cell], upright ? (level ? "+" : "|") : (level ? "-" : " "));
    }
}

static void draw_numbers(struct pen *pen, const struct code_layout *layout, const struct row *row,
                         struct text *text)
{
    const struct listing_view *shown = &layout->shown;
    const struct instruction *instruction = row->instruction;
    double peak = row->source ? 0 : listing_view_peak(shown, instruction);
    vec_for_each (column, &shown->table->columns) {
        pen_advance(pen, 0, peak > 0 ? 1 : 1 + shown->measure_width);
        if (peak > 0) {
            listing_view_write_measure(shown, column, instruction, text);
            pen_flush(pen, heat_style(listing_view_percent(shown, column, instruction) / layout->peak), text);
        }
    }
    pen_advance(pen, 0, 1);
    pen_bar(pen, peak > 0 ? peak / layout->peak : 0, BAR_WIDTH);
    for (size_t i = 0; i < shown->columns.count; i++) {
        if (row->source)
            text_fill(text, ' ', shown->columns.items[i].width);
        else
            branch_column_write(instruction, shown->columns.items[i].figure, shown->columns.items[i].width,
                                text);
        text_add_char(text, ' ');
    }
    pen_flush(pen, STYLE_PLAIN, text);
}

static void draw_label(struct pen *pen, struct browser *browser, const struct code_layout *layout,
                       const struct row *row)
{
    write_label(browser->code.listing, row, browser->labels, layout->labels, &browser->scratch);
    pen_flush(pen, row->source ? STYLE_SOURCE : STYLE_ADDRESS, &browser->scratch);
}

static void draw_instruction(struct pen *pen, struct browser *browser, const struct code_layout *layout,
                             const struct instruction *instruction)
{
    static const char *const ascii[] = {[DIRECTION_NONE] = "  ",
                                        [DIRECTION_UP] = "^ ",
                                        [DIRECTION_DOWN] = "v ",
                                        [DIRECTION_OUT] = "> ",
                                        [DIRECTION_BACK] = "< "};
    struct text *text = &browser->scratch;
    if (browser->raw_code) {
        write_code(instruction, layout->shown.listing->code_width, text);
        pen_flush(pen, STYLE_DIM, text);
    }
    enum direction direction = instruction_direction(instruction);
    pen_glyph(pen, STYLE_PLAIN, direction_arrow(direction), ascii[direction]);
    int start = pen->column;
    write_instruction(instruction, browser->code.listing->mnemonic_width, " ", text);
    text->size--;
    pen_flush(pen, STYLE_PLAIN, text);
    pen_write(pen,
              instruction->callee.function ? STYLE_LINK
              : instruction->jump_target   ? STYLE_ADDRESS
                                           : STYLE_PLAIN,
              browser->labels.addresses ? instruction_operands(instruction) : instruction->brief);
    if (instruction->inlining) {
        pen_advance(pen, start + INLINING_COLUMN - browser->code.sideways, 2);
        text_add_string(text, "inlined ");
        text_add_name(text, instruction->inlining->name, 0);
        pen_flush(pen, STYLE_INLINED, text);
    }
}

static void draw_row(struct browser *browser, const struct code_layout *layout, size_t index)
{
    const struct code_view *code = &browser->code;
    const struct row *row = code->rows.items[index];
    struct pen pen = pen_start(browser->terminal, HEADING_ROWS + (int)(index - code->cursor.top),
                               index == code->cursor.index ? STYLE_SELECTED : STYLE_PLAIN);
    draw_numbers(&pen, layout, row, &browser->scratch);
    if (layout->lanes) {
        struct gutter gutter = make_gutter(code, layout->lanes, row);
        draw_gutter(&pen, &gutter, layout->lanes);
    }
    draw_label(&pen, browser, layout, row);
    pen.skip = code->sideways;
    if (row->source)
        pen_write(&pen, STYLE_SOURCE, row->source + strspn(row->source, " "));
    else
        draw_instruction(&pen, browser, layout, row->instruction);
}

static void draw_heading(struct browser *browser, const struct listing_view *shown)
{
    const struct function *function = shown->listing->function;
    struct text *text = &browser->scratch;
    struct pen pen = pen_start(browser->terminal, 0, STYLE_BAR);
    text_add_char(text, ' ');
    browser_add_name(browser, function_name(function), text);
    text_add_string(text, "  ");
    text_add_name(text, image_short_name(function_image(function)), 0);
    struct measure share = {.global = true, .by_hits = shown->measure.by_hits};
    text_printf(text, "  %.2f%% of ",
                measure_percent(share, shown->table->columns.items, function, function->hits));
    text_add_name(text, shown->table->name, 0);
    text_printf(text, "  [percent: %s]", measure_description(shown->measure));
    pen_flush(&pen, STYLE_BAR, text);

    pen = pen_start(browser->terminal, 1, STYLE_PLAIN);
    text_add_name(text, measure_title(shown->measure), shown->measure_width + 1);
    text_fill(text, ' ', (shown->measure_width + 1) * ((int)shown->table->columns.count - 1) + BAR_WIDTH + 1);
    for (size_t i = 0; i < shown->columns.count; i++)
        text_printf(text, "%*s ", shown->columns.items[i].width, shown->columns.items[i].title);
    pen_flush(&pen, STYLE_STRONG, text);
}

static void draw_status(struct browser *browser, int row)
{
    const struct instruction *instruction = code_selected(&browser->code);
    struct text *text = &browser->scratch;
    text_add_char(text, ' ');
    text_add_hex(text, browser->code.listing->address + instruction->offset, 0);
    if (instruction->line) {
        text_add_string(text, "  ");
        source_write_location(instruction->file, instruction->line, browser->full_paths, text);
    }
    if (instruction->inlining) {
        text_add_string(text, "  inlined ");
        source_write_inlining(instruction->inlining, text);
    }
    struct pen pen = pen_start(browser->terminal, row, STYLE_BAR);
    pen_flush(&pen, STYLE_BAR, text);
}

void code_draw(struct browser *browser)
{
    struct code_view *code = &browser->code;
    struct code_layout layout = make_layout(browser);
    size_t height = browser_body_height(browser);
    cursor_reveal(&code->cursor, code->rows.count, height);
    draw_heading(browser, &layout.shown);
    draw_status(browser, HEADING_ROWS + (int)height);
    for (size_t i = code->cursor.top; i < MIN(code->cursor.top + height, code->rows.count); i++)
        draw_row(browser, &layout, i);
}
