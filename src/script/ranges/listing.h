/* The text that the range view has for a block, made once and kept with the block. */
#pragma once

#include "debuginfo/lines.h"
#include "script/ranges/ranges.h"

/* Four pieces of text, one after another in `text`. */
struct range_listing {
    uint32_t code_start;   /* after the label of the first instruction */
    uint32_t place_start;  /* after the instructions; the symbol of the last one follows */
    uint32_t source_start; /* after that symbol; the source line follows, or else the file with the code */
    uint32_t size;
    bool starts_symbol;
    struct source_line source; /* of the last instruction; the path is NULL if it is not known */
    char text[];
};

/* Set the first two fields, and zero the rest. */
struct range_lister {
    const struct range_options *options;
    struct disassembler *disassembler;
    struct text scratch;
    struct arena arena; /* holds the listings */
};

const struct range_listing *lister_make(struct range_lister *lister, const struct block *block);

static inline const struct range_listing *listing_of(struct range_lister *lister, const struct block *block)
{
    const struct range_listing *listing = block_cached(block);
    return LIKELY(listing) ? listing : lister_make(lister, block);
}
