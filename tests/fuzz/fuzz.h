/* What the libFuzzer targets share. scripts/fuzz builds and runs them. */
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes a finding of a broken promise that no sanitizer would see. */
#define REQUIRE(condition)                                                                                   \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition);                    \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

/* Frees ERROR, and returns whether there was one. */
static inline bool failed(struct error *error)
{
    bool was_error = error != NULL;
    REQUIRE(!error || error->cause[0]);
    error_free(error);
    return was_error;
}

/* Output may hold no control character but newline and tab. */
static inline void require_harmless(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        REQUIRE(((uint8_t)text[i] >= ' ' && text[i] != 0x7f) || text[i] == '\n' || text[i] == '\t');
}
