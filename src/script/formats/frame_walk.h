/* Renders a call chain function by function, keeping what each frame gave in the printer's cache. */
#pragma once

#include "script/frames.h"

/* Appends whatever stands for FUNCTION. */
typedef void function_renderer(void *context, const struct line *line, const struct function_frame *function,
                               struct text *out);

/*
 * Renders LINE's call chain from the innermost function on, up to any that --stop-bt names. A sample
 * without one has its own address as the only frame.
 */
void walk_frames(const struct line *line, function_renderer *render, void *context, struct text *out);
