#include "tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS 1
#include <curses.h>

struct terminal {
    SCREEN *screen;
    FILE *keyboard; /* not standard input, which may be the recording */
    bool unicode;
    int patience; /* in milliseconds, or -1 */
    attr_t styles[STYLE_COUNT];
};

static const struct {
    short basic, rich; /* the colour among 8 and among 256, fit for light and dark backgrounds; or -1 */
    attr_t with_color, without_color;
} palette[STYLE_COUNT] = {
    [STYLE_PLAIN] = {-1, -1},
    [STYLE_DIM] = {-1, 244},
    [STYLE_STRONG] = {-1, -1, A_BOLD, A_BOLD},
    [STYLE_BAR] = {-1, -1, A_REVERSE, A_REVERSE},
    [STYLE_SOURCE] = {COLOR_GREEN, 71, A_NORMAL, A_DIM},
    [STYLE_ADDRESS] = {COLOR_MAGENTA, 134},
    [STYLE_LINK] = {COLOR_CYAN, 32, A_BOLD, A_UNDERLINE},
    [STYLE_INLINED] = {COLOR_CYAN, 37, A_NORMAL, A_DIM},
    [STYLE_ARROW] = {COLOR_CYAN, 39, A_BOLD, A_BOLD},
    [STYLE_COOL] = {-1, -1},
    [STYLE_WARM] = {COLOR_YELLOW, 136},
    [STYLE_HOT] = {COLOR_RED, 208, A_NORMAL, A_BOLD},
    [STYLE_HOTTEST] = {COLOR_RED, 196, A_BOLD, A_BOLD},
    [STYLE_SELECTED] = {COLOR_WHITE, 231, A_BOLD, A_REVERSE},
};

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

bool terminal_is_usable(void)
{
    const char *type = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !type || !*type || strcmp(type, "dumb") == 0)
        return false;
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    close(fd);
    return true;
}

static void make_styles(struct terminal *terminal)
{
    bool color = !is_set("NO_COLOR") && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int style = 0; style < STYLE_COUNT; style++) {
        terminal->styles[style] = palette[style].without_color;
        if (!color)
            continue;
        bool rich = COLORS >= 256;
        int background = style != STYLE_SELECTED ? -1 : rich ? 24 : COLOR_BLUE;
        init_pair((short)(style + 1), (short)(rich ? palette[style].rich : palette[style].basic),
                  (short)background);
        terminal->styles[style] = palette[style].with_color | (attr_t)COLOR_PAIR(style + 1);
    }
}

static volatile sig_atomic_t is_open;

void terminal_restore(void)
{
    if (is_open)
        endwin();
    is_open = false;
}

/* ncurses itself calls endwin() in a handler. */
static void end_by_signal(int number)
{
    terminal_restore();
    raise(number);
}

