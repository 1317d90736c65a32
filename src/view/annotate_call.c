/* Hands one call to annotate's browser. */
#include "view/viewer.h"

#include "annotate/browser/browser.h"
#include "profile/block_counts.h"

/* False if the user gives up. */
static bool count_call(struct viewer *viewer, struct history_call call, struct block_counts *counts)
{
    const struct thread_history *thread = viewer_thread(viewer);
    const struct patience patience = viewer_patience(viewer, "Counting");
    const struct task *task = history_at(thread, call.first).task;
    for (uint64_t number = call.first; number < call.end;) {
        const struct trace_piece *piece = thread->pieces.items[history_piece_of(thread, number)];
        const struct replayed_piece *replayed = replay(&viewer->history.replayer, piece);
        const uint64_t end = MIN(call.end, piece->first + piece->count);
        const size_t first = replayed_step_at(replayed, number - piece->first),
                     last = replayed_step_at(replayed, end - 1 - piece->first);
        block_counts_add(counts, task, replayed->steps.items + first, last + 1 - first);
        number = end;
        if (viewer->history.replayer.has_failed ||
            patience.has_run_out(patience.context,
                                 (double)(number - call.first) / (double)(call.end - call.first)))
            return false;
    }
    return true;
}

static void browse_profile(struct viewer *viewer, struct profile *profile, struct place callee)
{
    struct listing_options options = viewer->setup->listing;
    options.wants_lines = options.wants_source = true;
    CLEANUP(lister_free) struct lister lister;
    lister_init(&lister, profile, &options, viewer->history.session->setup.warnings);
    const struct function *first =
        callee.symbol ? hashmap_get(&profile->by_symbol, (uintptr_t)callee.symbol) : NULL;
    terminal_close(viewer->terminal);
    viewer->terminal = NULL;
    viewer->error = browse(&(struct browser_setup){&lister, .look = &viewer->setup->look, .first = first});
    if (!viewer->error)
        viewer->error = terminal_open(&viewer->terminal);
}

void viewer_annotate(struct viewer *viewer)
{
    const struct cursor *cursor = viewer->history.replayer.reader.cursor;
    const struct history_call call = row_call(viewer_outline(viewer), viewer->at.row);
    struct block_counts counts = {0};
    struct profile profile = {.traced = cursor_events(cursor)->instructions};
    if (count_call(viewer, call, &counts)) {
        for (const struct event *event; (event = cursor_event(cursor, profile.events.count));)
            vec_push(&profile.events, event);
        block_counts_spread(&counts, NULL, &profile);
        if (profile.functions.count)
            browse_profile(viewer, &profile, history_callee(viewer_thread(viewer), call, &(uint64_t){0}));
        else
            text_add_string(&viewer->message, "This call ran in no known function");
    }
    block_counts_free(&counts);
    profile_free(&profile);
}
