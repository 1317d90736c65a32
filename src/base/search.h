/* Binary search in anything that can be indexed. */
#pragma once

#include <stddef.h>

/*
 * How many of the indexes below COUNT satisfy CONDITION, an expression of INDEX, which this declares. Those
 * that do must come before those that do not.
 */
#define partition_point(index, count, condition)                                                             \
    ({                                                                                                       \
        size_t low_ = 0, high_ = (count);                                                                    \
        while (low_ < high_) {                                                                               \
            size_t index = low_ + (high_ - low_) / 2; /* NOLINT(bugprone-macro-parentheses) */               \
            if (condition)                                                                                   \
                low_ = (index) + 1;                                                                          \
            else                                                                                             \
                high_ = (index);                                                                             \
        }                                                                                                    \
        low_;                                                                                                \
    })