static void restore_on_signals(void)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t fatal;
    sigfillset(&fatal);
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        sigdelset(&fatal, harmless[i]);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigismember(&fatal, number) == 1 && sigaction(number, NULL, &now) == 0 &&
            now.sa_handler == SIG_DFL)
            sigaction(number, &(struct sigaction){.sa_handler = end_by_signal, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
    is_open = true;
}

struct error *terminal_open(struct terminal **terminal)
{
    FILE *keyboard = fopen("/dev/tty", "re");
    if (!keyboard)
        return error_errno(errno, "cannot open /dev/tty");
    setlocale(LC_CTYPE, "");
    SCREEN *screen = newterm(NULL, stdout, keyboard);
    if (!screen) {
        fclose(keyboard);
        return error_advise(error_new(ERROR_SYSTEM, "the terminal type in $TERM is not known here"),
                            "set it to xterm, or use --stdio");
    }
    *terminal = xmalloc(sizeof(**terminal));
    **terminal = (struct terminal){screen, keyboard, strcmp(nl_langinfo(CODESET), "UTF-8") == 0, -1};
    restore_on_signals();
    raw();
    noecho();
    keypad(stdscr, true);
    set_escdelay(25);
    curs_set(0);
    make_styles(*terminal);
    return NULL;
}

void terminal_close(struct terminal *terminal)
{
    terminal_restore();
    delscreen(terminal->screen);
    fclose(terminal->keyboard);
    free(terminal);
}

int terminal_width(UNUSED const struct terminal *terminal)
{
    return getmaxx(stdscr);
}

int terminal_height(UNUSED const struct terminal *terminal)
{
    return getmaxy(stdscr);
}

void terminal_clear(UNUSED struct terminal *terminal)
{
    erase();
}

/*
 * Escape has been read. If it began a sequence that the terminal's description lacks, reads the rest, so that
 * it is not taken for several keys. Home and End are the ones that descriptions often have wrong.
 */
static int read_after_escape(const struct terminal *terminal)
{
    nodelay(stdscr, true);
    int key = PRESS_ESCAPE, next = getch();
    if (next == '[' || next == 'O') {
        int first = getch(), length = 1;
        for (next = first; next >= ' ' && next < '@'; length++)
            next = getch();
        int name = next == '~' && length == 2 ? first : next;
        key = name == 'H' || name == '1' ? PRESS_HOME : name == 'F' || name == '4' ? PRESS_END : PRESS_REDRAW;
    } else if (next != ERR) {
        ungetch(next);
    }
    timeout(terminal->patience);
    return key;
}

static _Atomic(bool) scribbled;

void terminal_note_other_output(void)
{
    scribbled = true;
}

void terminal_wait_at_most(struct terminal *terminal, int milliseconds)
{
    timeout(terminal->patience = milliseconds);
}

int terminal_descriptor(const struct terminal *terminal)
{
    return fileno(terminal->keyboard);
}

static bool has_hung_up(const struct terminal *terminal)
{
    struct pollfd keyboard = {fileno(terminal->keyboard)};
    return poll(&keyboard, 1, 0) > 0;
}

int terminal_read_key(struct terminal *terminal)
{
    static const int keys[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_ENTER, PRESS_ENTER}, {'\r', PRESS_ENTER},        {KEY_BACKSPACE, PRESS_BACKSPACE},
        {'\b', PRESS_BACKSPACE},  {127, PRESS_BACKSPACE},     {KEY_F(1), PRESS_HELP},
        {'C' - '@', PRESS_QUIT},
    };
    if (atomic_exchange(&scribbled, false))
        clearok(curscr, true);
    errno = 0;
    int key = getch();
    if (key == ERR)
        return errno == EINTR || (terminal->patience >= 0 && !has_hung_up(terminal)) ? PRESS_REDRAW
                                                                                     : PRESS_QUIT;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    if (key == PRESS_ESCAPE)
        return read_after_escape(terminal);
    if (key == 'Z' - '@')
        kill(0, SIGTSTP); /* as the terminal itself does outside raw mode */
    if (key == 'L' - '@')
        clearok(curscr, true);
    return key < 256 ? key : PRESS_REDRAW;
}

void terminal_draw_prompt(struct terminal *terminal, const char *question, const char *answer)
{
    struct pen pen = pen_start(terminal, terminal_height(terminal) - 1, STYLE_PLAIN);
    pen_write(&pen, STYLE_STRONG, question);
    pen_write(&pen, STYLE_PLAIN, answer);
    pen_write(&pen, STYLE_BAR, " ");
}

bool terminal_ask(const char *question, struct text *answer,
                  int (*next_key)(void *context, const char *question, const char *answer), void *context)
{
    CLEANUP(text_free) struct text typed = {0};
    for (int key; (key = next_key(context, question, text_string(&typed))) != PRESS_ENTER;) {
        if (key == PRESS_ESCAPE || key == PRESS_QUIT)
            return false;
        if (key == PRESS_BACKSPACE)
            while (typed.size && ((uint8_t)typed.data[--typed.size] & 0xc0) == 0x80)
                continue;
        else if (key >= ' ' && key < 256)
            text_add_char(&typed, (char)key);
    }
    if (!typed.size)
        return false;
    answer->size = 0;
    text_add(answer, typed.data, typed.size);
    return true;
}

