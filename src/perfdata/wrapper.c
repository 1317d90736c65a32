#include "perfdata/wrapper.h"

#include "base/alloc.h"
#include "perfdata/bounds.h"

#define ZLIB_CONST
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    OUTPUT_SIZE = 128 << 10
};

static const char damaged[] = "is damaged";
static const char window_too_large[] = "needs more memory to decompress than the limit of 128 MiB";

struct wrapper {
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
    bool (*start)(struct wrapper *wrapper);
    /* Sets how many bytes it took and gave. Streams may follow each other, as cat leaves them. */
    const char *(*step)(struct wrapper *wrapper, struct bytes packed, size_t *taken, size_t *given);
    void (*end)(struct wrapper *wrapper);
};

static bool gzip_start(struct wrapper *wrapper)
{
    return inflateInit2(&wrapper->gzip, MAX_WBITS + 16) == Z_OK;
}

static const char *gzip_step(struct wrapper *wrapper, struct bytes packed, size_t *taken, size_t *given)
{
    z_stream *stream = &wrapper->gzip;
    if (wrapper->whole && packed.size)
        inflateReset(stream);
    stream->next_in = packed.data;
    stream->avail_in = (uInt)packed.size;
    stream->next_out = wrapper->output;
    stream->avail_out = OUTPUT_SIZE;
    int result = inflate(stream, Z_NO_FLUSH);
    *taken = packed.size - stream->avail_in;
    *given = OUTPUT_SIZE - stream->avail_out;
    wrapper->whole = result == Z_STREAM_END;
    return wrapper->whole || result == Z_OK || result == Z_BUF_ERROR ? NULL : damaged;
}

static void gzip_end(struct wrapper *wrapper)
{
    inflateEnd(&wrapper->gzip);
}

static bool xz_start(struct wrapper *wrapper)
{
    uint64_t memory_limit = (UINT64_C(1) << MAX_WINDOW_LOG) + MEBIBYTE;
    return lzma_stream_decoder(&wrapper->xz, memory_limit, LZMA_CONCATENATED) == LZMA_OK;
}

static const char *xz_step(struct wrapper *wrapper, struct bytes packed, size_t *taken, size_t *given)
{
    lzma_stream *stream = &wrapper->xz;
    stream->next_in = packed.data;
    stream->avail_in = packed.size;
    stream->next_out = wrapper->output;
    stream->avail_out = OUTPUT_SIZE;
    lzma_ret result = lzma_code(stream, packed.size ? LZMA_RUN : LZMA_FINISH);
    *taken = packed.size - stream->avail_in;
    *given = OUTPUT_SIZE - stream->avail_out;
    wrapper->whole = result == LZMA_STREAM_END;
    if (result == LZMA_MEMLIMIT_ERROR)
        return window_too_large;
    return wrapper->whole || result == LZMA_OK || result == LZMA_BUF_ERROR ? NULL : damaged;
}

static void xz_end(struct wrapper *wrapper)
{
    lzma_end(&wrapper->xz);
}

static bool zstd_start(struct wrapper *wrapper)
{
    wrapper->zstd = ZSTD_createDStream();
    return wrapper->zstd &&
           !ZSTD_isError(ZSTD_DCtx_setParameter(wrapper->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG));
}

static const char *zstd_step(struct wrapper *wrapper, struct bytes packed, size_t *taken, size_t *given)
{
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    ZSTD_outBuffer out = {wrapper->output, OUTPUT_SIZE, 0};
    size_t result = ZSTD_decompressStream(wrapper->zstd, &out, &in);
    *taken = in.pos;
    *given = out.pos;
    if (in.pos || out.pos)
        wrapper->whole = result == 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        out_of_memory();
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return window_too_large;
    return ZSTD_isError(result) ? damaged : NULL;
}

static void zstd_end(struct wrapper *wrapper)
{
    ZSTD_freeDStream(wrapper->zstd);
}

static const struct codec codecs[] = {
    {"zstd", "\x28\xb5\x2f\xfd", zstd_start, zstd_step, zstd_end},
    {"zstd", "\x50\x2a\x4d\x18", zstd_start, zstd_step, zstd_end}, /* pzstd starts with a skippable frame */
    {"gzip", "\x1f\x8b", gzip_start, gzip_step, gzip_end},
    {"xz", "\3757zXZ", xz_start, xz_step, xz_end},
};

static struct wrapper *create(const struct codec *codec)
{
    struct wrapper *wrapper = xcalloc(1, sizeof(*wrapper));
    wrapper->codec = codec;
    wrapper->output = xmalloc(OUTPUT_SIZE);
    if (!codec->start(wrapper))
        out_of_memory();
    return wrapper;
}

struct wrapper *wrapper_create(struct bytes start)
{
    for (size_t i = 0; i < ARRAY_SIZE(codecs) && start.size >= WRAPPER_MAGIC_SIZE; i++)
        if (memcmp(start.data, codecs[i].magic, strlen(codecs[i].magic)) == 0)
            return create(&codecs[i]);
    return NULL;
}

struct wrapper *wrapper_create_zstd(void)
{
    return create(&codecs[0]);
}

void wrapper_destroy(struct wrapper *wrapper)
{
    if (!wrapper)
        return;
    wrapper->codec->end(wrapper);
    free(wrapper->output);
    free(wrapper);
}

const char *wrapper_name(const struct wrapper *wrapper)
{
    return wrapper->codec->name;
}

const char *wrapper_decode_part(struct wrapper *wrapper, struct bytes *packed, struct bytes *contents)
{
    size_t taken, given;
    const char *problem = wrapper->codec->step(wrapper, *packed, &taken, &given);
    if (taken)
        *packed = (struct bytes){packed->data + taken, packed->size - taken};
    *contents = (struct bytes){wrapper->output, given};
    wrapper->consumed += taken;
    wrapper->produced += given;
    if (expands_too_much(wrapper->consumed, wrapper->produced))
        return "expands more than the limit of 4096 times";
    return problem;
}

const char *wrapper_decode(struct wrapper *wrapper, struct bytes *packed, struct bytes *contents)
{
    bool at_end = !packed->size;
    const char *problem = wrapper_decode_part(wrapper, packed, contents);
    return !problem && at_end && !contents->size && !wrapper->whole ? "is cut short" : problem;
}
