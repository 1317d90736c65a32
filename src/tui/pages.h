/* What every browser shows besides its own rows: hints at keys, and the pages of help and of warnings. */
#pragma once

#include "base/warnings.h"
#include "tui/terminal.h"

/* A list of these ends with a zeroed one. */
struct key_help {
    const char *keys, *meaning;
};

struct page_host {
    struct terminal *terminal;
    int (*read_key)(void *context); /* like terminal_read_key() */
    void *context;
};

/* These stay until a key other than those that scroll. */
void show_keys(struct page_host host, const struct key_help *keys);
void show_warnings(struct page_host host, struct warnings *warnings);

/* Fills the last row. */
void draw_key_hints(struct terminal *terminal, const struct key_help *keys);

/* Says at the right end of ROW how many warnings there are, if any. */
void draw_warning_count(struct terminal *terminal, int row, struct warnings *warnings);
