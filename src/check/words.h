/* Numbers as the report spells them. */
#pragma once

#include "base/text.h"

#include <inttypes.h>

/* Adds "1 gap" or "2 gaps". */
static inline void add_count(struct text *out, uint64_t count, const char *noun)
{
    const char *ending = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    text_printf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : ending);
}

static inline void add_seconds(struct text *out, uint64_t nanoseconds)
{
    text_printf(out, "%" PRIu64 ".%09" PRIu64, nanoseconds / NSEC_PER_SEC, nanoseconds % NSEC_PER_SEC);
}
