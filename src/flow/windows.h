/* Finds the parts of a stream that ranges of time lie in, by decoding a little of it here and there. */
#pragma once

#include "flow/source.h"

/* Both ends are sync points, but the end is UINT64_MAX if it is the stream's. */
struct stream_window {
    uint64_t start, end;
};

typedef VEC(struct stream_window) stream_windows;

/* Adds one window or more, in order and apart. DECODER is any of the stream's. Times must not go back. */
void windows_find(const struct decoding *decoding, size_t stream, const void *decoder,
                  stream_windows *windows);
