#include "image/line_reader.h"

#include "base/text.h"

#include <iconv.h>

static bool starts_with(struct bytes contents, const char *mark)
{
    return contents.size >= strlen(mark) && memcmp(contents.data, mark, strlen(mark)) == 0;
}

/* Windows PowerShell writes UTF-16 when output is redirected. Whatever cannot be converted is left out. */
static void convert_utf16(struct bytes contents, struct text *out)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return;
    size_t room = contents.size * 2;
    char *from = (char *)contents.data, *to = text_reserve(out, room);
    iconv(converter, &from, &contents.size, &to, &room);
    out->size = (size_t)(to - out->data);
    iconv_close(converter);
}

struct line_reader line_reader_make(struct bytes contents, struct arena *arena)
{
    CLEANUP(text_free) struct text converted = {0};
    if (starts_with(contents, "\xff\xfe") || starts_with(contents, "\xfe\xff"))
        convert_utf16(contents, &converted);
    if (converted.size)
        contents = (struct bytes){(const uint8_t *)converted.data, converted.size};
    char *text = arena_strndup(arena, contents.size ? (const char *)contents.data : "", contents.size);
    return (struct line_reader){
        .next = text + (starts_with(contents, "\xef\xbb\xbf") ? 3 : 0),
        .end = text + contents.size,
        .terminator = memchr(text, '\n', contents.size) ? '\n' : '\r',
    };
}

char *line_next(struct line_reader *reader)
{
    while (reader->next < reader->end) {
        char *line = reader->next, *end = memchr(line, reader->terminator, (size_t)(reader->end - line));
        reader->next = end ? end + 1 : reader->end;
        reader->number++;
        for (end = end ? end : reader->end; end > line && end[-1] == '\r';)
            end--;
        *end = '\0';
        line = skip_blanks(line);
        if (line < end)
            return line;
    }
    return NULL;
}

void line_reject(struct line_reader *reader)
{
    if (!reader->rejected++)
        reader->first_rejected = reader->number;
}

void line_report(const struct line_reader *reader, struct warnings *warnings, const char *path,
                 const char *form)
{
    if (reader->rejected == 1)
        warnings_add(warnings, WARNING_DAMAGED_FILE, NULL,
                     "%s: line %zu is not of the form '%s' and was left out", path, reader->first_rejected,
                     form);
    else if (reader->rejected)
        warnings_add(warnings, WARNING_DAMAGED_FILE, NULL,
                     "%s: line %zu and %zu more are not of the form '%s' and were left out", path,
                     reader->first_rejected, reader->rejected - 1, form);
}

char *read_hex_field(char *text, uint64_t *value)
{
    /* One more than the value of each digit. */
    static const uint8_t digits[256] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['A'] = 11, 12, 13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
    };
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;
    char *next = text;
    uint64_t number = 0, lost = 0;
    for (unsigned digit; (digit = digits[(uint8_t)*next]); next++) {
        lost |= number >> 60;
        number = number << 4 | (digit - 1);
    }
    *value = number;
    char *rest = skip_blanks(next);
    return next > text && rest > next && !lost ? rest : NULL;
}
