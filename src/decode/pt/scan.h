/* Searches in raw Intel PT data, with vector instructions where the processor has them. */
#pragma once

#include "base/util.h"

#include <string.h>

/* True if the 16 bytes at START are a PSB packet. */
static inline bool pt_is_psb(const uint8_t *start)
{
    return memcmp(start, "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202", 16) == 0;
}

/* The first PSB from START on that ends by END, or END. Bytes like its own just before it are passed over. */
const uint8_t *pt_find_psb(const uint8_t *start, const uint8_t *end);

/* The last PSB from START on that ends by END, or NULL. */
const uint8_t *pt_find_last_psb(const uint8_t *start, const uint8_t *end);

/* The first byte from START on that is not padding, or END. */
const uint8_t *pt_skip_padding(const uint8_t *start, const uint8_t *end);

/*
 * Moves *NEXT past the MTC and PAD packets that start before END, and returns how many periods have passed
 * since the MTC whose payload was LAST. The byte at END must be readable.
 */
uint64_t pt_count_mtcs(const uint8_t **next, const uint8_t *end, uint8_t last);

/*
 * Moves *NEXT past PAD, TIP and short TNT and CYC packets, though not quite up to END, and returns their
 * cycles. Keeps *AFTER_CYC saying whether the last packet other than padding was a CYC.
 */
uint64_t pt_sum_cycles(const uint8_t **next, const uint8_t *end, bool *after_cyc);

/* The same searches without vector instructions. */
const uint8_t *pt_find_psb_portable(const uint8_t *start, const uint8_t *end);
const uint8_t *pt_skip_padding_portable(const uint8_t *start, const uint8_t *end);
uint64_t pt_count_mtcs_portable(const uint8_t **next, const uint8_t *end, uint8_t last);
