/* A named range of an image. Immutable but for its name, which is worked out on first use. Thread-safe. */
#pragma once

#include "base/text.h"

#include <stdatomic.h>

enum symbol_flag {
    SYMBOL_DEMANGLE = 1 << 0, /* the name is to be demangled */
    SYMBOL_PLT = 1 << 1,      /* a stub: "@plt" follows the name */
    SYMBOL_FUNCTION = 1 << 2, /* known to be code, not data or a label */
    SYMBOL_THUMB = 1 << 3,    /* its ELF value had the Thumb bit */
    SYMBOL_IFUNC = 1 << 4,    /* it or an alias is the resolver of an indirect function */
    SYMBOL_DATA = 1 << 5,     /* a marker of data among Arm code */
    SYMBOL_UNSIZED = 1 << 6,  /* it had no size, and was made to run up to the next */
    SYMBOL_NAMELESS = 1 << 7, /* known only from .eh_frame, and called like "gzip+0x4290" */
};

struct symbol {
    uint64_t start, size; /* as positions in the image: see image.h */
    const char *raw_name; /* as the file has it */

    /* Private: use the functions below. */
    _Atomic(const char *) name;
    _Atomic(uint32_t) name_info; /* twice the length, plus one if the name needs escaping */

    uint8_t binding; /* STB_* */
    uint8_t flags;   /* enum symbol_flag */
};

const char *symbol_make_name(const struct symbol *symbol);

/* The name as perf prints it. It lives as long as the image store. */
static inline const char *symbol_name(const struct symbol *symbol)
{
    const char *name = atomic_load_explicit(&symbol->name, memory_order_acquire);
    return LIKELY(name) ? name : symbol_make_name(symbol);
}

static inline size_t symbol_name_length(const struct symbol *symbol)
{
    symbol_name(symbol);
    return atomic_load_explicit(&symbol->name_info, memory_order_relaxed) / 2;
}

/* The same as text_add_name(OUT, symbol_name(SYMBOL), 0), at the cost of a copy. */
static inline void text_add_symbol(struct text *out, const struct symbol *symbol)
{
    const char *name = symbol_name(symbol);
    uint32_t info = atomic_load_explicit(&symbol->name_info, memory_order_relaxed);
    if (UNLIKELY(info & 1))
        text_add_escaped(out, name, info / 2);
    else
        text_add(out, name, info / 2);
}

/* Adds " <SYMBOL+0xOFFSET>", as objdump names the target of a branch. */
static inline void text_add_target(struct text *out, const struct symbol *symbol, uint64_t offset)
{
    text_add_string(out, " <");
    text_add_symbol(out, symbol);
    if (offset) {
        text_add_string(out, "+0x");
        text_add_hex(out, offset, 0);
    }
    text_add_char(out, '>');
}

/* True of a PLT's stubs, and of its head, through which they go to be bound. */
static inline bool symbol_is_stub(const struct symbol *symbol)
{
    return (symbol->flags & SYMBOL_PLT) || !strcmp(symbol->raw_name, ".plt");
}

/* Frees the name that symbol_name() may have made. */
void symbol_release(struct symbol *symbol);
