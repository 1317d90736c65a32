/* The most that a recording may hold. Each is far above anything real; docs/limits.md lists them. */
#pragma once

#include "base/util.h"

#define MEBIBYTE (UINT64_C(1) << 20)

enum {
    MAX_EVENTS = 1 << 16,
    MAX_EVENT_IDS = 1 << 22,
    MAX_ATTR_SIZE = 4096,
    MAX_FEATURE_ENTRIES = 1 << 20, /* of build IDs, PMUs and capabilities, each */
    MAX_DIRECTORY_FILES = 8192,
    MAX_EXPANSION_RATIO = 4096,
    MAX_WINDOW_LOG = 27, /* a decompressor may need this many bits' worth of history */
};

#define MAX_PRELUDE_SIZE (128 * MEBIBYTE) /* of what a stream has before its first sample */
#define FREE_EXPANSION (64 * MEBIBYTE)    /* decompressed bytes to which the ratio does not apply */

static inline bool expands_too_much(uint64_t consumed, uint64_t produced)
{
    return produced > FREE_EXPANSION && (produced - FREE_EXPANSION) / MAX_EXPANSION_RATIO > consumed;
}
