/* A growing buffer of output, with number formatting much faster than printf's. A zeroed one is empty. */
#pragma once

#include "base/util.h"

#include <stdarg.h>
#include <string.h>

struct text {
    char *data;
    size_t size, capacity;
};

void text_grow(struct text *text, size_t extra);
void text_free(struct text *text);

/* Makes room for EXTRA more bytes and returns where they go. The caller then advances `size`. */
static inline char *text_reserve(struct text *text, size_t extra)
{
    if (UNLIKELY(extra >= text->capacity - text->size))
        text_grow(text, extra);
    return text->data + text->size;
}

static inline void text_add(struct text *text, const void *data, size_t size)
{
    if (size)
        memcpy(text_reserve(text, size), data, size);
    text->size += size;
}

static inline void text_add_char(struct text *text, char c)
{
    *text_reserve(text, 1) = c;
    text->size++;
}

static inline void text_add_string(struct text *text, const char *string)
{
    text_add(text, string, strlen(string));
}

/* Adds COUNT copies of C; nothing if COUNT is negative. */
static inline void text_fill(struct text *text, char c, ptrdiff_t count)
{
    if (count > 0) {
        memset(text_reserve(text, (size_t)count), c, (size_t)count);
        text->size += (size_t)count;
    }
}

/* Adds outside text with control characters (C0, DEL and C1) written as \xNN. */
void text_add_escaped(struct text *text, const char *data, size_t size);

/* The same for text such as source code, which keeps its tabs and newlines. */
void text_add_laid_out(struct text *text, const char *data, size_t size);

/* In what follows WIDTH is printf's: padding on the left if positive, on the right if negative. */

/* Adds a name from a recording or a program, escaped as by text_add_escaped(). */
void text_add_name(struct text *text, const char *name, int width);
void text_add_unsigned(struct text *text, uint64_t value, int width);
void text_add_signed(struct text *text, int64_t value, int width);
void text_add_hex(struct text *text, uint64_t value, int width);

/* Adds NUMBER as in "61,204". */
void text_add_with_commas(struct text *out, uint64_t number);

/* Add VALUE with leading zeros up to DIGITS. */
void text_add_zero_padded(struct text *text, uint64_t value, int digits);
void text_add_zero_padded_hex(struct text *text, uint64_t value, int digits);

PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(struct text *text, const char *format,
                                                        va_list arguments);

/* The contents, valid until the next change. */
static inline struct bytes text_bytes(const struct text *text)
{
    return (struct bytes){(const uint8_t *)text->data, text->size};
}

/* The contents as a terminated string, valid until the next change. */
const char *text_string(struct text *text);

/* The contents as a terminated string for the caller to free; leaves TEXT empty. */
char *text_take(struct text *text);
