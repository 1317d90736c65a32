/* The call chain of a sample: from the kernel's list, from the LBR call stack, or by unwinding. */
#pragma once

#include "script/place.h"
#include "script/printer.h"

/* Replaces the printer's `frames` with those of LINE, innermost first. */
void frames_collect(const struct line *line);

/* A function that a frame is in. */
struct function_frame {
    struct place place;
    const char *name;          /* NULL if it is not known */
    bool inlined;              /* the name is from the debug data, and is not the symbol's */
    struct source_line source; /* the path is NULL unless inline frames were found */
};

enum {
    FRAME_MAX_FUNCTIONS = 128
};

/* Stores the functions of FRAME, innermost first, and returns how many: one, unless it is `with_inlines`. */
size_t frame_functions(const struct plan *plan, const struct task *task, const struct frame *frame,
                       struct function_frame functions[static FRAME_MAX_FUNCTIONS]);
