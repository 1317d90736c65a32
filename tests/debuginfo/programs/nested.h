/* Functions that are always inlined, from a file of their own. */
#pragma once

static inline __attribute__((always_inline)) unsigned innermost(volatile unsigned *counter)
{
    return *counter = *counter * 31 + 7;
}

static inline __attribute__((always_inline)) unsigned middle(volatile unsigned *counter)
{
    unsigned first = innermost(counter);
    return first % 3 ? first : innermost(counter) >> 2;
}

unsigned other_unit(volatile unsigned *counter);
