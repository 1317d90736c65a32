/* What a bundle holds. docs/check-and-bundle.md describes it for users. */
#pragma once

#define BUNDLE_DIRECTORY "retread-bundle" /* every entry lies under it */
#define BUNDLE_MANIFEST "format"
#define BUNDLE_RECORDING "perf.data" /* a file, or a directory as perf record --threads makes */

/* The manifest is this line, with the version after it, and then the line below if it applies. */
#define BUNDLE_SIGNATURE "retread bundle "
#define BUNDLE_RAW_MEMORY "raw-memory\n"

enum {
    BUNDLE_VERSION = 1,
    BUNDLE_MAX_ENTRIES = 1 << 18,
};
