/* One way to decode gzip, xz and zstd streams, within the limits on decompression. */
#pragma once

#include "base/util.h"

enum {
    COMPRESSION_MAGIC_SIZE = 6
};

struct decompressor;

/* A decoder for the format that START begins with, or NULL if it is none of the three. */
struct decompressor *decompressor_create(struct bytes start);
struct decompressor *decompressor_create_zstd(void);
void decompressor_destroy(struct decompressor *decompressor);
const char *decompressor_name(const struct decompressor *decompressor);

/*
 * Takes bytes from the front of PACKED and sets CONTENTS, which lasts until the next call. Call it until both
 * are empty. Returns NULL, or words that follow "the data", such as "is damaged".
 */
MUST_USE const char *decompressor_decode_part(struct decompressor *decompressor, struct bytes *packed,
                                              struct bytes *contents);

/* The same, but an empty PACKED means the end of the stream, which must be whole. */
MUST_USE const char *decompressor_decode(struct decompressor *decompressor, struct bytes *packed,
                                         struct bytes *contents);
