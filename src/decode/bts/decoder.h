/* Turns BTS records (Intel SDM 18.4.9) into branches, and the instructions between them. */
#pragma once

#include "flow/source.h"

enum {
    BTS_RECORD_SIZE = 24, /* from, to and flags */
    BTS_PREDICTED = 1 << 4,
};

struct bts_record {
    uint64_t from, to, flags;
};

struct bts_record bts_record_at(const uint8_t *start);

/* Settles what DECODING asks for, without the samples that BTS cannot give. */
void bts_plan(struct decoding *decoding);

struct bts_decoder {
    const struct trace_setup *setup;
    const struct decoding *decoding;
    struct flow_item place; /* thread, CPU and order of the items to come */
    uint64_t ip;            /* where the last branch went, or 0 */
};

void bts_decode(struct bts_decoder *decoder, struct bts_record record, struct flow_batch *batch);

/* Says that the next record does not follow on from the last. */
void bts_break(struct bts_decoder *decoder, struct flow_batch *batch);
