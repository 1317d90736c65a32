/* The text that perf has for a field's value, for every format that shows it. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

/* The flags field for these enum branch_flag bits, padded to its column. */
void add_branch_flags(struct text *out, uint32_t flags);

/* The misc field for a record of TYPE, which is 0 for a sample. */
void add_misc_letters(struct text *out, uint32_t type, uint16_t misc);

void add_time_of_day(struct text *out, const struct recording *recording, uint64_t time, bool nanoseconds);

/* The bpf-output field, which has several lines. */
void add_bpf_output(struct text *out, struct bytes data);

/* Each byte in hexadecimal, with spaces between. */
void add_code_bytes(struct text *out, struct bytes code);

static ALWAYS_INLINE void put_three_digits(char *next, uint32_t value)
{
    next[0] = (char)('0' + value / 100);
    next[1] = (char)('0' + value / 10 % 10);
    next[2] = (char)('0' + value % 10);
}

/* The six or nine digits for FRACTION, which counts nanoseconds. */
static ALWAYS_INLINE void put_fraction(char *next, uint32_t fraction, bool nanoseconds)
{
    put_three_digits(next, fraction / 1000000);
    put_three_digits(next + 3, fraction / 1000 % 1000);
    if (nanoseconds)
        put_three_digits(next + 6, fraction % 1000);
}

/* The point and what follows it in TIME, in seconds. */
static ALWAYS_INLINE void add_fraction(struct text *out, uint64_t time, bool nanoseconds)
{
    char *point = text_reserve(out, 10);
    *point = '.';
    put_fraction(point + 1, (uint32_t)(time % NSEC_PER_SEC), nanoseconds);
    out->size += nanoseconds ? 10 : 7;
}
