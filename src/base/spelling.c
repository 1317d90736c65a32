#include "base/spelling.h"

#include <ctype.h>

enum {
    MAX_LENGTH = 200,
    MAX_EDITS = 3,
    MIN_PART = 3, /* a shorter word is a part of too many names */
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with the next, whatever their case. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][MAX_LENGTH + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *before = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = row[j - 1] + 1;
            if (i)
                row[j] = MIN(row[j], MIN(above[j] + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1])));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], before[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* A slip of the fingers is nearer than any name that only contains what was typed. SIZE_MAX is not near. */
static size_t measure_distance(const char *typed, const char *spelling)
{
    size_t length = strlen(typed), other = strlen(spelling), allowed = MIN((length + 1) / 3, MAX_EDITS);
    if (MAX(length, other) <= MIN(MIN(length, other) + allowed, MAX_LENGTH)) {
        size_t edits = count_edits(typed, length, spelling, other);
        if (edits <= allowed)
            return edits;
    }
    return length >= MIN_PART && strcasestr(spelling, typed) ? MAX_EDITS + other - length : SIZE_MAX;
}

static bool is_nearer(struct near_name a, struct near_name b)
{
    return a.distance != b.distance ? a.distance < b.distance : strcmp(a.name, b.name) < 0;
}

void near_names_offer(struct near_names *near, const char *name, const char *spelling)
{
    struct near_name offered = {name, measure_distance(near->typed, spelling)};
    if (offered.distance == SIZE_MAX)
        return;
    for (struct near_name *kept = near->best; kept < near->best + near->count; kept++) {
        bool same = strcmp(kept->name, name) == 0;
        if (is_nearer(offered, *kept)) {
            struct near_name displaced = *kept;
            *kept = offered;
            offered = displaced;
        }
        if (same)
            return;
    }
    if (near->count < ARRAY_SIZE(near->best))
        near->best[near->count++] = offered;
}

char *near_names_question(const struct near_names *near)
{
    if (!near->count)
        return NULL;
    struct text question = {0};
    for (size_t i = 0; i < near->count; i++)
        text_printf(&question, "%s'%s'",
                    !i                    ? "did you mean "
                    : i + 1 < near->count ? ", "
                                          : " or ",
                    near->best[i].name);
    text_add_char(&question, '?');
    return text_take(&question);
}
