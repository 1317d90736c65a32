/* The terminal: styled text, keys and a cursor in a long list. Only this module uses ncurses. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_STRONG,
    STYLE_BAR,
    STYLE_SOURCE,
    STYLE_ADDRESS,
    STYLE_LINK,
    STYLE_INLINED,
    STYLE_ARROW, /* the one under the cursor */
    STYLE_COOL,
    STYLE_WARM,
    STYLE_HOT,
    STYLE_HOTTEST,
    STYLE_SELECTED,
    STYLE_COUNT,
};

/* Keys that are not characters. */
enum {
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 27,
    PRESS_UP = 256,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_BACKSPACE,
    PRESS_HELP,
    PRESS_QUIT,   /* Ctrl-C, or the terminal has gone */
    PRESS_REDRAW, /* the size has changed, the key means nothing, or none has come */
};

struct terminal;

/* True if standard output is a terminal that can move its cursor, and there is a keyboard. */
bool terminal_is_usable(void);

MUST_USE struct error *terminal_open(struct terminal **terminal);
void terminal_close(struct terminal *terminal);

/* For a program that is about to die: leaves the terminal as it was found, if it is open. */
void terminal_restore(void);

int terminal_width(const struct terminal *terminal);
int terminal_height(const struct terminal *terminal);
void terminal_clear(struct terminal *terminal);

/* Says that something else has written to the screen, which is then drawn afresh. Thread-safe. */
void terminal_note_other_output(void);

/* Shows what was drawn and waits for a key. */
int terminal_read_key(struct terminal *terminal);

/* From now on it gives PRESS_REDRAW if no key has come by then; -1 is for ever. The descriptor can be polled.
 */
void terminal_wait_at_most(struct terminal *terminal, int milliseconds);
int terminal_descriptor(const struct terminal *terminal);

/*
 * Asks for a line, and changes ANSWER only when one is entered. False if the user gives up. NEXT_KEY draws
 * all, with terminal_draw_prompt(), and reads a key.
 */
bool terminal_ask(const char *question, struct text *answer,
                  int (*next_key)(void *context, const char *question, const char *answer), void *context);
void terminal_draw_prompt(struct terminal *terminal, const char *question, const char *answer);

/* Writes one row from left to right. What does not fit is dropped. */
struct pen {
    struct terminal *terminal;
    int row, column;
    int skip;      /* so many columns more are dropped first */
    int end;       /* the column before which it stops, if not 0 */
    bool selected; /* all is written in STYLE_SELECTED */
};

/* Starts ROW by filling it in the style BACKGROUND. */
struct pen pen_start(struct terminal *terminal, int row, enum style background);
void pen_write(struct pen *pen, enum style style, const char *string);

/* Writes TEXT and empties it. */
void pen_flush(struct pen *pen, enum style style, struct text *text);

/* Writes UNICODE, or ASCII if the locale cannot show that. */
void pen_glyph(struct pen *pen, enum style style, const char *unicode, const char *ascii);

/* Writes a bar of WIDTH cells, filled to FRACTION, in the colour of that much heat. */
void pen_bar(struct pen *pen, double fraction, int width);

/* Moves right, to COLUMN or else by GAP. */
void pen_advance(struct pen *pen, int column, int gap);

/* The style for FRACTION of the greatest heat in view. */
enum style heat_style(double fraction);

struct list_cursor {
    size_t top, index; /* the first row in view, and the selected one */
};

/* Acts on a key that moves through COUNT rows with HEIGHT in view. False if KEY is another. */
bool cursor_move(struct list_cursor *cursor, int key, size_t count, size_t height);

/* Scrolls as little as will bring the selected row into view and keep the view full. */
void cursor_reveal(struct list_cursor *cursor, size_t count, size_t height);

/* Selects INDEX, and centres it unless it is in view already. */
void cursor_go_to(struct list_cursor *cursor, size_t index, size_t height);
