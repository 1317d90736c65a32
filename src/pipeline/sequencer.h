/*
 * Writes texts that threads finish in any order, in the order of their numbers. A thread gets its own buffers
 * back, and mostly writes them itself, so the text never leaves that processor's cache.
 */
#pragma once

#include "base/output.h"

struct sequencer;

/* May change a TEXT just before it is written. It is called for one at a time, in order. */
typedef void text_mender(void *context, size_t number, unsigned thread, struct text *text);

/* OUTPUT may be NULL. Numbers count from zero, and none may be WINDOW or more ahead of an unwritten one. */
struct sequencer *sequencer_create(struct output *output, unsigned threads, size_t window, text_mender *mend,
                                   void *context);
void sequencer_destroy(struct sequencer *sequencer);

/* An empty buffer for THREAD to fill. Waits if too many of its texts are still to be written. */
struct text *sequencer_take(struct sequencer *sequencer, unsigned thread);

/* Gives TEXT back. Once this has returned for NUMBER and all before it, they have been written. */
void sequencer_put(struct sequencer *sequencer, size_t number, unsigned thread, struct text *text);

bool sequencer_has_failed(const struct sequencer *sequencer);
