/* Decodes the pieces of an index again, and keeps those that were used last. */
#pragma once

#include "session/trace_reader.h"
#include "view/level_tree.h"
#include "view/piece.h"

/* Offsets count the instructions of the piece. */
struct replayed_run {
    uint32_t offset;
    uint32_t gaps;                /* in the piece so far */
    const struct gap_reason *gap; /* just before it, or NULL */
    uint64_t time;
    const struct task *task;
};

struct replayed_piece {
    const struct trace_piece *piece;
    flow_steps steps;
    VEC(uint32_t) offsets; /* of those */
    struct level_tree levels;
    VEC(struct replayed_run) runs;
    uint64_t last_use;
};

struct replayer {
    struct trace_reader reader;
    struct level_follower follower;
    struct block_set ran; /* not used */
    VEC(struct replayed_piece *) kept;
    size_t kept_size;
    uint64_t uses;
    bool has_failed; /* the trace was not as the index has it, so nothing that came of this may be shown */
};

/* QUERY is that of the index. REPLAYER must be closed even if this fails. */
MUST_USE struct error *replayer_open(struct replayer *replayer, const struct session *session,
                                     const struct query *query);
void replayer_close(struct replayer *replayer);

/* The result lasts until the next call. */
const struct replayed_piece *replay(struct replayer *replayer, const struct trace_piece *piece);
