/* What the parts of the viewer share. */
#pragma once

#include "tui/pages.h"
#include "view/search.h"
#include "view/tree.h"
#include "view/view.h"

/* A row, and where it is. */
struct viewer_place {
    size_t thread;
    struct tree_row row;
};

struct viewer {
    const struct viewer_setup *setup;
    struct history history;
    struct terminal *terminal;
    struct disassembler *disassembler;
    VEC(struct call_outline) outlines; /* by thread */

    bool is_in_use; /* a key has been pressed */
    struct viewer_place at;
    size_t line;                    /* of the screen's part of the tree, on which that is */
    VEC(struct tree_row) rows;      /* on the screen */
    VEC(struct viewer_place) trail; /* from which the user has jumped */
    struct text pattern;
    block_bits functions;   /* that it names */
    size_t functions_tried; /* for those */
    struct text message, scratch;

    const char *activity; /* of long work */
    uint64_t next_report; /* on that */
    VEC(int) early_keys;  /* that were pressed meanwhile */
    struct error *error;  /* ends the viewer */
};

static inline struct call_outline *viewer_outline(const struct viewer *viewer)
{
    return &viewer->outlines.items[viewer->at.thread];
}

static inline const struct thread_history *viewer_thread(const struct viewer *viewer)
{
    return viewer_outline(viewer)->thread;
}

/* Like terminal_ask(). */
bool viewer_ask(struct viewer *viewer, const char *question, struct text *answer);

/* For work that shows its ACTIVITY once it takes long, and that Escape ends. */
struct patience viewer_patience(struct viewer *viewer, const char *activity);

/* How many rows of the tree fit the screen. */
size_t viewer_tree_height(const struct viewer *viewer);
void viewer_draw(struct viewer *viewer);
void viewer_draw_status(struct viewer *viewer);

int timeline_rows(const struct viewer *viewer);
void timeline_draw(struct viewer *viewer, int line);

/* The instruction that the selected row stands for; of a call, the first of its function. */
uint64_t viewer_instruction(const struct viewer *viewer);

/* Acts on any key that moves or folds. */
void viewer_move(struct viewer *viewer, int key);

/* Shows the code of the selected call with its counts, until the user leaves that. */
void viewer_annotate(struct viewer *viewer);
