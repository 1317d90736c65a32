#include "debuginfo/address_ranges.h"

void address_ranges_add(struct address_ranges *ranges, uint64_t start, uint64_t end, uint32_t owner)
{
    if (start < end)
        vec_push(&ranges->list, (struct address_range){start, end, owner});
}

static int compare_outer_first(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    return a->end != b->end ? compare_u64(b->end, a->end) : compare_u64(a->owner, b->owner);
}

void address_ranges_settle(struct address_ranges *ranges)
{
    vec_sort(&ranges->list, compare_outer_first);
    struct address_ranges flat = {0};
    VEC(const struct address_range *) open = {0}; /* those that have started, innermost last */
    uint64_t done = 0;
    for (size_t i = 0; i <= ranges->list.count; i++) {
        uint64_t next = i < ranges->list.count ? ranges->list.items[i].start : UINT64_MAX;
        while (open.count && done < next) {
            const struct address_range *inner = *vec_last(&open);
            uint64_t end = MIN(inner->end, next);
            address_ranges_add(&flat, done, end, inner->owner);
            done = MAX(done, end);
            open.count -= inner->end <= done;
        }
        done = next;
        if (i < ranges->list.count)
            vec_push(&open, &ranges->list.items[i]);
    }
    vec_free(&open);
    address_ranges_free(ranges);
    *ranges = flat;
}

uint32_t address_ranges_find(const struct address_ranges *ranges, uint64_t address)
{
    const struct address_range *range = vec_floor(&ranges->list, address);
    return range && address < range->end ? range->owner : NO_OWNER;
}

void address_ranges_free(struct address_ranges *ranges)
{
    vec_free(&ranges->list);
}
