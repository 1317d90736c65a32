#include "tui/pages.h"

#include "base/arena.h"
#include "base/vec.h"

enum {
    MEANING_COLUMN = 22,
};

/* A line without `keys` starts at the margin. */
static void show_page(struct page_host host, const char *title, const struct key_help *lines, size_t count)
{
    struct terminal *terminal = host.terminal;
    for (size_t top = 0;;) {
        size_t height = (size_t)MAX(terminal_height(terminal) - 2, 1);
        top = MIN(top, count - MIN(height, count));
        terminal_clear(terminal);
        struct pen pen = pen_start(terminal, 0, STYLE_BAR);
        pen_write(&pen, STYLE_BAR, title);
        pen_write(&pen, STYLE_BAR,
                  top + height < count ? " (Down shows more, any other key closes)" : " (any key closes)");
        for (size_t i = top; i < MIN(top + height, count); i++) {
            pen = pen_start(terminal, (int)(i - top) + 2, STYLE_PLAIN);
            pen_advance(&pen, 2, 0);
            if (lines[i].keys) {
                pen_write(&pen, STYLE_STRONG, lines[i].keys);
                pen_advance(&pen, MEANING_COLUMN, 1);
            }
            pen_write(&pen, STYLE_PLAIN, lines[i].meaning);
        }
        int key = host.read_key(host.context);
        if (key == PRESS_DOWN || key == PRESS_UP)
            top = key == PRESS_DOWN ? top + 1 : top - MIN(top, 1);
        else if (key != PRESS_REDRAW)
            return;
    }
}

void show_keys(struct page_host host, const struct key_help *keys)
{
    size_t count = 0;
    while (keys[count].keys)
        count++;
    show_page(host, " Keys", keys, count);
}

/* How much of TEXT goes on a line of WIDTH. */
static size_t line_length(const char *text, size_t width)
{
    size_t length = strnlen(text, width + 1);
    if (length <= width)
        return length;
    const char *space = memrchr(text, ' ', length);
    return space && space > text ? (size_t)(space - text) : width;
}

void show_warnings(struct page_host host, struct warnings *all)
{
    size_t count, width = (size_t)MAX(terminal_width(host.terminal) - 4, 1);
    const struct warning **warnings = warnings_sorted(all, &count);
    VEC(struct key_help) lines = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(text_free) struct text raw = {0};
    CLEANUP(text_free) struct text text = {0};
    for (size_t i = 0; i < count; i++, raw.size = text.size = 0) {
        warning_text(warnings[i], &raw);
        text_add_name(&text, text_string(&raw), 0);
        for (const char *rest = text_string(&text); *rest; rest += strspn(rest, " ")) {
            size_t length = line_length(rest, width);
            vec_push(&lines, (struct key_help){NULL, arena_strndup(&arena, rest, length)});
            rest += length;
        }
        vec_push(&lines, (struct key_help){NULL, ""});
    }
    show_page(host, count ? " Warnings" : " There are no warnings", lines.items, lines.count);
    vec_free(&lines);
    free(warnings);
}

void draw_key_hints(struct terminal *terminal, const struct key_help *keys)
{
    struct pen pen = pen_start(terminal, terminal_height(terminal) - 1, STYLE_PLAIN);
    for (pen.column = 1; keys->keys; keys++) {
        pen_write(&pen, STYLE_STRONG, keys->keys);
        pen_advance(&pen, 0, 1);
        pen_write(&pen, STYLE_DIM, keys->meaning);
        pen_advance(&pen, 0, 2);
    }
}

void draw_warning_count(struct terminal *terminal, int row, struct warnings *warnings)
{
    size_t count = 0;
    while (warnings_at(warnings, count))
        count++;
    if (!count)
        return;
    CLEANUP(text_free) struct text text = {0};
    text_printf(&text, " %zu warning%s: press w ", count, count > 1 ? "s" : "");
    struct pen pen = {terminal, row, MAX(terminal_width(terminal) - (int)text.size, 0)};
    pen_flush(&pen, STYLE_HOTTEST, &text);
}
