/* retread view: a terminal browser for a trace of any length. docs/view.md describes it. */
#pragma once

#include "annotate/listing_view.h"
#include "session/cursor.h"

struct viewer_setup {
    const struct session *session;
    const struct query *query; /* gives the threads, and a filter that may have --call */
    struct listing_options listing;
    struct view_options look;
};

/* Runs until the user quits. HAS_SHOWN is set if the screen has, and so the warnings could be seen. */
MUST_USE struct error *view_trace(const struct viewer_setup *setup, bool *has_shown);
