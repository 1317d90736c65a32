/* Finds the rule for unwinding at a place in an image, in whichever table has it. Thread-safe. */
#pragma once

#include "debuginfo/frame_rule.h"
#include "image/image.h"

/* False if no table covers POSITION. */
bool unwind_tables_find(struct image *image, uint64_t position, struct frame_rule *rule);

/*
 * Sets *PAD to the position at which an exception lands that passes the call at POSITION, or to 0 if it does
 * not stop there. False if the function has no table of handlers.
 */
bool unwind_tables_landing_pad(struct image *image, uint64_t position, uint64_t *pad);
