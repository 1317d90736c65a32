/* The most that a recording may hold. Each is far above anything real; docs/limits.md lists them. */
#pragma once

#include "base/util.h"

enum {
    MAX_EVENTS = 1 << 16,
    MAX_EVENT_IDS = 1 << 22,
    MAX_ATTR_SIZE = 4096,
    MAX_FEATURE_ENTRIES = 1 << 20, /* of build IDs, PMUs and capabilities, each */
    MAX_DIRECTORY_FILES = 8192,
};

#define MAX_PRELUDE_SIZE (128 * MEBIBYTE) /* of what a stream has before its first sample */
#define MAX_DEFERRED_SIZE (64 * MEBIBYTE) /* of the samples that wait for their call chains */
