/* One way to decode gzip, xz and zstd streams, within the limits on decompression. */
#pragma once

#include "base/util.h"

enum {
    WRAPPER_MAGIC_SIZE = 6
};

struct wrapper;

/* A decoder for the format that START begins with, or NULL if it is none of the three. */
struct wrapper *wrapper_create(struct bytes start);
struct wrapper *wrapper_create_zstd(void);
void wrapper_destroy(struct wrapper *wrapper);
const char *wrapper_name(const struct wrapper *wrapper);

/*
 * Takes bytes from the front of PACKED and sets CONTENTS, which lasts until the next call. Call it until both
 * are empty. Returns NULL, or words that follow "the data", such as "is damaged".
 */
MUST_USE const char *wrapper_decode_part(struct wrapper *wrapper, struct bytes *packed,
                                         struct bytes *contents);

/* The same, but an empty PACKED means the end of the stream, which must be whole. */
MUST_USE const char *wrapper_decode(struct wrapper *wrapper, struct bytes *packed, struct bytes *contents);
