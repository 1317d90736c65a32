/* Moving about in the code of functions. */
#include "annotate/browser/state.h"

enum {
    SIDEWAYS_STEP = 16
};

static void select_instruction(struct browser *browser, const struct instruction *instruction)
{
    struct code_view *code = &browser->code;
    size_t index = 0;
    while (code->rows.items[index]->instruction != instruction || code->rows.items[index]->source)
        index++;
    cursor_go_to(&code->cursor, index, browser_body_height(browser));
}

static void choose_rows(struct browser *browser)
{
    struct code_view *code = &browser->code;
    code->rows.count = 0;
    vec_for_each (row, &code->listing->rows)
        if (!row->source || !browser->hide_source)
            vec_push(&code->rows, row);
}

/* True if A comes before B in the order of heat. Equally hot ones go by address. */
static bool is_hotter(const struct listing_view *shown, const struct instruction *a,
                      const struct instruction *b)
{
    double heat_a = listing_view_peak(shown, a), heat_b = listing_view_peak(shown, b);
    return heat_a != heat_b ? heat_a > heat_b : a < b;
}

/* The sampled instruction that follows FROM in the order of heat, or precedes it; the first if FROM is NULL.
 */
static const struct instruction *next_in_heat(const struct listing_view *shown,
                                              const struct instruction *from, bool backwards)
{
    const struct instruction *best = NULL;
    vec_for_each (instruction, &shown->listing->instructions)
        if (instruction != from && listing_view_peak(shown, instruction) > 0 &&
            (!from || is_hotter(shown, from, instruction) != backwards) &&
            (!best || is_hotter(shown, instruction, best) != backwards))
            best = instruction;
    return best;
}

static void go_by_heat(struct browser *browser, const struct instruction *from, bool backwards)
{
    struct listing_view shown = code_listing_view(browser);
    const struct instruction *next = next_in_heat(&shown, from, backwards);
    if (!next)
        next = next_in_heat(&shown, NULL, backwards);
    if (next)
        select_instruction(browser, next);
    else
        text_add_string(&browser->message, "This function has no samples");
}

void code_close(struct browser *browser)
{
    listing_destroy(browser->code.listing);
    arrows_free(&browser->code.arrows);
    vec_free(&browser->code.rows);
    browser->code = (struct code_view){0};
}

static bool load(struct browser *browser, const struct function *function)
{
    struct code_view *code = &browser->code;
    if (code->listing && code->listing->function == function)
        return true;
    struct listing *listing = listing_create(browser->lister, function);
    if (!listing) {
        text_add_string(&browser->message, "Cannot read the code of ");
        text_add_name(&browser->message, image_short_name(function_image(function)), 0);
        text_add_string(&browser->message, "; w shows why");
        return false;
    }
    code_close(browser);
    code->listing = listing;
    int lanes = MIN(terminal_width(browser->terminal) / 14, 10);
    arrows_lay_out(&code->arrows, listing, (unsigned)lanes);
    choose_rows(browser);
    return true;
}

bool code_open(struct browser *browser, const struct function *function)
{
    if (!load(browser, function))
        return false;
    go_by_heat(browser, NULL, false);
    return true;
}

static struct bookmark mark(const struct code_view *code)
{
    return (struct bookmark){code->listing->function, code_selected(code)->offset,
                             code->cursor.index - code->cursor.top};
}

static void restore(struct browser *browser, struct bookmark bookmark)
{
    struct list_cursor *cursor = &browser->code.cursor;
    if (!load(browser, bookmark.function))
        return;
    select_instruction(browser, listing_find(browser->code.listing, bookmark.offset));
    cursor->top = cursor->index - MIN(cursor->index, bookmark.rows_above);
}

void code_renew(struct browser *browser)
{
    struct code_view *code = &browser->code;
    const struct code_view old = *code;
    const struct function *function = code->listing->function;
    code_close(browser);
    if (!load(browser, function))
        return;
    code->cursor = old.cursor;
    code->cursor.index = MIN(old.cursor.index, code->rows.count - 1);
    code->sideways = old.sideways;
}

