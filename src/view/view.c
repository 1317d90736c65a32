#include "view/viewer.h"

#include "base/clock.h"

#include <unistd.h>

/* In milliseconds. */
enum {
    WAIT_FOR_NEWS = 5,
    BETWEEN_FRAMES = 100,
    BEFORE_PROGRESS = 300,
};

static const struct key_help all_keys[] = {
    {"Up Down PgUp PgDn", "Move; also k, j and Space"},
    {"Right Left Enter", "Unfold callees and then instructions; fold; do either"},
    {"s S", "Step into, forwards or backwards"},
    {"n N", "Step over"},
    {"o O", "Step out"},
    {"] [", "Step over, to the next or previous source line"},
    {"i I", "Go to this instruction's next or previous execution"},
    {"l L", "The same for this line, in this function"},
    {"f F", "The same for this function"},
    {"c", "Go to this call's longest callee"},
    {"/", "Search for a function, for FILE:LINE or for 0xADDRESS"},
    {". ,", "Search again, forwards or backwards"},
    {":", "Go to an instruction's number, to 50% or to 1000.25 s"},
    {"g G", "Go to the start or the end; also Home and End"},
    {"t T", "Go to the same time in the next or previous thread"},
    {"u", "Go back to where the last jump began"},
    {"a", "Annotate this call"},
    {"w", "Show the warnings"},
    {"? h F1", "Show this help"},
    {"q Ctrl-C", "Quit"},
    {0},
};

/* A return to a caller that had not been seen gives a section a new top row. */
static void follow_top_row(struct viewer *viewer)
{
    struct call_outline *outline = viewer_outline(viewer);
    if (!viewer->is_in_use) {
        outline->folds.count = 0;
        viewer->at.row = section_row(outline->thread, outline->thread->first);
        viewer_move(viewer, PRESS_RIGHT);
    }
    const struct tree_row top = section_row(outline->thread, viewer->at.row.number);
    if (!rows_are_equal(top, viewer->at.row) && !outline_fold(outline, row_call(outline, top)))
        outline_reveal(outline, viewer->at.row);
}

static void take_news(struct viewer *viewer)
{
    struct history *history = &viewer->history;
    if (history->news.is_done)
        return;
    history_update(history);
    vec_for_each (thread, &history->threads) {
        size_t index = (size_t)(thread - history->threads.items);
        vec_reach(&viewer->outlines, index);
        viewer->outlines.items[index].thread = *thread;
        outline_update(&viewer->outlines.items[index]);
    }
    if (viewer->outlines.count && viewer_thread(viewer))
        follow_top_row(viewer);
}

static int await_key(struct viewer *viewer, int milliseconds)
{
    terminal_wait_at_most(viewer->terminal, milliseconds);
    return terminal_read_key(viewer->terminal);
}

static bool has_failed(struct viewer *viewer)
{
    const struct recording *recording = viewer->history.session->setup.recording;
    if (!viewer->error)
        viewer->error = recording_change_error(recording);
    if (!viewer->error && viewer->history.replayer.has_failed)
        viewer->error = error_advise(error_new(ERROR_UNSUPPORTED,
                                               "%s: this part of the trace cannot be decoded by itself",
                                               recording_name(recording)),
                                     "'retread script' reads it in order");
    return viewer->error;
}

static int take_early_key(struct viewer *viewer)
{
    int *keys = viewer->early_keys.items, key = keys[0];
    memmove(keys, keys + 1, --viewer->early_keys.count * sizeof(*keys));
    return key;
}

/* Shows what was drawn. While the index grows, it gives PRESS_REDRAW now and then. */
static int read_key(void *context)
{
    struct viewer *viewer = context;
    const struct index_news *news = &viewer->history.news;
    int key = PRESS_REDRAW, waited = 0;
    while (!has_failed(viewer)) {
        if (key != PRESS_REDRAW || (waited && (news->is_done || waited >= BETWEEN_FRAMES)))
            return key;
        key = viewer->early_keys.count ? take_early_key(viewer)
                                       : await_key(viewer, news->is_done ? -1 : WAIT_FOR_NEWS);
        waited += WAIT_FOR_NEWS;
        take_news(viewer);
    }
    return PRESS_QUIT;
}

static int draw_and_read_key(void *context, const char *question, const char *answer)
{
    struct viewer *viewer = context;
    viewer_draw(viewer);
    terminal_draw_prompt(viewer->terminal, question, answer);
    return read_key(viewer);
}