struct pen pen_start(struct terminal *terminal, int row, enum style background)
{
    attrset((int)terminal->styles[background]);
    mvhline(row, 0, ' ', terminal_width(terminal));
    return (struct pen){.terminal = terminal, .row = row, .selected = background == STYLE_SELECTED};
}

void pen_write(struct pen *pen, enum style style, const char *string)
{
    attrset((int)pen->terminal->styles[pen->selected ? STYLE_SELECTED : style]);
    int limit = pen->end ? pen->end : terminal_width(pen->terminal);
    for (size_t left = strlen(string); left && pen->column < limit;) {
        wchar_t character;
        size_t length = mbrtowc(&character, string, left, &(mbstate_t){0});
        int width = length <= left ? wcwidth(character) : -1;
        if (width < 0) {
            character = L'?';
            width = 1;
            length = length <= left ? length : 1;
        }
        string += length;
        left -= length;
        if (pen->skip > 0) {
            pen->skip -= width;
            continue;
        }
        if (pen->column + width <= limit)
            mvaddnwstr(pen->row, pen->column, &character, 1);
        pen->column += width;
    }
}

void pen_flush(struct pen *pen, enum style style, struct text *text)
{
    pen_write(pen, style, text_string(text));
    text->size = 0;
}

void pen_glyph(struct pen *pen, enum style style, const char *unicode, const char *ascii)
{
    pen_write(pen, style, pen->terminal->unicode ? unicode : ascii);
}

void pen_bar(struct pen *pen, double fraction, int width)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int filled = fraction > 0 ? MAX((int)(fraction * width * 8 + 0.5), 1) : 0;
    enum style style = heat_style(fraction);
    for (int i = 0; i < width; i++, filled -= 8) {
        int part = MIN(MAX(filled, 0), 8);
        pen_glyph(pen, style == STYLE_COOL ? STYLE_DIM : style, eighths[part], part >= 4 ? "#" : " ");
    }
}

void pen_advance(struct pen *pen, int column, int gap)
{
    pen->column = MAX(column, pen->column + gap);
}

enum style heat_style(double fraction)
{
    return fraction >= 0.75   ? STYLE_HOTTEST
           : fraction >= 0.35 ? STYLE_HOT
           : fraction >= 0.1  ? STYLE_WARM
                              : STYLE_COOL;
}

bool cursor_move(struct list_cursor *cursor, int key, size_t count, size_t height)
{
    size_t step = key == PRESS_UP || key == PRESS_DOWN    ? 1
                  : key == PRESS_HOME || key == PRESS_END ? count
                                                          : height;
    if (key == PRESS_UP || key == PRESS_PAGE_UP || key == PRESS_HOME) {
        cursor->index -= MIN(step, cursor->index);
        cursor->top -= key == PRESS_UP ? 0 : MIN(step, cursor->top);
    } else if (key == PRESS_DOWN || key == PRESS_PAGE_DOWN || key == ' ' || key == PRESS_END) {
        cursor->index = MIN(cursor->index + step, count - 1);
        cursor->top += key == PRESS_DOWN ? 0 : step;
    } else {
        return false;
    }
    return true;
}

void cursor_reveal(struct list_cursor *cursor, size_t count, size_t height)
{
    cursor->top = MIN(cursor->top, MIN(cursor->index, count - MIN(height, count)));
    if (cursor->index >= cursor->top + height)
        cursor->top = cursor->index + 1 - height;
}

void cursor_go_to(struct list_cursor *cursor, size_t index, size_t height)
{
    cursor->index = index;
    if (index < cursor->top || index >= cursor->top + height)
        cursor->top = index - MIN(index, height / 2);
}
