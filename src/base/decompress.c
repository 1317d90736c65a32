#include "base/decompress.h"

#include "base/alloc.h"

#define ZLIB_CONST
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* docs/limits.md lists these. */
enum {
    MAX_EXPANSION_RATIO = 4096,
    MAX_WINDOW_LOG = 27, /* a decompressor may need this many bits' worth of history */
};

#define FREE_EXPANSION (64 * MEBIBYTE) /* decompressed bytes to which the ratio does not apply */

static bool expands_too_much(uint64_t consumed, uint64_t produced)
{
    return produced > FREE_EXPANSION && (produced - FREE_EXPANSION) / MAX_EXPANSION_RATIO > consumed;
}

enum {
    OUTPUT_SIZE = 128 << 10
};

static const char damaged[] = "is damaged";
static const char window_too_large[] = "needs more memory to decompress than the limit of 128 MiB";

struct decompressor {
    const struct codec *codec;
    bool whole; /* what was read so far ends with a complete stream */
    uint64_t consumed, produced;
    union {
        z_stream gzip;
        lzma_stream xz;
        ZSTD_DStream *zstd;
    };
    uint8_t *output;
};

struct codec {
    const char *name, *magic;
    bool (*start)(struct decompressor *decompressor);
    /* Sets how many bytes it took and gave. Streams may follow each other, as cat leaves them. */
    const char *(*step)(struct decompressor *decompressor, struct bytes packed, size_t *taken, size_t *given);
    void (*end)(struct decompressor *decompressor);
};

static bool gzip_start(struct decompressor *decompressor)
{
    return inflateInit2(&decompressor->gzip, MAX_WBITS + 16) == Z_OK;
}

static const char *gzip_step(struct decompressor *decompressor, struct bytes packed, size_t *taken,
                             size_t *given)
{
    z_stream *stream = &decompressor->gzip;
    if (decompressor->whole && packed.size)
        inflateReset(stream);
    stream->next_in = packed.data;
    stream->avail_in = (uInt)packed.size;
    stream->next_out = decompressor->output;
    stream->avail_out = OUTPUT_SIZE;
    int result = inflate(stream, Z_NO_FLUSH);
    *taken = packed.size - stream->avail_in;
    *given = OUTPUT_SIZE - stream->avail_out;
    decompressor->whole = result == Z_STREAM_END;
    return decompressor->whole || result == Z_OK || result == Z_BUF_ERROR ? NULL : damaged;
}

static void gzip_end(struct decompressor *decompressor)
{
    inflateEnd(&decompressor->gzip);
}

static bool xz_start(struct decompressor *decompressor)
{
    uint64_t memory_limit = (UINT64_C(1) << MAX_WINDOW_LOG) + MEBIBYTE;
    return lzma_stream_decoder(&decompressor->xz, memory_limit, LZMA_CONCATENATED) == LZMA_OK;
}

static const char *xz_step(struct decompressor *decompressor, struct bytes packed, size_t *taken,
                           size_t *given)
{
    lzma_stream *stream = &decompressor->xz;
    stream->next_in = packed.data;
    stream->avail_in = packed.size;
    stream->next_out = decompressor->output;
    stream->avail_out = OUTPUT_SIZE;
    lzma_ret result = lzma_code(stream, packed.size ? LZMA_RUN : LZMA_FINISH);
    *taken = packed.size - stream->avail_in;
    *given = OUTPUT_SIZE - stream->avail_out;
    decompressor->whole = result == LZMA_STREAM_END;
    if (result == LZMA_MEMLIMIT_ERROR)
        return window_too_large;
    return decompressor->whole || result == LZMA_OK || result == LZMA_BUF_ERROR ? NULL : damaged;
}

static void xz_end(struct decompressor *decompressor)
{
    lzma_end(&decompressor->xz);
}

static bool zstd_start(struct decompressor *decompressor)
{
    decompressor->zstd = ZSTD_createDStream();
    return decompressor->zstd &&
           !ZSTD_isError(ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG));
}

static const char *zstd_step(struct decompressor *decompressor, struct bytes packed, size_t *taken,
                             size_t *given)
{
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    ZSTD_outBuffer out = {decompressor->output, OUTPUT_SIZE, 0};
    size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);
    *taken = in.pos;
    *given = out.pos;
    if (in.pos || out.pos)
        decompressor->whole = result == 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        out_of_memory();
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return window_too_large;
    return ZSTD_isError(result) ? damaged : NULL;
}

static void zstd_end(struct decompressor *decompressor)
{
    ZSTD_freeDStream(decompressor->zstd);
}

static const struct codec codecs[] = {
    {"zstd", "\x28\xb5\x2f\xfd", zstd_start, zstd_step, zstd_end},
    {"zstd", "\x50\x2a\x4d\x18", zstd_start, zstd_step, zstd_end}, /* pzstd starts with a skippable frame */
    {"gzip", "\x1f\x8b", gzip_start, gzip_step, gzip_end},
    {"xz", "\3757zXZ", xz_start, xz_step, xz_end},
};

static struct decompressor *create(const struct codec *codec)
{
    struct decompressor *decompressor = xcalloc(1, sizeof(*decompressor));
    decompressor->codec = codec;
    decompressor->output = xmalloc(OUTPUT_SIZE);
    if (!codec->start(decompressor))
        out_of_memory();
    return decompressor;
}

struct decompressor *decompressor_create(struct bytes start)
{
    for (size_t i = 0; i < ARRAY_SIZE(codecs) && start.size >= COMPRESSION_MAGIC_SIZE; i++)
        if (memcmp(start.data, codecs[i].magic, strlen(codecs[i].magic)) == 0)
            return create(&codecs[i]);
    return NULL;
}

struct decompressor *decompressor_create_zstd(void)
{
    return create(&codecs[0]);
}

void decompressor_destroy(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    decompressor->codec->end(decompressor);
    free(decompressor->output);
    free(decompressor);
}

const char *decompressor_name(const struct decompressor *decompressor)
{
    return decompressor->codec->name;
}

const char *decompressor_decode_part(struct decompressor *decompressor, struct bytes *packed,
                                     struct bytes *contents)
{
    size_t taken, given;
    const char *problem = decompressor->codec->step(decompressor, *packed, &taken, &given);
    if (taken)
        *packed = (struct bytes){packed->data + taken, packed->size - taken};
    *contents = (struct bytes){decompressor->output, given};
    decompressor->consumed += taken;
    decompressor->produced += given;
    if (expands_too_much(decompressor->consumed, decompressor->produced))
        return "expands more than the limit of 4096 times";
    return problem;
}

const char *decompressor_decode(struct decompressor *decompressor, struct bytes *packed,
                                struct bytes *contents)
{
    bool at_end = !packed->size;
    const char *problem = decompressor_decode_part(decompressor, packed, contents);
    return !problem && at_end && !contents->size && !decompressor->whole ? "is cut short" : problem;
}
