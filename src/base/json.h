/* Writing JSON. */
#pragma once

#include "base/text.h"

/*
 * Adds DATA as a quoted string that is valid whatever the bytes are, and safe in a terminal and inside an
 * HTML script element. A byte that is not part of valid UTF-8 becomes the four characters \xNN.
 */
void json_add_bytes(struct text *out, const char *data, size_t size);

static inline void json_add_string(struct text *out, const char *string)
{
    json_add_bytes(out, string, strlen(string));
}

/* Adds STRING for another format that demands UTF-8, with the same spelling of the bytes that are not. */
void text_add_valid_utf8(struct text *out, const char *string);
