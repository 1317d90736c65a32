/*
 * Writes out the state of a decoder, so that two can be compared. A description has every field that can
 * affect what is decoded next, and no padding.
 */
#pragma once

#include "base/text.h"

#define DESCRIBE(out, ...)                                                                                   \
    text_add(out, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))
