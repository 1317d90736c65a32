/* Merges the streams of a trace with each other, in order of time. */
#pragma once

#include "session/cursor.h"

struct merge;

/* Sets the decoding's stream_count, and decodes nothing yet. All arguments outlive the merge. */
struct merge *merge_create(struct decoding *decoding, const struct query *query, struct batch_store *batches);
void merge_destroy(struct merge *merge);

/* The order before which items precede RECORD. */
uint64_t merge_record_order(const struct merge *merge, const struct record *record);

/* Sets ENTRY to the next items of one stream. False if there are none with an order up to LAST. */
bool merge_next(struct merge *merge, uint64_t last, struct cursor_entry *entry);

/* Goes back to the start. */
void merge_restart(struct merge *merge);

/* At the start: moves each stream on to somewhere before POSITION, as far as the checkpoints allow. */
void merge_approach(struct merge *merge, const struct position *position);

/* At the start: ends all streams but that of CUT, and moves that as near to it as the checkpoints allow. */
void merge_isolate(struct merge *merge, const struct position *cut);

/* True once about that FRACTION of the streams has been given out. */
bool merge_has_given(const struct merge *merge, double fraction);
