#include "base/text.h"

#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>

void text_grow(struct text *text, size_t extra)
{
    if (extra > SIZE_MAX / 4)
        out_of_memory();
    text->capacity = MAX(text->size + extra + 1, text->capacity * 2 + 128);
    text->data = xreallocarray(text->data, text->capacity, 1);
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

/*
 * Sets LENGTH to that of the character at NEXT, and says whether it is a control character. A C1 control is
 * one byte in the eight-bit encodings, and two in UTF-8.
 */
static bool is_control(const uint8_t *next, const uint8_t *end, size_t *length)
{
    size_t most = *next >= 0xf5 ? 1 : *next >= 0xf0 ? 4 : *next >= 0xe0 ? 3 : *next >= 0xc2 ? 2 : 1;
    for (*length = 1; *length < most && next + *length < end && (next[*length] & 0xc0) == 0x80;)
        ++*length;
    uint8_t code = *next == 0xc2 && *length == 2 ? next[1] : *next;
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

static bool is_printable_ascii(uint64_t word)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    return !(((word - ones * 0x20) | (word + ones) | word) & (ones * 0x80));
}

void text_add_escaped(struct text *text, const char *data, size_t size)
{
    const uint8_t *plain = (const uint8_t *)data, *next = plain, *end = plain + size;
    for (uint64_t word; end - next >= 8; next += 8) {
        memcpy(&word, next, sizeof(word));
        if (!is_printable_ascii(word))
            break;
    }
    while (next < end) {
        size_t length = 1;
        if (LIKELY(*next >= ' ' && *next <= '~') || !is_control(next, end, &length)) {
            next += length;
            continue;
        }
        text_add(text, plain, (size_t)(next - plain));
        for (; length; length--) {
            text_add_string(text, "\\x");
            text_add_zero_padded_hex(text, *next++, 2);
        }
        plain = next;
    }
    text_add(text, plain, (size_t)(end - plain));
}

void text_add_laid_out(struct text *text, const char *data, size_t size)
{
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        if (data[i] == '\t' || data[i] == '\n') {
            text_add_escaped(text, data + start, i - start);
            text_add_char(text, data[i]);
            start = i + 1;
        }
    }
    if (start < size)
        text_add_escaped(text, data + start, size - start);
}

void text_add_name(struct text *text, const char *name, int width)
{
    size_t length = strlen(name);
    text_fill(text, ' ', width - (ptrdiff_t)length);
    text_add_escaped(text, name, length);
    text_fill(text, ' ', -width - (ptrdiff_t)length);
}

/* Adds the padding for a number of LENGTH characters, and returns the end of the place left for it. */
static ALWAYS_INLINE char *place_number(struct text *text, int length, int width, char padding)
{
    size_t total = (size_t)MAX(length, abs(width));
    char *start = text_reserve(text, total + 16);
    if (LIKELY(total <= 16))
        memset(start, padding, 16);
    else
        memset(start, padding, total);
    text->size += total;
    return start + (width < 0 ? (size_t)length : total);
}

static int decimal_length(uint64_t value)
{
    int length = 1;
    for (; value >= 10000; value /= 10000)
        length += 4;
    return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* Writes VALUE so that it ends at END, and returns its start. */
static char *write_decimal(char *end, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; value >= 100; value /= 100)
        memcpy(end -= 2, &pairs[value % 100 * 2], 2);
    if (value >= 10)
        memcpy(end -= 2, &pairs[value * 2], 2);
    else
        *--end = (char)('0' + value);
    return end;
}

void text_add_unsigned(struct text *text, uint64_t value, int width)
{
    write_decimal(place_number(text, decimal_length(value), width, ' '), value);
}

void text_add_signed(struct text *text, int64_t value, int width)
{
    if (value >= 0) {
        text_add_unsigned(text, (uint64_t)value, width);
        return;
    }
    uint64_t magnitude = -(uint64_t)value;
    write_decimal(place_number(text, decimal_length(magnitude) + 1, width, ' '), magnitude)[-1] = '-';
}

void text_add_zero_padded(struct text *text, uint64_t value, int digits)
{
    write_decimal(place_number(text, decimal_length(value), digits, '0'), value);
}

static ALWAYS_INLINE void add_hex(struct text *text, uint64_t value, int width, char padding)
{
    int length = (67 - __builtin_clzll(value | 1)) / 4;
    for (char *end = place_number(text, length, width, padding); length; length--, value >>= 4)
        *--end = "0123456789abcdef"[value & 15];
}

void text_add_hex(struct text *text, uint64_t value, int width)
{
    add_hex(text, value, width, ' ');
}

void text_add_zero_padded_hex(struct text *text, uint64_t value, int digits)
{
    add_hex(text, value, digits, '0');
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    for (size_t needed = 64;;) {
        char *start = text_reserve(text, needed);
        size_t room = text->capacity - text->size;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(start, room, format, copy);
        va_end(copy);
        needed = length < 0 ? 0 : (size_t)length;
        if (needed < room) {
            text->size += needed;
            return;
        }
    }
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *text_string(struct text *text)
{
    *text_reserve(text, 1) = '\0';
    return text->data;
}

char *text_take(struct text *text)
{
    text_string(text);
    char *string = text->data;
    *text = (struct text){0};
    return string;
}

void text_add_with_commas(struct text *out, uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= 1000)
        unit *= 1000;
    text_add_unsigned(out, number / unit, 0);
    while ((unit /= 1000)) {
        text_add_char(out, ',');
        text_add_zero_padded(out, number / unit % 1000, 3);
    }
}
