/* Searches in raw Intel PT data, with vector instructions where the processor has them. */
#pragma once

#include "base/util.h"

#include <string.h>

/* True if the 16 bytes at START are a PSB packet. */
static inline bool pt_is_psb(const uint8_t *start)
{
    return memcmp(start, "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202", 16) == 0;
}

/* The first PSB from START on that ends by END, or END. */
const uint8_t *pt_find_psb(const uint8_t *start, const uint8_t *end);

/* The last PSB from START on that ends by END, or NULL. */
const uint8_t *pt_find_last_psb(const uint8_t *start, const uint8_t *end);

/* The first byte from START on that is not padding, or END. */
const uint8_t *pt_skip_padding(const uint8_t *start, const uint8_t *end);

/* The same searches without vector instructions. */
const uint8_t *pt_find_psb_portable(const uint8_t *start, const uint8_t *end);
const uint8_t *pt_skip_padding_portable(const uint8_t *start, const uint8_t *end);
