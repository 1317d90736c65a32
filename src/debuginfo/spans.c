#include "debuginfo/spans.h"

void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint32_t owner)
{
    if (start < end)
        vec_push(&spans->list, (struct span){start, end, owner});
}

static int compare_outer_first(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    return a->end != b->end ? compare_u64(b->end, a->end) : compare_u64(a->owner, b->owner);
}

void spans_settle(struct spans *spans)
{
    vec_sort(&spans->list, compare_outer_first);
    struct spans flat = {0};
    VEC(const struct span *) open = {0}; /* those that have started, innermost last */
    uint64_t done = 0;
    for (size_t i = 0; i <= spans->list.count; i++) {
        uint64_t next = i < spans->list.count ? spans->list.items[i].start : UINT64_MAX;
        while (open.count && done < next) {
            const struct span *inner = *vec_last(&open);
            uint64_t end = MIN(inner->end, next);
            spans_add(&flat, done, end, inner->owner);
            done = MAX(done, end);
            open.count -= inner->end <= done;
        }
        done = next;
        if (i < spans->list.count)
            vec_push(&open, &spans->list.items[i]);
    }
    vec_free(&open);
    spans_free(spans);
    *spans = flat;
}

uint32_t spans_find(const struct spans *spans, uint64_t address)
{
    const struct span *span = vec_floor(&spans->list, address);
    return span && address < span->end ? span->owner : NO_OWNER;
}

void spans_free(struct spans *spans)
{
    vec_free(&spans->list);
}
