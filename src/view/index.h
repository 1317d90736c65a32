/* Reads a trace in the background and cuts it into pieces, which can be used as soon as each is done. */
#pragma once

#include "session/trace_reader.h"
#include "view/piece.h"

struct trace_index;

/*
 * QUERY is as for trace_reader_open(), and has checkpoints. If END is not 0, the work ends once the thread
 * with the key THREAD has run that many instructions. It then has the number 0, and all others 1.
 */
MUST_USE struct error *index_start(const struct session *session, const struct query *query, uint64_t thread,
                                   uint64_t end, struct trace_index **index);

/* Stops the work, and returns why the recording ended early. Pieces last until then. INDEX may be NULL. */
MUST_USE struct error *index_finish(struct trace_index *index);

struct index_news {
    VEC(const struct trace_piece *) pieces;
    seen_blocks blocks;
    uint64_t tick; /* as in answers/clock_step.h, or 0 if that is not known yet */
    double progress;
    bool is_done;
};

/* Replaces NEWS with what has been done since the last time. */
void index_take_news(struct trace_index *index, struct index_news *news);
