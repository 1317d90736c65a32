#include "script/records/parts.h"

void add_hex_bytes(struct text *out, struct bytes bytes, size_t width)
{
    char *next = text_reserve(out, 3 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        *next++ = ' ';
        *next++ = "0123456789abcdef"[bytes.data[i] >> 4];
        *next++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
    out->size += 3 * bytes.size;
    text_fill(out, ' ', 3 * ((ptrdiff_t)width - (ptrdiff_t)bytes.size));
}

void add_name_between(struct text *out, const char *before, const char *name, const char *after)
{
    text_add_string(out, before);
    text_add_name(out, name, 0);
    text_add_string(out, after);
}

void range_list_end(struct range_list *list)
{
    if (list->started)
        text_add_signed(list->out, list->first, 0);
    if (list->last != list->first) {
        text_add_char(list->out, '-');
        text_add_signed(list->out, list->last, 0);
    }
}

void range_list_add(struct range_list *list, int64_t number)
{
    if (list->started && number == list->last + 1) {
        list->last = number;
        return;
    }
    range_list_end(list);
    if (list->started)
        text_add_char(list->out, ',');
    *list = (struct range_list){list->out, number, number, true};
}
