/* Sums up the gaps that a cursor has given, for a warning about each cause. */
#pragma once

#include "session/cursor.h"

struct gap_count {
    const struct gap_reason *reason;
    uint64_t count;
};

typedef VEC(struct gap_count) gap_counts;

/* ENTRY must have items. */
void count_gaps(gap_counts *gaps, const struct cursor_entry *entry);

void warn_of_gaps(const gap_counts *gaps, struct warnings *warnings);
