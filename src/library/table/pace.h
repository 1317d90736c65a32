/*
 * Holds back a reader that takes batches faster than its other threads are done with them. pyarrow's dataset
 * scanner, through which DuckDB reads a stream, would otherwise heap up most of a table in memory.
 */
#pragma once

#include "library/table/arrow.h"

struct pace;

struct pace *pace_create(void);

/* It lasts until the batches that it watches are released too. */
void pace_release(struct pace *pace);

/* BATCH counts as held until it is released, on any thread. Its private data must be free for that. */
void pace_watch(struct pace *pace, struct ArrowArray *batch);

/*
 * Waits while many batches are held, if the last one was released by another thread. A reader that then goes
 * on keeping them all loses a second each time that their number doubles.
 */
void pace_wait(struct pace *pace);
