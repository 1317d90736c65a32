/* The text that the range view has for a block, made once. */
#pragma once

#include "debuginfo/lines.h"
#include "lines/step_texts.h"
#include "script/ranges/ranges.h"

/* Four pieces of text, one after another in `text`. */
struct range_listing {
    struct step_text key;
    uint32_t code_start;   /* after the label of the first instruction */
    uint32_t place_start;  /* after the instructions; the symbol of the last one follows */
    uint32_t source_start; /* after that symbol; the source line follows, or else the file with the code */
    uint32_t size;
    bool starts_symbol;
    struct source_line source; /* of the last instruction; the path is NULL if it is not known */
    char text[];
};

struct range_lister {
    const struct range_options *options;
    struct disassembler *disassembler;
};

/* Its context is a struct range_lister. */
step_renderer render_listing;
