#include "base/json.h"

/* The length of the UTF-8 sequence of two or more bytes at DATA, or 0 if it is not valid (RFC 3629). */
static size_t sequence_length(const uint8_t *data, size_t size)
{
    size_t length = data[0] >= 0xf0 ? 4 : data[0] >= 0xe0 ? 3 : 2;
    if (data[0] < 0xc2 || data[0] > 0xf4 || size < length)
        return 0;
    uint8_t low = data[0] == 0xe0 ? 0xa0 : data[0] == 0xf0 ? 0x90 : 0x80;
    uint8_t high = data[0] == 0xed ? 0x9f : data[0] == 0xf4 ? 0x8f : 0xbf;
    if (data[1] < low || data[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((data[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static void add_code(struct text *out, const char *introducer, uint8_t byte)
{
    text_add_string(out, introducer);
    text_add_zero_padded_hex(out, byte, 2);
}

/* Adds the character at DATA, which is not plain ASCII, and returns its length. */
static size_t add_special(struct text *out, const uint8_t *data, size_t size)
{
    if (*data == '"' || *data == '\\') {
        text_add(out, (char[]){'\\', (char)*data}, 2);
        return 1;
    }
    if (*data < 0x80) {
        add_code(out, "\\u00", *data);
        return 1;
    }
    size_t length = sequence_length(data, size);
    if (!length)
        add_code(out, "\\\\x", *data);
    else if (*data == 0xc2 && data[1] < 0xa0) /* a C1 control character */
        add_code(out, "\\u00", data[1]);
    else
        text_add(out, data, length);
    return MAX(length, 1);
}

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

void json_add_bytes(struct text *out, const char *data, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)data;
    text_add_char(out, '"');
    for (size_t done = 0; done < size;) {
        size_t start = done;
        while (done < size && is_plain(bytes[done]))
            done++;
        text_add(out, bytes + start, done - start);
        if (done < size)
            done += add_special(out, bytes + done, size - done);
    }
    text_add_char(out, '"');
}

void text_add_valid_utf8(struct text *out, const char *string)
{
    const uint8_t *next = (const uint8_t *)string, *end = next + strlen(string);
    while (next < end) {
        size_t length = *next < 0x80 ? 1 : sequence_length(next, (size_t)(end - next));
        if (length)
            text_add(out, next, length);
        else
            add_code(out, "\\x", *next);
        next += MAX(length, 1);
    }
}
