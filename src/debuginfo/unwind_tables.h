/* Finds the rule for unwinding at a place in an image, in whichever table has it. Thread-safe. */
#pragma once

#include "debuginfo/frame_rule.h"
#include "image/image.h"

/* False if no table covers POSITION. */
bool unwind_tables_find(struct image *image, uint64_t position, struct frame_rule *rule);
