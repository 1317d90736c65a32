#include "resolve/time_ranges.h"

#include <ctype.h>
#include <math.h>

static bool skip(const char **next, char c)
{
    bool found = **next == c;
    *next += found;
    return found;
}

/* Reads SECONDS[.FRACTION], either part of which may be empty. */
static bool read_seconds(const char **next, uint64_t *time)
{
    uint64_t seconds = 0;
    for (; isdigit((unsigned char)**next); ++*next) {
        seconds = seconds * 10 + (uint64_t)(**next - '0');
        if (seconds >= UINT64_MAX / NSEC_PER_SEC)
            return false;
    }
    *time = seconds * NSEC_PER_SEC;
    if (skip(next, '.'))
        for (uint64_t unit = NSEC_PER_SEC / 10; unit && isdigit((unsigned char)**next); unit /= 10, ++*next)
            *time += unit * (uint64_t)(**next - '0');
    return true;
}

bool time_parse_seconds(const char *text, uint64_t *time)
{
    return read_seconds(&text, time) && !*text;
}

static uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* "START,STOP START,STOP ...", in order and without overlap. */
static bool parse_seconds(const char *next, uint64_t origin, time_ranges *ranges)
{
    do {
        struct time_range range;
        next += strspn(next, " \t");
        if (!read_seconds(&next, &range.start) || !skip(&next, ','))
            return false;
        next += strspn(next, " \t");
        if (!read_seconds(&next, &range.end) || (*next && !isblank((unsigned char)*next)))
            return false;
        range.start = add_saturating(range.start, origin);
        range.end = range.end ? add_saturating(range.end, origin) : UINT64_MAX;
        if (range.end < range.start || (ranges->count && vec_last(ranges)->end >= range.start))
            return false;
        vec_push(ranges, range);
    } while (next[strspn(next, " \t")]);
    return true;
}

static bool read_percent(const char **next, double *fraction)
{
    char *end;
    *fraction = strtod(*next, &end) / 100;
    bool found = end != *next;
    *next = end;
    return found && skip(next, '%');
}

/* Reads "A%-B%", "A%/N" (the Nth slice of that size) or "A%" (the first). */
static bool read_slice(const char **next, double *from, double *to)
{
    if (!read_percent(next, from))
        return false;
    if (skip(next, '-'))
        return read_percent(next, to);
    double size = *from, number = 1;
    if (skip(next, '/')) {
        char *end;
        number = (double)strtol(*next, &end, 10);
        *next = end;
    }
    *from = size * (number - 1);
    *to = size * number;
    return size > 0;
}

static uint64_t time_at(struct time_range whole, double fraction)
{
    uint64_t length = whole.end - whole.start;
    double offset = round(fraction * (double)length);
    return offset >= (double)length ? whole.end : whole.start + (uint64_t)offset;
}

static bool parse_percentages(const char *next, struct time_range whole, time_ranges *ranges)
{
    do {
        double from, to;
        if (!read_slice(&next, &from, &to) || !(from >= 0 && from <= to && to <= 1))
            return false;
        struct time_range range = {time_at(whole, from), time_at(whole, to)};
        /* Neighbouring slices share no sample. */
        range.end -= range.end > range.start && range.end != whole.end;
        vec_push(ranges, range);
    } while (skip(&next, ','));
    return !*next;
}

struct error *time_ranges_parse(const char *text, struct time_range whole, bool relative, time_ranges *ranges)
{
    bool percent = strchr(text, '%');
    if ((percent || relative) && !whole.start && !whole.end)
        return error_advise(
            error_new(ERROR_USAGE, "--time %s: no first/last sample time found in the recording", text),
            "give times in seconds%s, or record with 'perf record --timestamp-boundary'",
            relative ? " without --reltime" : "");
    if (percent ? parse_percentages(text, whole, ranges)
                : parse_seconds(text, relative ? whole.start : 0, ranges))
        return NULL;
    return error_advise(error_new(ERROR_USAGE, "Invalid time string '%s'", text),
                        "write START,STOP in seconds (several in order, with spaces between), or percentages "
                        "such as 10%%/2 or 0%%-10%%,30%%-40%%");
}