bool viewer_ask(struct viewer *viewer, const char *question, struct text *answer)
{
    return terminal_ask(question, answer, draw_and_read_key, viewer);
}

static bool report_progress(void *context, double fraction)
{
    struct viewer *viewer = context;
    uint64_t now = coarse_time_ns();
    if (now < viewer->next_report)
        return false;
    viewer->next_report = now + (uint64_t)BETWEEN_FRAMES * NSEC_PER_MS;
    text_printf(&viewer->message, "%s: %.0f%%; Escape stops it", viewer->activity, 100 * fraction);
    viewer_draw_status(viewer);
    viewer->message.size = 0;
    bool stops = has_failed(viewer);
    for (int key; !stops && (key = await_key(viewer, 0)) != PRESS_REDRAW;) {
        stops = key == PRESS_ESCAPE || key == PRESS_QUIT || key == 'q';
        if (key != PRESS_ESCAPE)
            vec_push(&viewer->early_keys, key);
    }
    if (stops)
        text_add_string(&viewer->message, "Stopped");
    return stops;
}

struct patience viewer_patience(struct viewer *viewer, const char *activity)
{
    viewer->activity = activity;
    viewer->next_report = coarse_time_ns() + (uint64_t)BEFORE_PROGRESS * NSEC_PER_MS;
    return (struct patience){report_progress, viewer};
}

/* Waits for the start of the first thread. False if the user does not, or if nothing ran. */
static bool await_start(struct viewer *viewer)
{
    const struct history *history = &viewer->history;
    for (unsigned waited = 0;; waited += WAIT_FOR_NEWS) {
        take_news(viewer);
        if (history->threads.count && history->threads.items[0])
            return true;
        if (history->news.is_done) {
            viewer->error = error_advise(error_new(ERROR_USAGE, "%s: there is no instruction to show",
                                                   recording_name(history->session->setup.recording)),
                                         "'retread check' tells what the trace holds");
            return false;
        }
        if (waited < BEFORE_PROGRESS) {
            usleep(WAIT_FOR_NEWS * 1000);
            continue;
        }
        struct pen pen = pen_start(viewer->terminal, 0, STYLE_PLAIN);
        text_printf(&viewer->scratch, " Reading: %.0f%%", 100 * history->news.progress);
        pen_flush(&pen, STYLE_PLAIN, &viewer->scratch);
        int key = await_key(viewer, WAIT_FOR_NEWS);
        if (key == 'q' || key == PRESS_QUIT)
            return false;
    }
}

static void take_keys(struct viewer *viewer)
{
    while (!viewer->error) {
        viewer_draw(viewer);
        int key = read_key(viewer);
        if (key == 'q' || key == PRESS_QUIT)
            break;
        if (key == PRESS_REDRAW)
            continue;
        viewer->is_in_use = true;
        viewer->message.size = 0;
        const struct page_host host = {viewer->terminal, read_key, viewer};
        if (key == '?' || key == 'h' || key == PRESS_HELP)
            show_keys(host, all_keys);
        else if (key == 'w')
            show_warnings(host, viewer->history.session->setup.warnings);
        else if (key == 'a')
            viewer_annotate(viewer);
        else
            viewer_move(viewer, key);
    }
}

struct error *view_trace(const struct viewer_setup *setup, bool *has_shown)
{
    struct viewer viewer = {setup};
    viewer.error = history_open(&viewer.history, setup->session, setup->query);
    if (!viewer.error && !terminal_is_usable())
        viewer.error = error_advise(error_new(ERROR_USAGE, "view needs a terminal"),
                                    "'retread script --call-trace' and --insn-trace print a trace as text");
    if (!viewer.error && !(viewer.error = terminal_open(&viewer.terminal))) {
        viewer.disassembler = disassembler_create(setup->listing.syntax, setup->session->setup.warnings);
        if ((*has_shown = await_start(&viewer)))
            take_keys(&viewer);
        disassembler_destroy(viewer.disassembler);
        if (viewer.terminal)
            terminal_close(viewer.terminal);
    }
    vec_for_each (outline, &viewer.outlines)
        vec_free(&outline->folds);
    vec_free(&viewer.outlines);
    vec_free(&viewer.rows);
    vec_free(&viewer.trail);
    vec_free(&viewer.early_keys);
    vec_free(&viewer.functions);
    text_free(&viewer.pattern);
    text_free(&viewer.message);
    text_free(&viewer.scratch);
    return error_first(history_close(&viewer.history), viewer.error);
}
