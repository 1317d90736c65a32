/* cmocka with the headers that it needs first, skips, and a seeded generator for property tests. */
#pragma once

#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(UNUSED void **state)

/* Skips the test if LLVM's library is not installed. It looks at the files, and does not ask retread. */
void needs_llvm(void);

/* Returns the next number of the sequence that SEED holds. */
uint64_t random_next(uint64_t *seed);

/* Returns a number from 0 to BOUND - 1. */
uint32_t random_below(uint64_t *seed, uint32_t bound);