static void follow(struct browser *browser)
{
    const struct instruction *instruction = code_selected(&browser->code);
    struct bookmark here = mark(&browser->code);
    if (instruction->jump_target) {
        select_instruction(browser, instruction->jump_target);
    } else if (instruction->callee.function) {
        struct function_offset place = profile_behind_stub(browser->lister->profile, instruction->callee);
        if (!load(browser, place.function))
            return;
        select_instruction(browser, listing_find(browser->code.listing, place.offset));
    } else {
        text_add_string(&browser->message, instruction_direction(instruction) == DIRECTION_OUT
                                               ? "The target of this branch is not known"
                                               : "Enter follows a call or a jump");
        return;
    }
    vec_push(&browser->trail, here);
}

static void go_back(struct browser *browser)
{
    if (browser->trail.count)
        restore(browser, browser->trail.items[--browser->trail.count]);
    else
        code_close(browser);
}

static void go_to_neighbor(struct browser *browser, int key)
{
    if (!browser->table->functions.count)
        return;
    if (browser->setup->ranking)
        browser_select_function(browser, browser->code.listing->function);
    cursor_move(&browser->list, key, browser->table->functions.count, 1);
    browser->trail.count = 0;
    if (!code_open(browser, browser->table->functions.items[browser->list.index]))
        code_close(browser);
}

static void toggle_source(struct browser *browser)
{
    struct code_view *code = &browser->code;
    struct bookmark here = mark(code);
    browser->hide_source = !browser->hide_source;
    choose_rows(browser);
    restore(browser, here);
    if (code->listing->rows.count == code->listing->instructions.count)
        text_add_string(&browser->message, "No source was found for this function");
}

static bool row_matches(const struct browser *browser, size_t index, const char *pattern)
{
    const struct row *row = browser->code.rows.items[index];
    const struct instruction *instruction = row->instruction;
    if (row->source)
        return strcasestr(row->source, pattern);
    return strcasestr(instruction->text, pattern) ||
           (instruction->inlining && strcasestr(instruction->inlining->name, pattern));
}

/* Acts on a key that changes only how the code is drawn. */
static void change_look(struct browser *browser, int key)
{
    if (key == 'j')
        browser->hide_arrows = !browser->hide_arrows;
    else if (key == 'k')
        browser->labels.line_numbers = !browser->labels.line_numbers;
    else if (key == 'l')
        browser->full_paths = !browser->full_paths;
    else if (key == 'J')
        browser->labels.jump_counts = !browser->labels.jump_counts;
    else if (key == 'o')
        browser->labels.addresses = !browser->labels.addresses;
    else if (key == 'O')
        browser->labels.offsets =
            browser->labels.offsets == OFFSETS_OF_ALL ? OFFSETS_OF_TARGETS : browser->labels.offsets + 1;
    else if (key == '[' || key == ']')
        browser->code.sideways =
            MAX(browser->code.sideways + (key == ']' ? SIDEWAYS_STEP : -SIDEWAYS_STEP), 0);
}

void code_handle_key(struct browser *browser, int key)
{
    struct code_view *code = &browser->code;
    if (key == PRESS_ENTER || key == PRESS_RIGHT)
        follow(browser);
    else if (key == PRESS_ESCAPE || key == PRESS_LEFT)
        go_back(browser);
    else if (key == '<' || key == '>')
        go_to_neighbor(browser, key == '<' ? PRESS_UP : PRESS_DOWN);
    else if (key == 'H' || key == '\t' || key == PRESS_BACK_TAB)
        go_by_heat(browser, key == 'H' ? NULL : code_selected(code), key == PRESS_BACK_TAB);
    else if (key == 'n')
        browser_search(browser, &code->cursor, code->rows.count, row_matches);
    else if (key == 's')
        toggle_source(browser);
    else if (!cursor_move(&code->cursor, key, code->rows.count, browser_body_height(browser)))
        change_look(browser, key);
}
