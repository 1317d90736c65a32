/* Maps addresses to the number of what covers them: a unit, a function or an unwinding entry. */
#pragma once

#include "base/vec.h"

#define NO_OWNER UINT32_MAX

struct address_range {
    uint64_t start, end;
    uint32_t owner;
};

/* A zeroed one is empty. */
struct address_ranges {
    VEC(struct address_range) list;
};

/* An empty range is ignored. */
void address_ranges_add(struct address_ranges *ranges, uint64_t start, uint64_t end, uint32_t owner);

/* Ends the adding. Where ranges overlap the inner one wins, and among equal ones the highest owner. */
void address_ranges_settle(struct address_ranges *ranges);

/* The owner of ADDRESS, or NO_OWNER. */
uint32_t address_ranges_find(const struct address_ranges *ranges, uint64_t address);

void address_ranges_free(struct address_ranges *ranges);

/* How many of the COUNT items, each SIZE bytes and sorted by the uint64_t it starts with, start by KEY. */
static inline size_t count_up_to(const void *items, size_t count, size_t size, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        bool within = *(const uint64_t *)((const char *)items + (low + half) * size) <= key;
        low += within ? half + 1 : 0;
        count = within ? count - half - 1 : half;
    }
    return low;
}

/* The last item of VEC whose first member is at most KEY, or NULL. */
#define vec_floor(vec, key)                                                                                  \
    ({                                                                                                       \
        size_t within_ = count_up_to((vec)->items, (vec)->count, sizeof(*(vec)->items), key);                \
        within_ ? &(vec)->items[within_ - 1] : NULL;                                                         \
    })

static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
