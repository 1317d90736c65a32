/* Sorting lists of counts, and adding up the entries that count the same thing. */
#pragma once

#include "base/vec.h"

/* Of items in the sorted VEC that COMPARE as equal, keeps the first: MERGE sees it as KEPT, and each OTHER.
 */
#define merge_equal(vec, compare, kept, other, merge)                                                        \
    do {                                                                                                     \
        __auto_type(kept) = (vec)->items;                                                                    \
        for (size_t next_ = 1; next_ < (vec)->count; next_++) {                                              \
            __auto_type(other) = &(vec)->items[next_];                                                       \
            if (compare(kept, other))                                                                        \
                *++(kept) = *(other);                                                                        \
            else                                                                                             \
                (merge);                                                                                     \
        }                                                                                                    \
        (vec)->count = (vec)->count ? (size_t)((kept) - (vec)->items) + 1 : 0;                               \
    } while (0)

#define sort_and_merge(vec, compare, kept, other, merge)                                                     \
    do {                                                                                                     \
        vec_sort(vec, compare);                                                                              \
        merge_equal(vec, compare, kept, other, merge);                                                       \
    } while (0)
