/*
 * Writes state out as bytes, or reads it back, with one function for both ways. Only the same version of the
 * program can read it.
 */
#pragma once

#include "base/reader.h"
#include "base/text.h"
#include "base/vec.h"

struct transfer {
    struct text *out; /* NULL when reading */
    struct reader in;
};

static inline void transfer_bytes(struct transfer *transfer, void *data, size_t size)
{
    if (transfer->out) {
        text_add(transfer->out, data, size);
        return;
    }
    const uint8_t *bytes = read_bytes(&transfer->in, size);
    if (size && bytes)
        memcpy(data, bytes, size);
    else if (size)
        memset(data, 0, size);
}

/* VALUE has no pointers and no padding. */
#define transfer_value(transfer, value) transfer_bytes(transfer, &(value), sizeof(value))

/* Writes COUNT, or ignores it. Returns the one that holds, for things of at least a byte each. */
static inline size_t transfer_count(struct transfer *transfer, size_t count)
{
    transfer_value(transfer, count);
    return transfer->out ? count : MIN(count, reader_left(&transfer->in));
}

/* Transfers the length of VEC, which is empty when reading and gets zeroed items. */
#define transfer_length(transfer, vec)                                                                       \
    do {                                                                                                     \
        size_t length_ = transfer_count(transfer, (vec)->count);                                             \
        if (length_)                                                                                         \
            vec_reach(vec, length_ - 1);                                                                     \
    } while (0)

#define transfer_vec(transfer, vec)                                                                          \
    do {                                                                                                     \
        transfer_length(transfer, vec);                                                                      \
        transfer_bytes(transfer, (vec)->items, (vec)->count * sizeof(*(vec)->items));                        \
    } while (0)
